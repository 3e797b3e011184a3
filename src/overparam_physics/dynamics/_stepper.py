"""The one SDE stepper: a step of one path, and a run of steps for a block of paths."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int32, PyTree

from .. import _noise
from ..models import Frozen

SCHEMES = "euler", "heun"
_SMALL = 4
_NOISE_AHEAD = 2**12  # pairs drawn at once: enough to vectorise one path, few enough for cache

Carry = TypeVar("Carry")


class Clock(NamedTuple):
    step: Int32[Array, ""]
    time: Float[Array, ""]
    dt: Float[Array, ""]


class Equation(Protocol):
    r"""$dx = b\,dt + \sigma\,dW$, for one path."""

    def drift(self, clock: Clock, x: PyTree, seed: _noise.Seed) -> PyTree: ...

    def kick(self, clock: Clock, x: PyTree, normals: PyTree) -> PyTree:
        r"""$\sigma\sqrt{dt}\,\xi$."""
        ...


def advance(
    equation: Equation,
    scheme: str,
    clock: Clock,
    x: PyTree,
    normals: PyTree,
    seed: _noise.Seed,
    drift: PyTree = None,
) -> PyTree:
    """One step. Heun averages the drift only, so both schemes are Itô's for any noise.

    A caller that already has the `drift` at `x` passes it.
    """
    kick = equation.kick(clock._replace(time=clock.time + clock.dt / 2), x, normals)

    def step(x: Any, drift: Any, kick: Any) -> Any:
        return x if isinstance(x, Frozen) else x + (clock.dt * drift + kick).astype(x.dtype)

    def move(drift: PyTree) -> PyTree:
        return jax.tree.map(step, x, drift, kick, is_leaf=lambda node: isinstance(node, Frozen))

    drift = equation.drift(clock, x, seed) if drift is None else drift
    if scheme == "euler":
        return move(drift)
    ahead = equation.drift(clock._replace(time=clock.time + clock.dt), move(drift), seed)
    return move(jax.tree.map(lambda a, b: (a + b) / 2, drift, ahead))


def run(
    update: Callable[[Carry, Int32[Array, ""], PyTree], Carry],
    carry: Carry,
    steps: int,
    *,
    first: Int32[Array, "#paths"] | int,
    even: bool,
    seeds: _noise.Seed,
    like: PyTree,
) -> Carry:
    """Call `update(carry, i, normals)` for i below `steps`, with the noise of step `first + i`.

    `first` is one step, or an even step for each path; `even` promises that it is even. Noise is
    drawn ahead of an inner loop: otherwise XLA copies the generator into each kernel that reads
    it, and into reductions that don't vectorise.
    """
    paths, size = len(seeds[0]), sum(leaf.size for leaf in jax.tree.leaves(like))
    chunks = math.ceil(steps / min(256, 2 * max(2, _NOISE_AHEAD // (paths * max(size, 1)))))
    length = 2 * math.ceil(steps / chunks / 2)
    odd = 0 if even else first & 1
    path_axis = 1 if size <= _SMALL else 0
    index = jnp.expand_dims(jnp.arange(size), path_axis)
    seed, pair = jax.tree.map(
        lambda v: jnp.expand_dims(jnp.broadcast_to(v, paths), 1 - path_axis), (seeds, first >> 1)
    )
    unflatten = jax.vmap(lambda flat: _noise.unflatten(flat, like), path_axis)
    columns, join = _columns(carry)

    def chunk(number: Array, columns: PyTree) -> PyTree:
        start = jnp.int32(number) * length
        rows = start // 2 + jnp.arange(length // 2 + (not even))
        pairs = _noise.pairs(seed, pair + rows[:, None, None], index)

        def one(i: Array, columns: PyTree) -> PyTree:
            i = jnp.int32(i)
            row = lax.dynamic_index_in_dim(pairs, (i + odd) >> 1, keepdims=False)
            normals = unflatten(_noise.of_step(row, i + odd))
            new = _columns(update(join(columns), start + i, normals))[0]
            return new if chunks * length == steps else select(start + i < steps, new, columns)

        return lax.fori_loop(0, length, one, columns)

    return join(lax.fori_loop(0, chunks, chunk, columns))


def _columns(tree: PyTree) -> tuple[PyTree, Callable[[PyTree], PyTree]]:
    """Short vectors as an array for each coordinate, so that SIMD lanes run over the paths."""

    def split(leaf: Array) -> Any:
        return jnp.unstack(leaf, axis=1) if leaf.ndim == 2 and 0 < leaf.shape[1] <= _SMALL else leaf

    def join(_: Array, parts: Any) -> Array:
        if not isinstance(parts, tuple):
            return parts
        # Unlike a concatenation, a selection fuses with what reads it.
        columns = jnp.broadcast_arrays(jnp.arange(len(parts)), *(part[:, None] for part in parts))
        return lax.select_n(*columns)

    return jax.tree.map(split, tree), lambda columns: jax.tree.map(join, tree, columns)


def select(condition: Array, new: Any, old: Any) -> Any:
    return jax.tree.map(lambda new, old: jnp.where(condition, new, old), new, old)


def is_finite(x: PyTree) -> Bool[Array, ""]:
    """Squares are tested, so that a path on its way to overflow is caught too."""
    return jnp.all(jnp.array([jnp.all(jnp.isfinite(leaf * leaf)) for leaf in jax.tree.leaves(x)]))


class Sum(NamedTuple):
    """Kahan's sum: in float32 a plain one is 1% off after a million terms."""

    total: PyTree
    lost: PyTree

    def add(self, term: PyTree) -> "Sum":
        term = jax.tree.map(jnp.add, term, self.lost)
        total = jax.tree.map(jnp.add, self.total, term)
        return Sum(
            total, jax.tree.map(lambda t, new, old: t - (new - old), term, total, self.total)
        )
