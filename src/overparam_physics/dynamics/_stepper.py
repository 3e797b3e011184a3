"""The one SDE stepper: a step of one path, and a run of steps for a block of paths.

In a block every leaf has the paths on its last axis, so that the CPU's vector lanes run over
paths even where the state is a point in the plane.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int32, PyTree

from .. import _noise

SCHEMES = "euler", "heun"
_NOISE_AHEAD = 2**13  # normals drawn at once: enough to vectorise one path, few enough for cache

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
    equation: Equation, scheme: str, clock: Clock, x: PyTree, normals: PyTree, seed: _noise.Seed
) -> PyTree:
    """One step. Heun averages the drift only, so both schemes are Itô's for any noise."""
    kick = equation.kick(clock._replace(time=clock.time + clock.dt / 2), x, normals)

    def move(drift: PyTree) -> PyTree:
        return jax.tree.map(
            lambda x, drift, kick: x + (clock.dt * drift + kick).astype(x.dtype), x, drift, kick
        )

    drift = equation.drift(clock, x, seed)
    if scheme == "euler":
        return move(drift)
    ahead = equation.drift(clock._replace(time=clock.time + clock.dt), move(drift), seed)
    return move(jax.tree.map(lambda a, b: (a + b) / 2, drift, ahead))


def run(
    update: Callable[[Carry, Int32[Array, ""], PyTree], Carry],
    carry: Carry,
    steps: int,
    *,
    first: Int32[Array, "#paths"],
    seeds: Array,
    like: PyTree,
) -> Carry:
    """Call `update(carry, i, normals)` for i below `steps`, with the noise of step `first + i`.

    Noise is drawn ahead of an inner loop. Otherwise XLA copies the generator into each kernel
    that reads it, and into reductions that don't vectorise.
    """
    paths = seeds.shape[-1]
    size = paths * sum(leaf.size for leaf in jax.tree.leaves(like))
    chunks = math.ceil(steps / max(2, min(256, _NOISE_AHEAD // max(size, 1))))
    length = math.ceil(steps / chunks)
    draw = jax.vmap(lambda seed, step: _noise.pairs(seed, step, like), -1, -1)
    unpack = jax.vmap(lambda pairs: _noise.unpack(pairs, like), -1, -1)

    def one(carry: Carry, inputs: tuple[Array, Array]) -> tuple[Carry, None]:
        i, pairs = inputs
        new = update(carry, i, unpack(pairs))
        return (new if chunks * length == steps else select(i < steps, new, carry)), None

    def chunk(index: Array, carry: Carry) -> Carry:
        indices = jnp.int32(index) * length + jnp.arange(length, dtype=jnp.int32)
        pairs = jax.vmap(lambda i: draw(seeds, jnp.broadcast_to(first + i, paths)))(indices)
        return lax.scan(one, carry, (indices, pairs))[0]

    return lax.fori_loop(0, chunks, chunk, carry)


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
