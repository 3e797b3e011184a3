"""A network's products and sums, in the forms whose gradients XLA is quickest at on the CPU.

The `tuned` forms are for the training step: they have no forward-mode derivative, or a slow one.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from .._precision import full_precision

_SMALL_LAYER = 100 * 100  # weights; transposing more of them costs more than it saves


@jax.custom_vjp
def _small_product(weight: Array, x: Array) -> Array:
    return weight @ x


def _backward(saved: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    weight, x = saved
    # The barrier keeps the transpose apart: folded in, it sends the product to a slower library.
    with full_precision():
        to_weight, to_x = cotangent @ x.T, jax.lax.optimization_barrier(weight.T) @ cotangent
    return to_weight.astype(weight.dtype), to_x.astype(x.dtype)


_small_product.defvjp(lambda weight, x: (weight @ x, (weight, x)), _backward)


def product(
    weight: Float[Array, "fan_out fan_in"], x: Float[Array, "fan_in *batch"], tuned: bool
) -> Float[Array, "fan_out *batch"]:
    is_small = len(x) > 1 and weight.size <= _SMALL_LAYER
    return _small_product(weight, x) if tuned and is_small else weight @ x


def column_sums(terms: Float[Array, "... rows batch"], tuned: bool) -> Float[Array, "... batch"]:
    return jnp.ones(terms.shape[-2], terms.dtype) @ terms if tuned else terms.sum(axis=-2)
