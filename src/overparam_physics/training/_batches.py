"""Mini-batches that are reshuffled each epoch, without holding or sorting a permutation."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, UInt32


def _hash(x: UInt32[Array, "..."]) -> UInt32[Array, "..."]:
    """MurmurHash3's finaliser: every input bit reaches every output bit."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)


def sample_order(
    seed: UInt32[Array, ""], n: int, epoch: Int[Array, ""], offset: Int[Array, ""], length: int
) -> Int[Array, " length"]:
    """The next `length` samples in an endless row of shuffles of `range(n)`.

    This is the swap-or-not shuffle (Hoang, Morris and Rogaway, 2012): each round pairs the
    positions around a random pivot, and a coin decides whether a pair swaps. Any stretch of it
    costs only its own length.
    """
    ahead, position = jnp.divmod(offset.astype(jnp.uint32) + jnp.arange(length, dtype="uint32"), n)
    epoch_seed = _hash(seed ^ _hash(epoch.astype(jnp.uint32) + ahead))

    def swap_or_not(round_: Array, position: Array) -> Array:
        round_seed = _hash(epoch_seed + round_.astype(jnp.uint32) * np.uint32(0x9E3779B9))
        mirrored = round_seed % n + n - position
        partner = jnp.where(mirrored >= n, mirrored - n, mirrored)
        coin = _hash(round_seed ^ jnp.maximum(position, partner)) >> 31
        return jnp.where(coin == 1, partner, position)

    rounds = np.int32(n.bit_length() + 10)  # leaves 0.001 samples an epoch untouched
    return jax.lax.fori_loop(np.int32(0), rounds, swap_or_not, position).astype(jnp.int32)
