"""A model of one sample, applied to many."""

from typing import Any

import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Float, PRNGKeyArray

from .._execution import on_cpu
from .._precision import full_precision
from ..data import Split
from ._networks import MLP, DeepONet, Product, call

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


def product_for_gradients(weight: Array, x: Array) -> Array:
    """`weight @ x`, with a faster backward pass on the CPU and no forward-mode derivative."""
    is_small = len(x) > 1 and weight.size <= _SMALL_LAYER
    return _small_product(weight, x) if is_small and on_cpu() else weight @ x


def _takes_columns(model: Any, inputs: list[Array]) -> bool:
    # Exact types, since a subclass may have changed `__call__`.
    parts = [model.branch, model.trunk] if type(model) is DeepONet else [model]
    return [type(part) for part in parts] == [MLP if x.ndim == 2 else None for x in inputs]


def apply(
    model: Any, split: Split, key: PRNGKeyArray, product: Product = jnp.matmul
) -> Float[Array, "n ..."]:
    """The model's output for each sample, without a last axis of one that the targets lack."""
    inputs = jax.tree.leaves(split.inputs)

    def one(key: PRNGKeyArray, *sample: Array) -> Array:
        return call(model, *sample, key=key)

    with full_precision():
        if split.aligned:
            # One key for all, or a DeepONet's trunk would run again for every function.
            over_points = jax.vmap(one, in_axes=(None, None, 0))
            outputs = jax.vmap(over_points, in_axes=(None, 0, None))(key, *inputs)
        elif _takes_columns(model, inputs):
            outputs = model._on_columns(*(x.T for x in inputs), product).T
        else:
            outputs = jax.vmap(one)(jr.split(key, len(split)), *inputs)
    return outputs[..., 0] if outputs.shape == (*split.targets.shape, 1) else outputs
