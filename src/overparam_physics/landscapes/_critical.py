"""Minima and saddles of any potential."""

from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32, PyTree

from .. import _checks, _state
from .._execution import compiled
from .._status import show
from ..models import count_parameters
from ._descent import Vector, descend, flatten, largest, row, rows

MAX_DIM = 4096
_IMAGES = 48


class CriticalPoint(_state.Located):
    """A minimum or a saddle. It stands for its `position` wherever a point is asked for."""

    value: Float[Array, ""]
    """Of the potential."""
    eigenvalues: Float[Array, " dim"]
    """Of the Hessian, ascending."""
    offset: Float[Array, ""]
    r"""$\frac12 g^\top |H|^{-1} g$: how far `value` is from that of the exact critical point."""
    converged: Bool[Array, ""]
    """Whether the search found the kind of point that it looked for."""

    @property
    def index(self) -> Int32[Array, ""]:
        """The number of unstable directions, or −1 where the Hessian is singular to rounding."""
        sizes = jnp.abs(self.eigenvalues)
        regular = sizes.min(-1) > 8 * jnp.finfo(sizes.dtype).eps * sizes.max(-1)
        return jnp.where(regular, jnp.sum(self.eigenvalues < 0, axis=-1), -1)

    def __repr__(self) -> str:
        at = show(self.position) if eqx.is_array(self.position) else _state.brief(self.position)
        return (
            f"CriticalPoint(at {at}, value {show(self.value)}, index {show(self.index)}, "
            f"eigenvalues {show(self.eigenvalues)})"
        )


def position_of(name: str, potential: _state.Potential, point: PyTree) -> PyTree:
    """A point or a `CriticalPoint`, checked to suit the potential and a dense Hessian."""
    point = _state.point(name, point)
    if (dim := count_parameters(point)) > MAX_DIM:
        raise ValueError(f"{name} has {dim} coordinates; a dense Hessian allows {MAX_DIM}")
    _state.require_scalar("potential", potential, point)
    return point


def _newton(f: Callable[[Vector], Array], x: Vector) -> tuple[Array, Array, Array]:
    """The Hessian's eigenvalues and eigenvectors, and the gradient in that basis."""
    values, vectors = jnp.linalg.eigh(jax.hessian(f)(x))
    return values, vectors, jax.grad(f)(x) @ vectors


def examine(potential: _state.Potential, point: PyTree, length: Array | float = 0) -> CriticalPoint:
    """It has converged if Newton's step is negligible beside the point's size plus `length`."""
    f, x, _ = flatten(potential, point)
    values, _, slope = _newton(f, x)
    step = slope / jnp.abs(values)
    converged = largest(step) <= jnp.sqrt(jnp.finfo(x.dtype).eps) * (largest(x) + length)
    return CriticalPoint(point, f(x), values, slope @ step / 2, converged)


def _refine(
    potential: _state.Potential, like: PyTree, x: Vector, index: int, radius: Array, length: Array
) -> CriticalPoint:
    """Newton's method, climbing the `index` softest directions and descending the others."""
    f, _, restore = flatten(potential, like)
    signs = jnp.where(jnp.arange(len(x)) < index, 1, -1)

    def step(state: tuple[Array, ...]) -> tuple[Array, ...]:
        x, _, steps = state
        values, vectors, slope = _newton(f, x)
        move = vectors @ jnp.nan_to_num(signs * slope / jnp.abs(values), posinf=0, neginf=0)
        return x + move * jnp.fmin(1, radius / largest(move)), largest(move), steps + 1

    def moving(state: tuple[Array, ...]) -> Array:
        return (state[1] > 4 * jnp.finfo(x.dtype).eps * (largest(x) + length)) & (state[2] < 50)

    x = jax.lax.while_loop(moving, step, (x, jnp.full_like(x[0], jnp.inf), jnp.int32(0)))[0]
    found = examine(potential, restore(x), length)
    converged = found.converged & (found.index == index)
    position = restore(jnp.where(converged, x, jnp.nan))
    return CriticalPoint(position, found.value, found.eigenvalues, found.offset, converged)


@compiled
def _minimum(potential: _state.Potential, x0: PyTree, max_steps: int) -> CriticalPoint:
    f, start, _ = flatten(potential, x0)
    end = descend(f, start, max_steps)
    length = largest(end - start)
    return _refine(potential, x0, end, 0, 0.01 * length, length)


def _require(found: CriticalPoint, what: str, advice: str) -> CriticalPoint:
    if not _checks.is_traced(found) and not found.converged:
        raise ValueError(
            f"found no {what}: the search ended at value {show(found.value)}, where the Hessian "
            f"has eigenvalues {show(found.eigenvalues)}; {advice}"
        )
    return found


