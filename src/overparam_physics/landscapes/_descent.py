"""Gradient flow, followed to its end."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, Int32, PyTree

from .. import _checks, _state
from .._execution import compiled, on_cpu
from ..models import partition

Vector = Float[Array, " dim"]


def flatten(
    function: Callable[[Any], Any], like: PyTree
) -> tuple[Callable[[Array], Any], Float[Array, " dim"], Callable[[Array], PyTree]]:
    """`function` on one vector, `like` as such a vector, and the way back to a pytree."""
    arrays, rest = partition(like)
    vector, unravel = ravel_pytree(arrays)

    def restore(vector: Array) -> PyTree:
        return eqx.combine(unravel(vector), rest)

    return lambda vector: function(restore(vector)), vector, restore


def rows(tree: PyTree) -> Float[Array, "rows dim"]:
    """Points stacked along a leading axis, each as `flatten` would give it."""
    return jax.vmap(lambda row: ravel_pytree(row)[0])(partition(tree)[0])


def row(tree: PyTree, index: Any) -> PyTree:
    """One of the points that `tree` stacks."""
    return jax.tree.map(lambda leaf: leaf[index] if eqx.is_array(leaf) else leaf, tree)


def largest(vector: Array) -> Float[Array, ""]:
    """The maximum norm. Squares would underflow on the plateau around a Gaussian well."""
    return jnp.max(jnp.abs(vector))


def descend(
    f: Callable[[Vector], Array],
    start: Vector,
    max_steps: int,
    arrived: Callable[[Vector], Array] | None = None,
) -> Vector:
    r"""Follow $\dot x = -\nabla f$ by Heun's method until it stalls.

    A step may change the gradient by a tenth. That rule has no scale, so it crosses a plateau as
    surely as a slope, and doesn't jump into another basin.
    """
    gradient, eps = jax.grad(f), jnp.finfo(start.dtype).eps

    def step(state: tuple[Array, ...]) -> tuple[Array, ...]:
        x, length, reach, steps = state
        slope = gradient(x)
        size = largest(slope)
        direction = slope / size
        ahead = gradient(x - length * direction) / size
        change = jnp.nan_to_num(largest(ahead - direction), nan=jnp.inf)
        x = jnp.where(change < 0.1, x - length * (direction + ahead) / 2, x)
        length = length * jnp.clip(0.08 / change, 0.2, 2) * (size > 0)
        return x, length, jnp.maximum(reach, largest(x)), steps + 1

    def moving(state: tuple[Array, ...]) -> Array:
        x, length, reach, steps = state
        going = (length > eps * reach) & (steps < max_steps) & jnp.isfinite(reach)
        return going if arrived is None else going & ~arrived(x)

    reach = largest(start)
    return jax.lax.while_loop(moving, step, (start, 1e-3 * (1 + reach), reach, jnp.int32(0)))[0]


def basins(
    potential: _state.Potential, points: PyTree, minima: PyTree, *, max_steps: int = 5000
) -> Int32[Array, " points"]:
    r"""For each point, the index of the minimum that $\dot x = -\nabla f$ leads to.

    `points` has a leading axis, and `minima` has one or is a list. The index is −1 where the flow
    stops elsewhere, or doesn't arrive in `max_steps`.
    """
    points, minima = _state.point("points", points), _state.point("minima", minima)
    if isinstance(minima, list) and not isinstance(points, list):
        minima = jax.tree.map(
            lambda *rows: jnp.stack(rows) if eqx.is_array(rows[0]) else rows[0], *minima
        )
    point = _state.row_like("points", points)
    _state.require_alike("each of minima", _state.row_like("minima", minima), "a point", point)
    _state.require_scalar("potential", potential, point)
    return _basins(potential, points, minima, _checks.count("max_steps", max_steps))


@compiled
def _basins(potential: _state.Potential, points: PyTree, minima: PyTree, max_steps: int) -> Array:
    f = flatten(potential, row(minima, 0))[0]
    starts, ends = rows(points), rows(minima)
    gaps = jnp.max(jnp.abs(ends[:, None] - ends), axis=-1)
    near = 0.01 * jnp.min(jnp.where(gaps > 0, gaps, jnp.inf))
    near = jnp.where(jnp.isinf(near), 1e-3 * (1 + largest(ends)), near)

    def at(x: Vector) -> Array:
        return jax.vmap(largest)(ends - x) <= near

    def label(start: Vector) -> Array:
        found = at(descend(f, start, max_steps, lambda x: at(x).any()))
        return jnp.where(found.any(), jnp.argmax(found), -1).astype(jnp.int32)

    # In batches, so that one slow point holds up only its own.
    size = min(len(starts), 256 if on_cpu() else max(256, 2**22 // ends.size))
    padded = jnp.pad(starts, ((0, -len(starts) % size), (0, 0)), mode="edge")
    return jax.lax.map(label, padded, batch_size=size)[: len(starts)]
