"""The compiled part of a capacity sweep: runs of one shape, side by side."""

import functools
import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import optax
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, PyTree, UInt32

from ..._checks import is_key
from ..._identity import Pinned
from ..._precision import full_precision
from ...data import Dataset, Split
from ...models import MLP, DeepONet
from ...training._chunks import CAPACITY
from ...training._compile import compile_training
from ...training._core import Clock, Evaluations, Randomness, State, advance, start
from ...training._objective import Procedure
from ...training._subspace import Basis
from .._job import Run

STREAMS = ("init", "data", "noise", "order", "optimizer")


def stream_key(stream: str, seed: UInt32[ArrayLike, ""]) -> PRNGKeyArray:
    return jr.fold_in(jr.key(seed), STREAMS.index(stream))


@functools.cache
def default_model(input_shapes: str, n_outputs: int) -> Callable[..., Any]:
    """Paper 1's DeepONet for two inputs, or a perceptron for one; a scalar for no outputs."""
    inputs, outputs = tuple(map(math.prod, json.loads(input_shapes))), n_outputs or None

    def build(width: int, *, key: PRNGKeyArray, **settings: Any) -> Any:
        if len(inputs) == 1:
            return MLP(inputs[0], width, outputs=outputs, key=key, **settings)
        sensors, coordinates = inputs
        return DeepONet(
            sensors, width, coordinates=coordinates, outputs=outputs, key=key, **settings
        )

    return build


class Replica(NamedTuple):
    """What may differ between the runs of one program."""

    seeds: dict[str, UInt32[ArrayLike, ""]]  # by stream
    label_noise: Float[ArrayLike, ""]
    settings: dict[str, ArrayLike]  # the optimiser's numerical ones


@dataclass(frozen=True)
class Program:
    """What the runs of one compilation share."""

    build: Pinned
    width: int
    model_settings: Run
    optimizer: Pinned
    optimizer_settings: Run  # those that are text, and so can't be traced
    procedure: Procedure

    def model(self, replica: Replica) -> Any:
        key = stream_key("init", replica.seeds["init"])
        return self.build.value(self.width, key=key, **dict(self.model_settings))

    def transformation(self, model: Any, replica: Replica) -> optax.GradientTransformation:
        optimizer, key = self.optimizer.value, stream_key("optimizer", replica.seeds["optimizer"])
        if not isinstance(optimizer, optax.GradientTransformation):
            optimizer = optimizer(
                model, key=key, **dict(self.optimizer_settings), **replica.settings
            )
        if not isinstance(optimizer, optax.GradientTransformation):
            raise TypeError(f"optimizer must return an optax transformation, got {optimizer!r}")
        return optimizer


def noisy(data: Dataset, replica: Replica) -> Dataset:
    return data.with_label_noise(
        replica.label_noise, key=stream_key("noise", replica.seeds["noise"])
    )


def _reseeded(state: PyTree, seed: UInt32[ArrayLike, ""]) -> PyTree:
    """A key that was fixed when the optimiser was made would give every seed the same noise."""

    def fold(path: Any, leaf: Array) -> Array:
        is_raw = (leaf.dtype, leaf.shape) == (jnp.uint32, (2,)) and "key" in str(path[-1:])
        return jr.fold_in(leaf, seed) if is_raw or is_key(leaf) else leaf

    return jax.tree.map_with_path(fold, state)


def _baseline(
    data: Dataset, procedure: Procedure, outputs: tuple[int, ...]
) -> Float[Array, " split"]:
    """The loss of predicting the mean training label, or the frequencies of the classes."""
    labels, samples = data.train.targets, (0, 1) if data.train.aligned else 0
    if data.classes:
        constant = jnp.log(jax.nn.one_hot(labels, data.classes).mean(samples) + 1e-12)
    else:
        constant = labels.mean(samples)
    if outputs != constant.shape:  # only the user's loss can read these
        return jnp.full(len(data.splits), jnp.nan)

    def loss(split: Split) -> Array:
        shape = *split.targets.shape[: 1 + split.aligned], *outputs
        return procedure.scores(jnp.broadcast_to(constant, shape), split.targets)[0]

    return jnp.stack([loss(split) for split in data.splits.values()])


class Draws(NamedTuple):
    """What a run draws that is the same at every width, and so compiles once for all."""

    labels: list[Array]  # of each split, with their noise
    randomness: Randomness


def _labels(data: Dataset) -> list[Array]:
    return [split.targets for split in data.splits.values()]


def draw_one(data: Dataset, replica: Replica) -> Draws:
    key = stream_key("order", replica.seeds["order"])
    return Draws(_labels(noisy(data, replica)), Randomness.of(key))


def begin_one(program: Program, replica: Replica) -> tuple[State, Any]:
    """A run's first state, and its initial model."""
    with full_precision():
        model = program.model(replica)
        state = start(model, program.transformation(model, replica))
    return state._replace(optimizer=_reseeded(state.optimizer, replica.seeds["optimizer"])), model


def advance_one(
    program: Program,
    data: Dataset,
    basis: Basis | None,
    replica: Replica,
    draws: Draws,
    *progress: Any,
) -> tuple[State, Clock, Evaluations]:
    """`progress` is the state, the clock and the two steps that `advance` takes."""
    with full_precision():
        # Built again for the frozen parts and the optimiser; XLA drops what neither uses.
        model = program.model(replica)
        optimizer = program.transformation(model, replica)
    data = eqx.tree_at(_labels, data, draws.labels)
    run = model, optimizer, data, program.procedure, draws.randomness, basis
    return advance(*run, *progress, capacity=CAPACITY)  # pyright: ignore[reportCallIssue]


# `axis` is 0 where each replica has its own data, and None where they share it.


@compile_training
def draw(
    procedure: Procedure,
    outputs: tuple[int, ...],
    data: Dataset,
    axis: int | None,
    replicas: Replica,
) -> tuple[Draws, Float[Array, "replica split"]]:
    """The draws, and the baselines for a model whose outputs have this shape for each label."""

    def one(data: Dataset, replica: Replica) -> tuple[Draws, Array]:
        draws = draw_one(data, replica)
        with full_precision():
            return draws, _baseline(eqx.tree_at(_labels, data, draws.labels), procedure, outputs)

    return jax.vmap(one, in_axes=(axis, 0))(data, replicas)


@compile_training
def begin(program: Program, replicas: Replica) -> tuple[State, Any]:
    return eqx.filter_vmap(functools.partial(begin_one, program))(replicas)


@compile_training
def chunk(program: Program, axis: int | None, *arguments: Any) -> Any:
    """`advance_one` for all replicas, which share the clock."""
    axes = axis, axis, 0, 0, 0, None, None, None
    return jax.vmap(functools.partial(advance_one, program), axes, (0, None, 0))(*arguments)
