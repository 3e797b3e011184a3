"""Gradient flow, followed to its end."""

from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int32, PyTree

from .. import _checks, _state
from .._precision import full_precision

Vector = Float[Array, " dim"]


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
    return _basins(potential, points, minima, point, _checks.count("max_steps", max_steps))


@eqx.filter_jit
def _basins(
    potential: _state.Potential, points: PyTree, minima: PyTree, like: PyTree, max_steps: int
) -> Array:
    f = _state.flatten(potential, like)[0]
    starts, ends = _state.rows(points), _state.rows(minima)
    gaps = jnp.max(jnp.abs(ends[:, None] - ends), axis=-1)
    near = 0.01 * jnp.min(jnp.where(gaps > 0, gaps, jnp.inf))
    near = jnp.where(jnp.isinf(near), 1e-3 * (1 + largest(ends)), near)

    def at(x: Vector) -> Array:
        return jax.vmap(largest)(ends - x) <= near

    def label(start: Vector) -> Array:
        found = at(descend(f, start, max_steps, lambda x: at(x).any()))
        return jnp.where(found.any(), jnp.argmax(found), -1).astype(jnp.int32)

    with full_precision():
        # In batches, so that one slow point holds up only its own.
        size = min(256, len(starts))
        padded = jnp.pad(starts, ((0, -len(starts) % size), (0, 0)), mode="edge")
        return jax.lax.map(label, padded, batch_size=size)[: len(starts)]
