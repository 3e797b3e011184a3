"""A sweep of any function over a grid."""

import itertools
import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array

from .. import _checks
from .._execution import on_cpu
from .._identity import Pinned, describe_whole
from .._precision import full_precision
from . import _memory
from ._engine import run_job
from ._grid import batches, check_axis, check_seeds, padded, replica_count
from ._job import Arrays, Layout, Record, Run, Task, Tick, Value
from ._result import RESERVED
from ._store import Folder
from ._traces import can_batch, working_memory
from ._workers import local_slots

if TYPE_CHECKING:
    import xarray as xr

_HOLD_SECONDS = 0.5  # how long a finished run may wait for the rest of its task
# Runs, and bytes of working arrays, past which a larger batch gains nothing.
_CPU_BATCH, _GPU_BATCH = (64, 2**20), (4096, 2**28)
_key = jax.jit(jr.key)


def _named(outputs: Any) -> dict[str, Any]:
    outputs = outputs._asdict() if hasattr(outputs, "_asdict") else outputs
    return dict(outputs) if isinstance(outputs, Mapping) else {"value": outputs}


@eqx.filter_jit
def _vectorized(
    function: Pinned, static: tuple[tuple[str, Value], ...], seeds: Array, traced: dict[str, Array]
) -> dict[str, Array]:
    def one(seed: Array, settings: dict[str, Array]) -> dict[str, Array]:
        return _named(function.value(jr.key(seed), **dict(static), **settings))

    with full_precision():
        return jax.vmap(one)(seeds, traced)


