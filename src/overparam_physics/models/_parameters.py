"""Which of a model's arrays are trained, and how many there are."""

import math
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import PyTree


class Frozen(eqx.Module):
    """Holds arrays, or a whole module, that no optimiser sees and no count includes."""

    value: Any


def is_shaped(leaf: Any) -> bool:
    """Whether `leaf` is an array, or the outline of one from `eval_shape`."""
    return eqx.is_array(leaf) or isinstance(leaf, jax.ShapeDtypeStruct)


def partition(model: PyTree) -> tuple[PyTree, PyTree]:
    """The trainable parameters, and the rest; `equinox.combine` joins them again."""

    def trainable(leaf: Any) -> Any:
        if isinstance(leaf, Frozen):
            return jax.tree.map(lambda _: False, leaf)
        return is_shaped(leaf) and jnp.issubdtype(leaf.dtype, jnp.inexact)

    mask = jax.tree.map(trainable, model, is_leaf=lambda leaf: isinstance(leaf, Frozen))
    return eqx.partition(model, mask)


def count_parameters(model: PyTree) -> int:
    """The number of trainable scalars."""
    return sum(math.prod(leaf.shape) for leaf in jax.tree.leaves(partition(model)[0]))


def outline(build: Callable[..., PyTree], width: int, **settings: Any) -> PyTree:
    """The model with shapes in place of its arrays: nothing is compiled or allocated."""
    return eqx.filter_eval_shape(lambda: build(width, key=jax.random.key(0), **settings))
