"""Boxes, and the cells that fill them."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from . import _checks, _state
from ._precision import full_precision

Bounds = Sequence[Sequence[float]] | Sequence[float]

MAX_CELLS = 2**24
_RISE = 30  # in temperatures: beyond it the Gibbs density is below 1e-13 of its peak
_REACH = 2.0 ** np.arange(-6, 20.5, 0.5)


def limits(bounds: Bounds, max_dim: int) -> np.ndarray:
    """A row `(low, high)` for each axis."""
    try:
        rows = np.atleast_2d(np.asarray(bounds, float))
    except ValueError:
        rows = np.empty(0)
    if rows.shape[1:] != (2,) or not (rows[:, 0] <= rows[:, 1]).all():
        raise ValueError(f"bounds must be a pair (low, high) for each axis, got {bounds!r}")
    if len(rows) > max_dim:
        raise ValueError(f"bounds has {len(rows)} axes, and a grid allows {max_dim}")
    return rows


def cell_counts(cells: int | Sequence[int], rows: np.ndarray) -> tuple[int, ...]:
    """Cells along each axis. An axis with `low == high` has one, and makes the box a surface."""
    given: Any = cells if _checks.is_many(cells) else [cells] * len(rows)
    if len(given) != len(rows):
        raise ValueError(f"cells must be one count, or one for each of {len(rows)} axes: {cells}")
    counts = tuple(
        1 if low == high else _checks.count("cells", count, minimum=4)
        for count, (low, high) in zip(given, rows, strict=True)
    )
    if math.prod(counts) > MAX_CELLS:
        raise ValueError(f"a grid of {counts} cells is too large; the limit is 2^24 in all")
    return counts


def halved(counts: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(max(1, count // 2) for count in counts)


def centres(box: Any, counts: tuple[int, ...]) -> tuple[Any, ...]:
    return tuple(
        low + (high - low) * (np.arange(count) + 0.5) / count
        for (low, high), count in zip(box, counts, strict=True)
    )


class _Squeezed(eqx.Module):
    function: Callable[[Array], Array]

    def __call__(self, x: Array) -> Array:
        return self.function(x)[0]


def of_point(
    name: str, function: Callable[..., Any], dim: int, check: Any = _state.require_scalar
) -> Callable[..., Any]:
    """`function`, checked on a point of shape `(dim,)`. On a line it may be elementwise."""
    point = _state.floats(np.zeros(dim))
    if dim == 1 and getattr(_state.output_of(name, function, point), "shape", None) == (1,):
        function = _Squeezed(function)
    check(name, function, point)
    return function


@eqx.filter_jit
def on_grid(function: Callable[[Array], Array], axes: tuple[Array, ...]) -> Float[Array, "..."]:
    points = jnp.stack(jnp.meshgrid(*axes, indexing="ij"), axis=-1)
    with full_precision():
        values = jax.vmap(function)(points.reshape(-1, len(axes)))
    return values.reshape(points.shape[:-1])


def close(potential: _state.Potential, rows: np.ndarray, temperature: Any) -> Any:
    """The box with its infinite sides drawn in to where the Gibbs density has vanished."""
    if np.isfinite(rows).all():
        return rows
    box = _close(potential, rows, temperature)
    if not _checks.is_traced(box) and np.isnan(box).any():
        raise ValueError(
            f"the potential doesn't confine within bounds {rows.tolist()}: it doesn't keep rising "
            "toward every infinite side; give finite bounds, which reflect"
        )
    return box


@eqx.filter_jit
def _close(potential: _state.Potential, rows: Any, temperature: Array) -> Array:
    is_open = jnp.isinf(rows)
    anchor = jnp.clip(0, rows[:, 0], rows[:, 1])

    def box(reach: Array) -> Array:
        return jnp.where(is_open, anchor[:, None] + jnp.sign(rows) * reach, rows)

    def lowest(reach: Array) -> tuple[Array, Array]:
        values = on_grid(potential, tuple(jnp.linspace(low, high, 33) for low, high in box(reach)))
        values = jnp.where(jnp.isnan(values), jnp.inf, values)  # overflow, far out
        faces = jnp.array(
            [[values.take(i, axis).min() for i in (0, 32)] for axis in range(len(rows))]
        )
        return values.min(), jnp.where(is_open, faces, jnp.inf).min()

    reaches = jnp.asarray(_REACH)
    inside, walls = jax.lax.map(lowest, reaches)
    # Every larger box must be closed too, or a well further out would be lost.
    closed = jax.lax.cummin(walls, reverse=True) > inside.min() + _RISE * temperature
    # A deep well on a plateau passes that test, yet the plateau's weight is infinite.
    needed = (len(rows) + 1) * temperature * np.log(_REACH[-1] / _REACH[-9])
    closed &= walls[-1] >= walls[-9] + needed
    return jnp.where(closed.any(), box(reaches[jnp.argmax(closed)]), jnp.nan)