@dataclass
class _FunctionJob:
    layout: Layout
    function: Pinned
    traced: tuple[str, ...]
    experiment: Mapping[str, Any] | None
    cost: Callable[..., float] | None

    def describe(self, layout: Layout) -> dict[str, Any]:
        entries = {"dims": self.layout.dims, "coords": self.layout.coords}
        if self.experiment is not None:
            entries |= describe_whole("experiment", dict(self.experiment))
        # With `experiment` the function is recorded for calls that lack it, but isn't compared.
        if self.experiment is None or layout is self.layout:
            entries |= describe_whole("function", self.function.value)
        return entries

    def lacks(self, outputs: Arrays) -> bool:
        return False

    def _static(self, run: Run) -> Run:
        return tuple(item for item in run if item[0] not in (*self.traced, "seed"))

    def _arguments(self, runs: Sequence[Run]) -> tuple[Any, ...]:
        def column(name: str) -> np.ndarray:
            dtype = np.asarray(self.layout.axes[name]).dtype
            return np.array([dict(run)[name] for run in runs], dtype)

        traced = {name: column(name) for name in self.traced if name != "seed"}
        return self.function, self._static(runs[0]), column("seed").astype(np.uint32), traced

    def _footprint(self, run: Run) -> tuple[int, int]:
        """The bytes that one run needs, and how many runs may share a batch."""
        try:
            jaxpr, outputs, _ = eqx.filter_make_jaxpr(_vectorized)(*self._arguments([run]))
        except Exception:  # it will fail again when it runs, and be reported with the others
            return 0, 1
        size = sum(_memory.nbytes(output) for output in jax.tree.leaves(outputs))
        _memory.check_result(self.layout.size, size)
        footprint = working_memory(jaxpr.jaxpr)
        _memory.check_run(f"the run {dict(run)}", footprint)
        most_runs, most_bytes = _CPU_BATCH if on_cpu() else _GPU_BATCH
        most = min(most_bytes // max(footprint, 1), most_runs)
        return footprint, most if can_batch(jaxpr.jaxpr) else 1

    def plan(self, pending: dict[Run, int]) -> list[Task]:
        def cost(run: Run) -> float:
            return self.cost(**{k: v for k, v in run if k != "seed"}) if self.cost else 0

        if not self.traced:
            # Many tasks for each worker, or one long task would leave the others idle at the end.
            size = min(max(len(pending) // (32 * len(local_slots())), 1), 256)
            ordered = sorted(pending, key=cost, reverse=True)
            return [Task(runs, cost=cost(runs[0])) for runs in batches(ordered, size)]
        groups: dict[Run, list[Run]] = {}
        for run in pending:
            groups.setdefault(self._static(run), []).append(run)
        size = math.prod(len(self.layout.axes[name]) for name in {*self.traced, "seed"})
        tasks = []
        for group in groups.values():
            footprint, most = self._footprint(group[0])
            replicas = replica_count(size, most, groups=self.layout.size // size)
            tasks += [
                Task(runs, replicas, max(map(cost, runs)), replicas * footprint)
                for runs in batches(group, replicas)
            ]
        return tasks

    def _record(self, run: Run, outputs: Any) -> Record:
        arrays = {name: np.asarray(value) for name, value in _named(outputs).items()}
        layout = self.layout
        sizes = {dim: len(labels) for dim, (_, labels) in layout.coords.items()}
        taken = [*RESERVED, *layout.axes, *sizes, *itertools.chain(*layout.dims.values())]
        _checks.free_names("function's result", arrays, taken)
        if not arrays:
            raise ValueError("function must return at least one array")
        for name, array in arrays.items():
            if array.dtype.kind not in "biuf":
                raise TypeError(f"function must return real arrays, but {name!r} has {array.dtype}")
            if dims := layout.dims.get(name):
                expected = tuple(map(sizes.setdefault, dims, array.shape))
                if len(dims) != array.ndim or array.shape != expected:
                    raise ValueError(
                        f"{name!r} has shape {array.shape}, against its dims {dims}: {sizes}"
                    )
        return Record(run, arrays)

    def work(self, task: Task, saved: list[Record], tick: Tick) -> list[Record]:
        if self.traced:
            outputs = jax.device_get(_vectorized(*self._arguments(padded(task))))
            return [
                self._record(run, {name: array[row] for name, array in outputs.items()})
                for row, run in enumerate(task.runs)
            ]
        records, began = [], time.monotonic()
        for run in task.runs:
            settings = dict(run)
            try:
                with full_precision():
                    outputs = self.function.value(_key(np.uint32(settings.pop("seed"))), **settings)
                records.append(self._record(run, outputs))
            except Exception as error:
                records.append(Record(run, error=error))
            if tick(len(records)) or time.monotonic() > began + _HOLD_SECONDS:
                break
        return records


def sweep(
    function: Callable[..., Any],
    grid: Mapping[str, Any],
    *,
    seeds: int | Iterable[int] = 1,
    traced: str | Iterable[str] = (),
    dims: Mapping[str, str | Sequence[str]] | None = None,
    coords: Mapping[str, Any] | None = None,
    attrs: Mapping[str, Any] | None = None,
    experiment: Mapping[str, Any] | None = None,
    cost: Callable[..., float] | None = None,
    store: Folder | None = None,
    executor: Any = None,
    progress: bool = True,
) -> "xr.Dataset":
    """Call `function(key, **settings)` at every point of a grid, for every seed.

    The function returns a dictionary of arrays, or one array that becomes `value`. It is called
    from several threads at once. A run that raises is reported in a warning and in the variable
    `error`, and the others go on. This loops on the host; an exception that ends it, such as
    Ctrl-C, has the finished runs as its `result`.

    Args:
        grid: numbers or strings for each setting. A single value becomes a scalar coordinate.
        seeds: a count or a list. The key is `jax.random.key(seed)`, whatever the settings.
        traced: settings to pass as traced scalars, under `jit` and `vmap`; they and the seeds
            then add no compilation. `"seed"` alone vectorises over the seeds.
        dims: the names of an output's own dimensions.
        coords: labels for those dimensions.
        attrs: numbers and text to keep with the result, and in the store.
        experiment: the fixed settings and arrays that a store must match. By default it must
            match the function's code and the values that it reads.
        cost: an estimate of a run's time from its settings, so that the longest start first.
        store: a folder that keeps finished runs, and supplies them to later calls.
        executor: a Dask `Client` or a `concurrent.futures.Executor`. By default, all local devices.
    """
    if not callable(function):
        raise TypeError(f"function must be callable as function(key, **settings), got {function!r}")
    if not isinstance(grid, Mapping):
        raise TypeError(f"grid must be a dictionary of values by name, got {grid!r}")
    _checks.free_names("grid", grid, (*RESERVED, "seed"))
    axes = {name: check_axis(name, values) for name, values in grid.items()}
    axes["seed"] = check_seeds("seeds", seeds)
    traced = (traced,) if isinstance(traced, str) else tuple(traced)
    for name in traced:
        if name not in axes or isinstance(axes[name][0], str):
            raise ValueError(f"traced must name numerical settings of the grid, got {name!r}")
        values = np.asarray(axes[name])
        if (
            name != "seed"
            and values.dtype.kind in "iu"
            and abs(values).max() > jnp.iinfo(jnp.result_type(int)).max
        ):
            raise ValueError(f"traced {name!r} overflows JAX's integers; give its values as floats")
    _checks.free_names("coords", coords or {}, (*RESERVED, *axes))
    layout = Layout(
        axes,
        fixed=[name for name, values in grid.items() if not _checks.is_many(values)],
        dims={k: [v] if isinstance(v, str) else list(v) for k, v in (dims or {}).items()},
        coords={k: [[k], np.asarray(v).tolist()] for k, v in (coords or {}).items()},
        attrs={name: _checks.plain(value) for name, value in (attrs or {}).items()},
    )
    for own in layout.dims.values():
        _checks.free_names("dims", own, (*RESERVED, *axes))
    job = _FunctionJob(layout, Pinned.of(function), traced, experiment, cost)
    return run_job(job, store, executor, progress)
