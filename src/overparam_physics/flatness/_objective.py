"""A loss of a pytree as a function of one vector, and products with its Hessian."""

from collections.abc import Callable
from typing import Any, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, PyTree

from .. import _checks, _state
from .._execution import compiled, on_cpu
from ..models import count_parameters, partition

T = TypeVar("T")
Loss = _state.Potential
Vector = Float[Array, " d"]
Vectors = Float[Array, "k d"]


def ravel(tree: PyTree) -> tuple[Vector, Callable[[Vector], PyTree]]:
    """The trainable arrays of `tree` end to end, and the way back to them."""
    return ravel_pytree(partition(tree)[0])


class Objective(eqx.Module):
    """A loss and the point at which it is measured."""

    loss: Loss
    params: PyTree

    @property
    def size(self) -> int:
        return count_parameters(self.params)

    @property
    def center(self) -> Vector:
        return ravel(self.params)[0]

    def params_at(self, x: Vector) -> PyTree:
        return eqx.combine(ravel(self.params)[1](x), self.params)

    def __call__(self, x: Vector) -> Float[Array, ""]:
        return jnp.asarray(self.loss(self.params_at(x)))

    def hessian(self) -> Callable[[Vectors], Vectors]:
        """Multiplication of each row by the Hessian; the passes that they share run once."""
        (value, _), linear = jax.linearize(jax.value_and_grad(self), self.center)
        return jax.vmap(lambda v: jnp.where(jnp.isfinite(value), linear(v)[1], jnp.nan))

    def dense_hessian(self) -> Float[Array, "d d"]:
        rows = self.in_blocks(self.hessian(), jnp.eye(self.size, dtype=self.center.dtype))
        return (rows + rows.T) / 2

    def in_blocks(self, function: Callable[[Any], T], items: Array) -> T:
        return in_blocks(function, items, at_once(self.size))


def at_once(parameters: int, on_a_core: int = 4) -> int:
    """How many copies of the parameters to work on together."""
    return on_a_core if on_cpu() else max(on_a_core, min(16 * on_a_core, 2**24 // parameters))


def in_blocks(function: Callable[[Any], T], items: Array, most: int) -> T:
    """A function of a few items at once, applied to many without holding all their work."""
    most = min(most, len(items))
    size = min(range(most, most // 2, -1), key=lambda size: -len(items) % size)
    blocks = -(-len(items) // size)
    # The last item fills the last block, so that there is one shape to compile.
    padding = [(0, blocks * size - len(items))] + [(0, 0)] * (items.ndim - 1)
    padded = jnp.pad(items, padding, "edge").reshape(blocks, size, *items.shape[1:])
    results = jax.lax.map(function, padded)
    return jax.tree.map(lambda x: x.reshape(blocks * size, *x.shape[2:])[: len(items)], results)


@compiled
def _value(objective: Objective) -> Float[Array, ""]:
    # Checked while tracing: before anything compiles, and once for each loss and shape.
    _state.require_scalar("loss", objective.loss, objective.params)
    return objective(objective.center)


def objective(loss: Loss, params: PyTree, name: str = "params") -> Objective:
    """A user's loss and parameters, before the loss is checked by `finite`."""
    if not callable(loss):
        raise TypeError(f"loss must be a function of the parameters, got {loss!r}")
    return Objective(loss, _state.point(name, params))


def finite(objective: Objective, name: str = "params") -> Objective:
    """The last check, since it has to run the loss once."""
    value = _value(objective)
    if not _checks.is_traced(value) and not np.isfinite(value):
        raise ValueError(f"loss must be finite at {name}, got {value}")
    return objective
