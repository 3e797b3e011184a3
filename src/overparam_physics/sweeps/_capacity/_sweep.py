"""Test error against capacity: the call that users make."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import optax
from numpy.typing import ArrayLike

from ... import _checks
from ..._identity import Pinned
from ...data import Dataset
from ...optimizers import adam
from ...training._core import count_evaluations
from ...training._objective import Loss, check_batch_size, check_steps, procedure_for
from .. import _memory
from .._engine import run_job
from .._grid import check_axis, check_seeds
from .._job import Layout, Value, run_at
from .._result import RESERVED
from .._store import Folder
from .._workers import check_executor
from ._job import CapacityJob
from ._measurements import Measurement
from ._outputs import declare
from ._probes import input_shapes
from ._program import STREAMS, Program, default_model
from ._size import Size, size_of
from ._study import Source, Study, check_sample_count, default_n_train

if TYPE_CHECKING:
    import xarray as xr

Optimizer = optax.GradientTransformation | Callable[..., optax.GradientTransformation]
Numbers = ArrayLike | Iterable[float]
_STATE = ("clock", "scores", "constant")


def capacity_sweep(
    data: Dataset | Callable[..., Dataset],
    *,
    widths: Numbers,
    steps: int,
    label_noise: Numbers = 0.0,
    seeds: Numbers = 3,
    batch_size: int | Iterable[float | None] | None = 32,
    n_train: Numbers | None = None,
    model: Callable[..., Any] | None = None,
    model_settings: Mapping[str, Any] | None = None,
    optimizer: Optimizer | Mapping[str, Optimizer] | None = None,
    optimizer_settings: Mapping[str, Any] | None = None,
    streams: Mapping[str, Numbers] | None = None,
    loss: Loss | None = None,
    metrics: Mapping[str, Loss] | None = None,
    measurements: Mapping[str, Measurement] | None = None,
    eval_every: int = 250,
    keep_models: bool = True,
    keep_predictions: bool = False,
    store: Folder | None = None,
    executor: Any = None,
    progress: bool = True,
) -> "xr.Dataset":
    """Train a model at every width, noise level and seed, and at every other axis given.

    The result has `best`, `selected` and `endpoint` over those axes and `split`, the `history`
    over `step`, and the flags `diverged` and `collapsed`. This loops on the host; an exception
    that ends it, such as Ctrl-C, has the finished runs as its `result`.

    Args:
        data: a data set, or a function `(n_train, *, key)` that draws one for each seed.
        label_noise: the standard deviation added to training and validation labels; with
            classes, the probability of a flip.
        seeds: a count or a list.
        batch_size: None is the full batch, and is labelled `inf`. A list makes an axis.
        n_train: how many training samples to draw (default 1,000), or to take from the start of
            a fixed data set (default all). A list makes an axis.
        model: `(width, *, key, **model_settings)` builds one, under `jit`. The default is the
            DeepONet of depth 4, or a perceptron where the inputs are one array.
        model_settings: further axes, such as `{"depth": [2, 4]}`.
        optimizer: an optax transformation, a function `(model, *, key, **optimizer_settings)`
            that makes one, or a dictionary of either by name. The default is `optimizers.adam()`.
        optimizer_settings: further axes. Numbers arrive as traced floats, and add no compilation.
        streams: seeds for one stream of randomness alone, such as `{"init": 4}`, which makes the
            axis `init_seed`. The streams are init, data, noise, order and optimizer.
        loss, metrics, eval_every: as in `train`. A metric `m` adds `endpoint_m` and its kin.
        measurements: functions `(model, data)`, or `(model, data, *, key)`, of each final model
            and the labels that it saw, by the name of their variable.
        keep_models: keep each run's last state in the store, for `load_model`, for more steps and
            for later measurements.
        keep_predictions: add the final models' test `predictions`, and the `targets`.
        store, executor, progress: as in `sweep`.
    """
    steps, eval_every = check_steps("steps", steps), check_steps("eval_every", eval_every)
    check_executor(executor)
    source = Source(data)
    if model is not None and (
        not callable(model) or not _checks.takes(model, 1, "key", *model_settings or ())
    ):
        raise TypeError(
            f"model must be a function (width, *, key, **model_settings), got {model!r}; "
            "if it needs other arguments, give them in a function of your own"
        )
    optimizers = _named_optimizers(optimizer, optimizer_settings or {})
    n_train = default_n_train(data) if n_train is None else n_train
    axes: dict[str, list[Any]] = {
        "width": [_checks.count("widths", width) for width in _checks.axis("widths", widths)],
        "label_noise": [
            _checks.number("label_noise", x) for x in _checks.axis("label_noise", label_noise)
        ],
        "n_train": [_checks.count("n_train", n) for n in _checks.axis("n_train", n_train)],
        "batch_size": _batch_sizes(batch_size),
        "optimizer": list(optimizers),
    }
    given = {"n_train": n_train, "batch_size": batch_size}
    for argument, settings in (
        ("model_settings", model_settings),
        ("optimizer_settings", optimizer_settings),
    ):
        _checks.free_names(argument, settings or {}, [*axes, *RESERVED, "seed", "key"])
        axes |= {name: check_axis(name, values) for name, values in (settings or {}).items()}
        given |= settings or {}
    for stream, values in (streams or {}).items():
        if stream not in STREAMS:
            raise ValueError(f"streams must name some of {STREAMS}, got {stream!r}")
        axes[f"{stream}_seed"] = check_seeds(f"streams[{stream!r}]", values)
    axes["seed"] = check_seeds("seeds", seeds)
    check_sample_count(data, max(axes["n_train"]), "data_seed" in axes)
    for size in axes["batch_size"]:
        check_batch_size(None if size == math.inf else size, min(axes["n_train"]))
    _memory.check_result(
        math.prod(map(len, axes.values())), 16 * count_evaluations(steps, eval_every)
    )

    example = source.of(run_at(**{name: values[0] for name, values in axes.items()}))
    if example.classes and max(axes["label_noise"]) > 1:
        raise ValueError(
            f"label_noise is a probability for classes, got {max(axes['label_noise'])}"
        )
    procedure = procedure_for(example, None, eval_every, loss, metrics)
    outputs = declare(procedure, example, steps, keep_predictions)
    taken = [*outputs["variables"], *outputs["coords"], *RESERVED, *_STATE, "n_parameters"]
    taken += ["sample", "point", "output"]
    _checks.free_names("model_settings or optimizer_settings", axes, taken)
    measurements = _checks.named_functions(
        "measurements", measurements, [*taken, *axes, "predictions", "targets"]
    )
    if dotted := [name for name in measurements if "." in name]:
        raise ValueError(f"measurements needs names without '.', which marks a field, got {dotted}")

    sample_axes = 1 + example.train.aligned
    attrs = {
        "steps": steps,
        "eval_every": eval_every,
        "input_shapes": input_shapes(example),
        "outputs": example.classes or sum(example.train.targets.shape[sample_axes:]),
        "labels_per_sample": math.prod(example.train.targets.shape[1:]),
    }
    study = Study(
        source,
        Pinned.of(model or default_model(attrs["input_shapes"], attrs["outputs"])),
        {name: Pinned.of(value) for name, value in optimizers.items()},
        procedure,
        tuple(model_settings or ()),
        tuple(optimizer_settings or ()),
    )
    sizes, outputs["coords"]["n_parameters"] = _sizes(study, axes)
    fixed = [name for name, values in given.items() if not _checks.is_many(values)]
    fixed += [] if isinstance(optimizer, Mapping) else ["optimizer"]
    layout = Layout(axes, fixed, steps, **outputs, attrs=attrs)
    job = CapacityJob(layout, study, sizes, measurements, keep_models and store is not None)
    return run_job(job, store, executor, progress, job.check_measurements)


def _named_optimizers(optimizer: Any, settings: Mapping[str, Any]) -> dict[str, Optimizer]:
    if settings and optimizer is None:
        signature = ", ".join(["model, *, key", *settings])
        raise TypeError(f"optimizer_settings needs an optimizer: a function ({signature})")
    named = optimizer if isinstance(optimizer, Mapping) else {"default": optimizer or adam()}
    if not named or not all(isinstance(name, str) for name in named):
        raise ValueError(
            f"optimizer needs at least one name, and only text as names, got {list(named)}"
        )
    for value in named.values():
        is_ready = isinstance(value, optax.GradientTransformation) and not settings
        if not is_ready and not (callable(value) and _checks.takes(value, 1, "key", *settings)):
            wanted = "" if settings else "an optax transformation or "
            signature = ", ".join(["model, *, key", *settings])
            raise TypeError(f"optimizer must be {wanted}a function ({signature}), got {value!r}")
    return dict(named)


def _batch_sizes(batch_size: Any) -> list[Value]:
    sizes = [
        math.inf if size in (None, "full", math.inf) else _checks.count("batch_size", size)
        for size in _checks.axis("batch_size", batch_size)
    ]
    return _checks.axis("batch_size", sizes)


def _sizes(
    study: Study, axes: dict[str, list[Any]]
) -> tuple[dict[tuple[Program, Any], Size], list[Any]]:
    """The size of each compiled program's runs, and the coordinate `n_parameters`."""
    dims = ["width", *study.model_axes]
    texts = [name for name in study.optimizer_axes if isinstance(axes[name][0], str)]
    static = [*dims, *texts, "n_train", "batch_size", "optimizer"]
    first = {name: values[0] for name, values in axes.items()}
    sizes, counts = {}, {}
    for values in itertools.product(*(axes[name] for name in static)):
        run = run_at(**first | dict(zip(static, values, strict=True)))
        program = study.program(run)
        size = size_of(program, study.source.of(run), study.replica(run))
        _memory.check_run(f"one run at width {program.width}", size.memory)
        sizes[program, dict(run)["n_train"]], counts[values[: len(dims)]] = size, size.parameters
    table = np.reshape(list(counts.values()), [len(axes[name]) for name in dims])
    return sizes, [dims, table.tolist()]
