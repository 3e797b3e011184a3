"""Thermal noise, as a pure function of a seed, the step and the coordinate.

The generator is JAX's own, Threefry-2x32 with 20 rounds. JAX runs the rounds as a loop on the
CPU, one pass over memory for every four; written out, they fuse into the step that uses them.
Counting by step also means that a path's noise doesn't depend on which paths run beside it.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, PyTree, UInt32

Seed = tuple[UInt32[Array, "..."], UInt32[Array, "..."]]

_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)
_DERIVED = np.uint32(2**32 - 1)  # a counter that no coordinate has


@jax.jit
def threefry(seed: Seed, first: ArrayLike, second: ArrayLike) -> Seed:
    """The two random words for the counter `(first, second)`."""
    keys = seed[0], seed[1], seed[0] ^ seed[1] ^ np.uint32(0x1BD11BDA)
    a, b = jnp.broadcast_arrays(jnp.uint32(first) + keys[0], jnp.uint32(second) + keys[1])
    for group in range(1, 6):
        for by in _ROTATIONS[1 - group % 2]:
            # `lax` rather than operators: there are a hundred of these to trace.
            a = lax.add(a, b)
            high = lax.shift_left(b, np.uint32(by))
            low = lax.shift_right_logical(b, np.uint32(32 - by))
            b = lax.bitwise_xor(lax.bitwise_or(high, low), a)
        a, b = a + keys[group % 3], b + (keys[(group + 1) % 3] + np.uint32(group))
    return a, b


def seed_of(key: PRNGKeyArray) -> Seed:
    words = jr.key_data(key)
    return words[0], words[1]


def derive(seed: Seed, index: ArrayLike) -> Seed:
    """An independent seed for each index."""
    return threefry(seed, index, _DERIVED)


def uniform(seed: Seed, step: ArrayLike, like: Array, stream: int) -> Float[Array, "..."]:
    """Uniform on (0, 1), with the shape and precision of `like`. Streams are independent."""
    index = lax.iota(np.uint32, math.prod(like.shape)).reshape(like.shape)
    a, b = threefry((seed[0] + np.uint32(stream * 0x9E3779B9 % 2**32), seed[1]), step, index)
    if like.dtype == np.float64:
        bits = (a.astype(np.uint64) << 20) | (b >> 12)
        return (bits.astype(np.float64) + 0.5) * 2.0**-52
    return ((a >> 9).astype(np.int32).astype(np.float32) + 0.5) * 2.0**-23


def normal(seed: Seed, step: ArrayLike, like: PyTree) -> PyTree:
    """Independent standard normals in the shape of `like`; leaf i reads stream i."""
    leaves, structure = jax.tree.flatten(like)
    draws = [uniform(seed, step, leaf, stream) for stream, leaf in enumerate(leaves)]
    return jax.tree.unflatten(
        structure,
        [
            (math.sqrt(2) * lax.erf_inv(2 * draw - 1)).astype(leaf.dtype)
            for draw, leaf in zip(draws, leaves, strict=True)
        ],
    )


def thermal(temperature: Any, dt: Any, normals: PyTree) -> PyTree:
    r"""$\sqrt{2\theta\,dt}\,\xi$: what the heat bath adds in one step."""
    size = jnp.sqrt(2 * temperature * dt)
    return jax.tree.map(lambda leaf: size.astype(leaf.dtype) * leaf, normals)


def at_step(setting: Any, step: ArrayLike) -> Any:
    """The value of a number or an optax schedule."""
    return setting(step) if callable(setting) else setting
