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

from ..._comparison import Approx
from ..._identity import Pinned, describe
from ..._precision import full_precision
from ...data import Dataset, Split
from ...models import partition
from ...models._parameters import is_shaped, outline
from ...models._predict import apply
from ...training._compile import compile_probe
from ...training._objective import Procedure, predict
from .._job import Layout, Run, run_at
from ._packing import stack
from ._program import Program, Replica, default_model
from ._study import Study

_SAMPLES = 64  # inputs on which a model is tried
_COUNTS = 128  # steps of a run at which the optimiser is tried, to see its schedule
# No gradient shows decay and noise, a tiny one Adam's epsilon, and a large one clipping.
_GRADIENT_SIZES = 0, 1e-7, 1, 1e3


def _pattern(shape: tuple[int, ...]) -> np.ndarray:
    return np.sin(np.arange(math.prod(shape)) * 2.4 + 1).reshape(shape).astype(np.float32)


@compile_probe
def _run_model(build: Pinned, width: int, settings: Run, inputs: Any) -> tuple[Any, Array, Array]:
    """A model off its start, its outputs in training mode, and the sizes of its initial arrays."""
    params, rest = partition(build.value(width, key=jr.key(0), **dict(settings)))
    # The shift wakes units that start dead, and lets weight decay act on parameters at zero.
    model = eqx.combine(jax.tree.map(lambda x: x + 0.02, params), rest)
    outputs = apply(model, Split(inputs, jnp.zeros(_SAMPLES)), jr.key(0))
    return model, outputs, jnp.stack([jnp.abs(x).sum() for x in jax.tree.leaves(params)])


def _probe_model(build: Pinned, width: int, settings: Run, layout: Layout) -> Any:
    inputs = [_pattern((_SAMPLES, *shape)) for shape in json.loads(layout.attrs["input_shapes"])]
    return _run_model(build, width, settings, inputs[0] if len(inputs) == 1 else tuple(inputs))


@functools.lru_cache(maxsize=1024)
def _shapes(build: Pinned, width: int, settings: Run) -> str:
    leaves = jax.tree.leaves(outline(build.value, width, **dict(settings)))
    return " ".join(f"{leaf.dtype}{list(leaf.shape)}" for leaf in leaves if is_shaped(leaf))


def _combinations(layout: Layout, names: tuple[str, ...]) -> list[Run]:
    rows = itertools.product(*(layout.axes[name] for name in names))
    return [tuple(zip(names, row, strict=True)) for row in rows]


def _probed_widths(layout: Layout, may_scale: bool) -> list[int]:
    """The smallest; and the next for a function of the user's, which may scale with the width."""
    return sorted(map(int, layout.axes["width"]))[: 1 + may_scale]


def describe_model(build: Pinned, axes: tuple[str, ...], layout: Layout) -> dict[str, Any]:
    entries = {}
    is_default = build.value is default_model(layout.attrs["input_shapes"], layout.attrs["outputs"])
    for settings in _combinations(layout, axes):
        at = "".join(f", {name} {value}" for name, value in sorted(settings))
        for width in layout.axes["width"]:
            entries[f"model's arrays at width {width}{at}"] = _shapes(build, int(width), settings)
        for width in _probed_widths(layout, not is_default):
            outputs, sizes = jax.device_get(_probe_model(build, width, settings, layout)[1:])
            tolerance = 1e-4 * np.nan_to_num(abs(outputs), posinf=0).max()
            entries[f"model's outputs at width {width}{at}"] = Approx(
                outputs.ravel()[:512], atol=tolerance
            )
            entries[f"model's initialisation at width {width}{at}"] = Approx(sizes, rtol=1e-4)
    return entries


@compile_probe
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
    first["batch_size"] = math.inf
    counts = np.linspace(0, max(layout.steps - len(_GRADIENT_SIZES), 0), _COUNTS).astype(np.int32)
    entries = {}
    for name in sorted(study.optimizers.keys() & layout.axes["optimizer"]):
        title = "optimizer" if "optimizer" in layout.fixed else f"optimizer {name!r}"
        is_function = not isinstance(study.optimizers[name].value, optax.GradientTransformation)
        entries[f"form of optimizer {name!r}"] = "a function" if is_function else "a transformation"
        widths = _probed_widths(layout, is_function)
        programs: dict[Program, list[Run]] = {}
        for width, settings in itertools.product(
            widths, _combinations(layout, study.optimizer_axes)
        ):
            run = run_at(**first | dict(settings) | {"optimizer": name, "width": width})
            programs.setdefault(study.program(run), []).append(run)
        for program, runs in programs.items():
            model = _probe_model(study.build, program.width, program.model_settings, layout)[0]
            replicas = [study.replica(runs[i % len(runs)]) for i in range(_COUNTS)]
            sizes = np.asarray(_run_optimizer(program, model, stack(replicas), counts))
            label = f"{title} at width {program.width}"
            label += "".join(f", {key} {value}" for key, value in program.optimizer_settings)
            floor = 1e-6 * np.nan_to_num(sizes, posinf=0).max(axis=0)
            entries[f"{label} (its kind, learning rate, schedule or constants)"] = Approx(
                sizes, 2e-4, floor
            )
    return entries


@compile_probe
def _run_scores(procedure: Procedure, outputs: Array, targets: Array) -> Array:
    return jnp.stack([procedure.scores(size * outputs, targets) for size in (0.01, 1, 100)], axis=1)


def _describe_scores(study: Study, layout: Layout, data: Dataset) -> dict[str, Any]:
    settings = _combinations(layout, study.model_axes)[0]
    model = outline(study.build.value, int(min(layout.axes["width"])), **dict(settings))
    few = jax.device_get(data.train).take(slice(max(2**16 // data.train.targets[0].size, 1)))
    outputs = (1 + _pattern(eqx.filter_eval_shape(predict, model, few).shape)) / 2
    scores = np.asarray(_run_scores(study.procedure, outputs, few.targets))
    names = ["loss", *(f"metric {name!r}" for name, _ in study.procedure.metrics)]
    return {name: Approx(row, rtol=1e-4) for name, row in zip(names, scores, strict=True)}


def input_shapes(data: Dataset) -> str:
    return json.dumps([x.shape[1:] for x in jax.tree.leaves(data.train.inputs)])


def describe_study(study: Study, layout: Layout) -> dict[str, Any]:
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
    } | describe("data", data)
    if entries["data's input shapes"] != layout.attrs["input_shapes"]:
        return entries  # the model can't be tried on the stored inputs
    return (
        entries
        | describe_model(study.build, study.model_axes, layout)
        | _describe_optimizers(study, layout)
        | _describe_scores(study, layout, data)
    )
