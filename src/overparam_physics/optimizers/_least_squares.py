"""The exact fit of a model that is linear in its parameters."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, PyTree


@functools.cache
def least_squares() -> optax.GradientTransformationExtraArgs:
    r"""$w \leftarrow w - H^+ \nabla L$, with the pseudo-inverse of the dense Hessian.

    From zero, one full-batch step gives the minimum-norm least-squares fit of `models.Linear` or
    `models.RandomFeatures`. The Hessian squares the condition number: float32 drops directions
    whose singular value is under 0.001 of the largest, and float64 under 5e-8.
    """

    def update(
        updates: PyTree,
        state: optax.OptState,
        params: PyTree = None,
        *,
        value_fn: Callable[[PyTree], Array],
        **_: Any,
    ) -> tuple[PyTree, optax.OptState]:
        flat, unravel = ravel_pytree(params)
        hessian = jax.hessian(lambda w: value_fn(unravel(w)))(flat)
        inverse = jnp.linalg.pinv(hessian, rtol=10 * jnp.finfo(flat.dtype).eps, hermitian=True)
        return unravel(-inverse @ ravel_pytree(updates)[0]), state

    return optax.GradientTransformationExtraArgs(optax.init_empty_state, update)  # pyright: ignore[reportArgumentType]
