"""Less arithmetic for inputs that span few dimensions, as smooth functions at many sensors do.

Where $u = cB$ to rounding, a first layer $Wu$ is $(WB^T)c$. The parameters and their gradients are
the same, and the pendulum's 100 sensors cost what its 20 coefficients would.
"""

from typing import Any

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Float

from ..data import Split
from ..models import MLP, DeepONet

Basis = Float[Any, "rank inputs"]
_MAX_INPUTS = 512  # beyond this, finding the basis could cost more than a short run saves
_ROUNDING = 16  # units in the last place; a product over a hundred inputs errs by as much


def _reader(model: Any) -> Any:
    """The part that reads the first input. Exact types: a subclass may have changed `__call__`."""
    return model.branch if type(model) is DeepONet else model


def _first(split: Split) -> Array:
    return jax.tree.leaves(split.inputs)[0]


def could_pay(model: Any, split: Split, batch_size: int | None) -> bool:
    """Whether a basis would save more than projecting the weights costs. Reads only shapes."""
    n, *shape = _first(split).shape
    is_vector = len(shape) == 1 and 8 <= shape[0] <= _MAX_INPUTS
    return type(_reader(model)) is MLP and is_vector and (batch_size or n) >= 2 * shape[0]


def find_basis(split: Split) -> Basis | None:
    """Orthonormal rows that give back the first input to rounding, if half as many suffice."""
    u = np.asarray(_first(split))
    if u.dtype != jax.dtypes.canonicalize_dtype(float) or not np.isfinite(u).all():
        return None
    eps, size = np.finfo(u.dtype).eps, u.shape[1]
    some = u[:: max(len(u) // (4 * size), 1)].astype(float)
    _, strengths, directions = np.linalg.svd(some, full_matrices=False)
    # Rounded up, so that draws from one distribution share a compilation.
    rank = -(-np.sum(strengths > _ROUNDING / 8 * eps * strengths[0]) // 4) * 4
    if not 0 < 2 * rank <= size:
        return None
    basis = directions[:rank].astype(u.dtype)
    # A faint sample or input must come back as exactly as the others.
    scale = np.minimum(abs(u).max(axis=0), abs(u).max(axis=1, keepdims=True))
    return basis if (abs(u @ basis.T @ basis - u) <= _ROUNDING * eps * scale).all() else None


def project_samples(split: Split, basis: Basis | None) -> Split:
    return split if basis is None else eqx.tree_at(_first, split, _first(split) @ basis.T)


def project_model(model: Any, basis: Basis | None) -> Any:
    if basis is None:
        return model
    return eqx.tree_at(lambda m: _reader(m).weights[0], model, replace_fn=lambda w: w @ basis.T)
