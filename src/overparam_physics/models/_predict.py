"""A model of one sample, applied to many."""

from typing import Any

import jax
import jax.random as jr
from jaxtyping import Array, Float, PRNGKeyArray

from .._precision import full_precision
from ..data import Split
from ._networks import MLP, DeepONet, call


def _takes_columns(model: Any, inputs: list[Array]) -> bool:
    # Exact types, since a subclass may have changed `__call__`.
    parts = [model.branch, model.trunk] if type(model) is DeepONet else [model]
    return [type(part) for part in parts] == [MLP if x.ndim == 2 else None for x in inputs]


def apply(
    model: Any, split: Split, key: PRNGKeyArray, tuned: bool = False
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
            outputs = model._on_columns(*(x.T for x in inputs), tuned).T
        else:
            outputs = jax.vmap(one)(jr.split(key, len(split)), *inputs)
    return outputs[..., 0] if outputs.shape == (*split.targets.shape, 1) else outputs
