"""Thermal noise, as a pure function of a seed, the step and the coordinate.

The generator is JAX's own, Threefry-2x32 with 20 rounds. On the CPU JAX runs the rounds as a
loop over memory and makes one normal from the two words; written out, the rounds fuse into one
kernel, and Box–Muller makes two. Counting by step also means that a path's noise doesn't depend
on which paths run beside it.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Complex64, Float32, PRNGKeyArray, PyTree, UInt32

Seed = tuple[UInt32[Array, "..."], UInt32[Array, "..."]]

_BLOCK = 4096  # on the CPU, XLA's kernel for a much longer row of normals is five times slower
_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)
_UNIFORM, _KEY = np.uint32(2**31), np.uint32(2**32 - 1)  # counters that normals never reach


def threefry(seed: Seed, first: ArrayLike, second: ArrayLike) -> tuple[Array, Array]:
    """The two random words for the counter `(first, second)`."""
    keys = seed[0], seed[1], seed[0] ^ seed[1] ^ np.uint32(0x1BD11BDA)
    a, b = jnp.broadcast_arrays(jnp.uint32(first) + keys[0], jnp.uint32(second) + keys[1])
    for group in range(1, 6):
        for by in _ROTATIONS[1 - group % 2]:
            a = lax.add(a, b)  # `lax` traces faster than operators do
            high = lax.shift_left(b, np.uint32(by))
            low = lax.shift_right_logical(b, np.uint32(32 - by))
            b = lax.bitwise_xor(lax.bitwise_or(high, low), a)
        a, b = a + keys[group % 3], b + (keys[(group + 1) % 3] + np.uint32(group))
    return a, b


def seed_of(key: PRNGKeyArray, path: ArrayLike = 0) -> Seed:
    """The seed of one path. Threefry's streams are independent however close their seeds."""
    words = jr.key_data(key)
    first, second = jnp.broadcast_arrays(words[0] ^ jnp.uint32(path), words[1])
    return first, second


def key_at(seed: Seed, step: ArrayLike) -> PRNGKeyArray:
    """A key for the user's own draws at this step."""
    return jr.wrap_key_data(jnp.stack(threefry(seed, step, _KEY)), impl="threefry2x32")


def _unit(word: Array) -> Float32[Array, "..."]:
    """In (0, 1], and resolved to 2^-32 near zero, where the rare events are."""
    return ((word >> 1).astype(np.int32).astype(np.float32) + 0.5) * 2.0**-31


def uniform(seed: Seed, step: ArrayLike, index: ArrayLike = 0) -> Float32[Array, "..."]:
    return _unit(threefry(seed, step, _UNIFORM + jnp.uint32(index))[0])


def pairs(seed: Seed, pair: ArrayLike, index: ArrayLike) -> Complex64[Array, "..."]:
    """The standard normals of coordinate `index` at steps `2 * pair` and `2 * pair + 1`.

    They are complex because an XLA kernel has one output: as two arrays they cost two hashes.
    """
    a, b = threefry(seed, pair, index)
    radius = jnp.sqrt(-2 * jnp.log(_unit(a)))
    # Half a turn, where Taylor's series is exact to float32 and, unlike XLA's sine, vectorises.
    angle = math.pi * (_unit(b) - 0.5)
    square, sine, cosine = angle * angle, 1.0, 1.0
    for n in range(12, 0, -2):
        sine = 1 - square * (1 / (n * (n + 1))) * sine
        cosine = 1 - square * (1 / (n * (n - 1))) * cosine
    return lax.complex(jnp.where(b & 1, radius, -radius) * cosine, radius * angle * sine)


def of_step(pairs: Complex64[Array, "..."], step: ArrayLike) -> Float32[Array, "..."]:
    return jnp.where(jnp.asarray(step) & 1, pairs.imag, pairs.real)


def unflatten(flat: Float32[Array, " n"], like: PyTree) -> PyTree:
    """`flat` in the structure, shapes and precision of `like`."""
    leaves, structure = jax.tree.flatten(like)
    ends = np.cumsum([leaf.size for leaf in leaves])
    return structure.unflatten(
        flat[end - leaf.size : end].reshape(leaf.shape).astype(leaf.dtype)
        for leaf, end in zip(leaves, ends, strict=True)
    )


def normal(seed: Seed, step: ArrayLike, like: PyTree, slot: ArrayLike = 0) -> PyTree:
    """Independent standard normals in the shape of `like`; each slot has its own."""
    size = sum(leaf.size for leaf in jax.tree.leaves(like))

    def draw(first: ArrayLike = 0, length: int = size) -> Float32[Array, " length"]:
        index = lax.iota(np.uint32, length) + (jnp.uint32(slot) * size + jnp.uint32(first))
        return of_step(pairs(seed, jnp.asarray(step) >> 1, index), step)

    def in_blocks() -> Float32[Array, " size"]:
        count = -(-size // _BLOCK)
        length = -(-size // count)
        blocks = lax.map(lambda i: draw(i * length, length), lax.iota(np.uint32, count))
        return blocks.ravel()[:size]

    flat = draw() if size <= _BLOCK else lax.platform_dependent(cpu=in_blocks, default=draw)
    return unflatten(flat, like)


def thermal(temperature: Any, dt: Any, normals: PyTree) -> PyTree:
    r"""$\sqrt{2\theta\,dt}\,\xi$: what the heat bath adds in one step."""
    size = jnp.sqrt(2 * temperature * dt)
    return jax.tree.map(lambda leaf: size.astype(leaf.dtype) * leaf, normals)


def at_step(setting: Any, step: ArrayLike) -> Any:
    """The value of a number or an optax schedule."""
    return setting(step) if callable(setting) else setting
