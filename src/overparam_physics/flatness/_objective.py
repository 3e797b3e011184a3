"""A loss of a pytree as a function of one vector, and products with its Hessian."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, PyTree

from .. import _checks, _state
from .._precision import full_precision
from ..models import count_parameters, partition

P = ParamSpec("P")
T = TypeVar("T")
Loss = _state.Potential
Vector = Float[Array, " d"]
Vectors = Float[Array, "k d"]


def compiled(function: Callable[P, T]) -> Callable[P, T]:
    """`function` under `jit`, with matrix products at full precision."""

    @functools.wraps(function)
    def precise(*args: P.args, **kwargs: P.kwargs) -> T:
        with full_precision():
            return function(*args, **kwargs)

    return eqx.filter_jit(precise)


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
        rows = in_blocks(self.hessian(), jnp.eye(self.size, dtype=self.center.dtype))
        return (rows + rows.T) / 2


def in_blocks(function: Callable[[Any], T], items: Array, size: int = 4) -> T:
    """A function of a few items at once, applied to many without holding all their work."""
    size = max(n for n in range(1, size + 1) if len(items) % n == 0)  # one shape to compile
    results = jax.lax.map(function, items.reshape(-1, size, *items.shape[1:]))
    return jax.tree.map(lambda x: x.reshape(len(items), *x.shape[2:]), results)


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
    if not _checks.is_traced(value) and not jnp.isfinite(value):
        raise ValueError(f"loss must be finite at {name}, got {value}")
    return objective
