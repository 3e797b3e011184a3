"""What identifies a capacity sweep: its data, and how its functions act on fixed inputs."""

import functools
import itertools
import json
import math
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import optax
from jaxtyping import Array, Float, PyTree

from ..._precision import full_precision
from ...data import Dataset, Split
from ...models import partition
from ...models._parameters import is_shaped, outline
from ...training._chunks import jit_with
from ...training._objective import Procedure, predict
from .._identity import Approx, Pinned, describe_value
from .._job import Layout, Run, run_at
from ._program import Program, Replica
from ._study import Study

_COUNTS = 128  # steps of a run at which the optimiser is tried, to see its schedule
# No gradient shows decay and noise, a tiny one Adam's epsilon, and a large one clipping.
_GRADIENT_SIZES = 0, 1e-7, 1, 1e3

_compile_quickly = jit_with(xla_backend_optimization_level=0)


def _pattern(shape: tuple[int, ...]) -> np.ndarray:
    return np.sin(np.arange(math.prod(shape)) * 2.4 + 1).reshape(shape).astype(np.float32)


@_compile_quickly
def _run_model(build: Pinned, width: int, settings: Run, inputs: Any) -> tuple[Any, Array, Array]:
    model = build.value(width, key=jr.key(0), **dict(settings))
    params, rest = partition(model)
    shifted = jax.tree.map(lambda x: x + 0.02, params)  # wakes the units that start dead
    outputs = predict(eqx.combine(shifted, rest), Split(inputs, jnp.zeros(8)))
    return model, outputs, jnp.stack([jnp.abs(x).sum() for x in jax.tree.leaves(params)])


def _probe_model(build: Pinned, width: int, settings: Run, layout: Layout) -> Any:
    inputs = [_pattern((8, *shape)) for shape in json.loads(layout.attrs["input_shapes"])]
    return _run_model(build, width, settings, inputs[0] if len(inputs) == 1 else tuple(inputs))


@functools.lru_cache(maxsize=1024)
def _shapes(build: Pinned, width: int, settings: Run) -> str:
    leaves = jax.tree.leaves(outline(build.value, width, **dict(settings)))
    return " ".join(f"{leaf.dtype}{list(leaf.shape)}" for leaf in leaves if is_shaped(leaf))


def _combinations(layout: Layout, names: tuple[str, ...]) -> list[Run]:
    rows = itertools.product(*(layout.axes[name] for name in names))
    return [tuple(zip(names, row, strict=True)) for row in rows]


def describe_model(build: Pinned, axes: tuple[str, ...], layout: Layout) -> dict[str, Any]:
    entries, widths = {}, [int(width) for width in layout.axes["width"]]
    for settings in _combinations(layout, axes):
        at = "".join(f", {name} {value}" for name, value in sorted(settings))
        for width in widths:
            entries[f"model's arrays at width {width}{at}"] = _shapes(build, width, settings)
        outputs, sizes = jax.device_get(_probe_model(build, min(widths), settings, layout)[1:])
        entries[f"model's outputs at width {min(widths)}{at}"] = Approx(
            outputs.ravel()[:256], atol=1e-4 * abs(outputs).max()
        )
        entries[f"model's initialisation at width {min(widths)}{at}"] = Approx(sizes, rtol=1e-4)
    return entries


@_compile_quickly
def _run_optimizer(program: Program, model: Any, replicas: Replica, counts: Array) -> Array:
    """The size of each update, from a fresh state whose step counters are set to each count."""
    params = partition(model)[0]

    def at_count(arguments: tuple[Replica, Array]) -> Float[Array, " gradient"]:
        replica, count = arguments
        optimizer = optax.with_extra_args_support(program.transformation(model, replica))

        def set_counter(leaf: Any) -> Array:
            leaf = jnp.asarray(leaf)
            is_counter = leaf.shape == () and jnp.issubdtype(leaf.dtype, jnp.integer)
            return count.astype(leaf.dtype) if is_counter else leaf

        def update(carry: tuple[PyTree, PyTree], size: Array) -> tuple[Any, Array]:
            def loss(params: PyTree) -> Array:
                return size * sum(jnp.sum((x - 1) ** 2) for x in jax.tree.leaves(params))

            params, state = carry
            value, grad = jax.value_and_grad(loss)(params)
            updates, state = optimizer.update(
                grad, state, params, value=value, grad=grad, value_fn=loss
            )
            return (optax.apply_updates(params, updates), state), optax.tree.norm(updates)

        state = jax.tree.map(set_counter, optimizer.init(params))
        return jax.lax.scan(update, (params, state), jnp.array(_GRADIENT_SIZES))[1]

    with full_precision():
        return jax.lax.map(at_count, (replicas, counts))


