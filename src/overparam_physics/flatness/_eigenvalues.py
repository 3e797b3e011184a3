"""The top of the Hessian's spectrum."""

import warnings

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from .. import _checks, _state
from .._execution import compiled
from .._status import show
from . import _lanczos
from ._objective import Loss, Objective, finite, objective, ravel


class Eigenvalues(eqx.Module):
    """The largest eigenvalues, descending. Each is within its residual of a true one."""

    values: Float[Array, " k"]
    residuals: Float[Array, " k"]
    r"""$|Hv - \lambda v|$ for each unit vector."""
    vectors: PyTree
    """Like the parameters' trainable arrays, with a leading axis of k."""
    converged: Bool[Array, ""]
    """Whether every residual met the bound, and no copy of a value can be missing."""
    products: Int[Array, ""]
    """How many Hessian–vector products it took."""

    def __repr__(self) -> str:
        return (
            f"Eigenvalues {show(self.values)}\n  residuals {show(self.residuals, 1)}\n"
            f"  converged {show(self.converged)}, after {show(self.products)} products"
        )


def hessian_eigenvalues(
    loss: Loss,
    params: PyTree,
    k: int,
    *,
    key: PRNGKeyArray,
    rtol: float | None = None,
    max_products: int | None = None,
    block: int = 2,
) -> Eigenvalues:
    r"""The k algebraically largest eigenvalues of the Hessian, with multiplicity.

    $$\|Hv_i - \lambda_i v_i\| \le \text{rtol}\,\|H\|$$

    Block Lanczos on Hessian–vector products; it holds about `4 * k + 32` copies of the
    parameters. Not converging sets `converged` to False and, outside `jit`, warns.

    Args:
        rtol: 1e-5 in float32 and 1e-9 in float64 by default.
        max_products: when to give up; `1000 + 100 * k` by default.
        block: how many products are taken at once.
    """
    k, block = _checks.count("k", k), _checks.count("block", block)
    limit = 1000 + 100 * k if max_products is None else max_products
    limit = _checks.count("max_products", limit, minimum=k)
    bound = None if rtol is None else _state.scalar("rtol", rtol, positive=True)
    problem, key = objective(loss, params), _state.typed_key(key)
    if k > problem.size:
        raise ValueError(f"k must be at most the number of parameters, {problem.size}, got {k}")
    result = _solve(finite(problem), k, block, bound, limit, key)
    if not _checks.is_traced(result) and not result.converged:
        advice = "raise max_products or rtol"
        if not np.isfinite(result.values).all():
            advice = "the Hessian isn't finite"
        warnings.warn(f"hessian_eigenvalues has not converged: {advice}\n{result}", stacklevel=2)
    return result


@compiled
def _solve(
    problem: Objective, k: int, block: int, rtol: Array | None, limit: int, key: PRNGKeyArray
) -> Eigenvalues:
    center, unravel = ravel(problem.params)
    if rtol is None:
        rtol = jnp.asarray(1e-9 if center.dtype == np.float64 else 1e-5, center.dtype)
    if problem.size <= 2 * _lanczos.basis_size(k, block):  # no larger than the basis would be
        hessian = problem.dense_hessian()
        spectrum, axes = jnp.linalg.eigh(hessian)
        values, vectors = spectrum[::-1][:k], axes.T[::-1][:k]
        images, norm = vectors @ hessian, jnp.abs(spectrum).max()
        products, done = jnp.asarray(problem.size), True
    else:
        values, vectors, images, norm, products, done = _lanczos.top_eigenpairs(
            problem.hessian(), center, k, block, rtol, limit, key
        )
    unit = jnp.where(norm > 0, norm, 1)
    relative = jnp.linalg.norm((images - values[:, None] * vectors) / unit, axis=1)
    converged = done & jnp.all(relative <= rtol)
    return Eigenvalues(values, relative * unit, jax.vmap(unravel)(vectors), converged, products)