def find_minimum(
    potential: _state.Potential, x0: PyTree, *, max_steps: int = 10_000
) -> CriticalPoint:
    r"""The minimum that $\dot x = -\nabla f$ leads to from `x0`, polished by Newton's method.

    Raises if there is none with a positive definite Hessian. Under `jit` or `vmap` the position is
    then NaN and `converged` is false.
    """
    x0 = position_of("x0", potential, x0)
    found = _minimum(potential, x0, _checks.count("max_steps", max_steps))
    return _require(found, "isolated minimum", "start elsewhere, or raise max_steps")


@compiled
def _minima(
    potential: _state.Potential, starts: PyTree, max_steps: int
) -> tuple[CriticalPoint, Array, Array]:
    """Where each start leads, the same as vectors, and how far each may be from its minimum."""
    found = eqx.filter_vmap(lambda start: _minimum(potential, start, max_steps))(starts)
    vectors = rows(found.position)
    newton_step = jnp.sqrt(2 * found.offset / found.eigenvalues[:, 0])  # at most
    eps, size = jnp.finfo(vectors.dtype).eps, jax.vmap(largest)
    rounding = jnp.sqrt(eps) * size(vectors) + 100 * eps * size(rows(starts))
    return found, vectors, 10 * newton_step + rounding


def find_minima(
    potential: _state.Potential, starts: PyTree, *, max_steps: int = 10_000
) -> list[CriticalPoint]:
    """The distinct minima reached from `starts`, which has a leading axis, lowest first.

    Their number depends on the values, so this runs on the host, not under `jit`.
    """
    starts = _state.point("starts", starts)
    position_of("a row of starts", potential, _state.row_like("starts", starts))
    max_steps = _checks.count("max_steps", max_steps)
    found, vectors, errors = jax.device_get(_minima(potential, starts, max_steps))
    left = np.argsort(found.value)
    left, minima = left[found.converged[left]], []
    while len(left):
        minima.append(row(found, left[0]))
        apart = np.abs(vectors[left] - vectors[left[0]]).max(axis=1)
        left = left[apart > errors[left] + errors[left[0]]]
    return jax.tree.map(lambda v: jax.device_put(v) if eqx.is_array(v) else v, minima)


@compiled
def _saddle(potential: _state.Potential, a: PyTree, b: PyTree, steps: int) -> CriticalPoint:
    f, start, _ = flatten(potential, a)
    chord = flatten(potential, b)[1] - start
    along = jnp.linspace(0, 1, _IMAGES, dtype=start.dtype)
    spacing = largest(chord) / _IMAGES
    # A slight bend: by symmetry a straight string may rest on a maximum.
    bend = spacing * jnp.outer(along * (1 - along), jnp.sin(1.0 + jnp.arange(len(start))))
    string = start + jnp.outer(along, chord) + bend.astype(start.dtype)

    def relax(_: Array, string: Array) -> Array:
        moves = jax.vmap(jax.grad(f))(string[1:-1]) / stiffness
        moves *= jnp.minimum(1, spacing / 2 / jax.vmap(largest)(moves))[:, None]
        string = string.at[1:-1].subtract(moves)
        arc = jnp.cumsum(jnp.linalg.norm(jnp.diff(string, axis=0, prepend=string[:1]), axis=1))
        return jax.vmap(jnp.interp, (None, None, 1), 1)(along * arc[-1], arc, string)

    curvatures = jax.lax.map(lambda x: _newton(f, x)[0], string[:: (_IMAGES - 1) // 4])
    stiffness = 2 * largest(curvatures)
    string = jax.lax.fori_loop(0, steps, relax, string)
    top = string[1 + jnp.argmax(jax.vmap(f)(string[1:-1]))]
    return _refine(potential, a, top, 1, spacing, largest(chord))


def find_saddle(
    potential: _state.Potential, a: PyTree, b: PyTree, *, steps: int = 2000
) -> CriticalPoint:
    """The saddle between the minima `a` and `b`; the highest, if the path crosses several.

    A string between them relaxes for `steps` onto a path of least energy, and Newton's method
    refines its top. Unless that has exactly one unstable direction, it fails as `find_minimum`.
    """
    a, b = position_of("a", potential, a), position_of("b", potential, b)
    _state.require_alike("b", b, "a", a)
    if not _checks.is_traced((a, b)) and eqx.tree_equal(a, b):
        raise ValueError("a and b are the same point; give two different minima")
    found = _saddle(potential, a, b, _checks.count("steps", steps))
    return _require(found, "saddle of index one", "are a and b different minima?")