def _describe_optimizers(study: Study, layout: Layout) -> dict[str, Any]:
    first = {name: values[0] for name, values in layout.axes.items()}
    first |= {"width": min(layout.axes["width"]), "batch_size": math.inf}
    counts = np.linspace(0, max(layout.steps - len(_GRADIENT_SIZES), 0), _COUNTS).astype(np.int32)
    entries = {}
    for name in study.optimizers.keys() & layout.axes["optimizer"]:
        programs: dict[Program, list[Run]] = {}
        for settings in _combinations(layout, study.optimizer_axes):
            run = run_at(**first | dict(settings) | {"optimizer": name})
            programs.setdefault(study.program(run), []).append(run)
        for program, runs in programs.items():
            model = _probe_model(study.build, program.width, program.model_settings, layout)[0]
            replicas = [study.replica(runs[i % len(runs)]) for i in range(_COUNTS)]
            stacked = jax.tree.map(lambda *rows: np.stack(rows), *replicas)
            sizes = np.asarray(_run_optimizer(program, model, stacked, counts))
            label = "optimizer" if "optimizer" in layout.fixed else f"optimizer {name!r}"
            label += "".join(f", {key} {value}" for key, value in program.optimizer_settings)
            floor = 1e-6 * np.nan_to_num(sizes, posinf=0).max(axis=0)
            entries[f"{label} (its kind, learning rate, schedule or constants)"] = Approx(
                sizes, 2e-4, floor
            )
    return entries


@_compile_quickly
def _run_scores(procedure: Procedure, outputs: Array, targets: Array) -> Array:
    return jnp.stack([procedure.scores(size * outputs, targets) for size in (0.01, 1, 100)], axis=1)


def _describe_scores(study: Study, layout: Layout, data: Dataset) -> dict[str, Any]:
    settings = _combinations(layout, study.model_axes)[0]
    model = outline(study.build.value, int(min(layout.axes["width"])), **dict(settings))
    few = jax.device_get(data.train).take(slice(8))
    outputs = (1 + _pattern(eqx.filter_eval_shape(predict, model, few).shape)) / 2
    scores = np.asarray(_run_scores(study.procedure, outputs, few.targets))
    names = ["loss", *(f"metric {name!r}" for name, _ in study.procedure.metrics)]
    return {name: Approx(row, rtol=1e-4) for name, row in zip(names, scores, strict=True)}


def input_shapes(data: Dataset) -> str:
    return json.dumps([x.shape[1:] for x in jax.tree.leaves(data.train.inputs)])


def describe(study: Study, layout: Layout) -> dict[str, Any]:
    data = study.source.data
    if not isinstance(data, Dataset):
        n_train, seed = int(min(layout.axes["n_train"])), int(layout.axes["seed"][0])
        data = study.source.draw(n_train, seed)
    entries = {
        "data source": "fixed" if isinstance(study.source.data, Dataset) else "drawn for each seed",
        "data's splits and classes": [*data.splits, data.classes, data.train.aligned],
        "data's input shapes": input_shapes(data),
        "eval_every": study.procedure.eval_every,
        "metrics": [name for name, _ in study.procedure.metrics],
        "model_settings": sorted(study.model_axes),
    } | describe_value("data", data)
    if entries["data's input shapes"] != layout.attrs["input_shapes"]:
        return entries  # the model can't be tried on the stored inputs
    return (
        entries
        | describe_model(study.build, study.model_axes, layout)
        | _describe_optimizers(study, layout)
        | _describe_scores(study, layout, data)
    )
