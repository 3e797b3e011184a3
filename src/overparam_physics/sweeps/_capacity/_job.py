"""Planning and doing the runs of a capacity sweep."""

from dataclasses import dataclass
from typing import Any

import equinox as eqx
import numpy as np

from ..._comparison import Approx
from ..._identity import fingerprint
from ...data import Dataset
from ...training._objective import predict
from .._grid import batches, replica_count
from .._job import Arrays, Layout, Record, Run, Task, Tick
from .._store import Store
from . import _probes
from ._measurements import Measurement, measure, measured_in
from ._outputs import summarize
from ._program import Program, noisy
from ._size import Size
from ._study import Study
from ._training import Batch

_predict, _noisy = eqx.filter_jit(predict), eqx.filter_jit(noisy)


@dataclass
class CapacityJob:
    layout: Layout
    study: Study
    sizes: dict[tuple[Program, Any], Size]  # by program and n_train
    measurements: dict[str, Measurement]
    keep_models: bool

    def describe(self, layout: Layout) -> dict[str, Any]:
        entries = _probes.describe_study(self.study, layout)
        return entries | self._measurement_entries() if layout is self.layout else entries

    def _measurement_entries(self) -> dict[str, str]:
        return {f"measurement {name!r}": fingerprint(f) for name, f in self.measurements.items()}

    def lacks(self, outputs: Arrays) -> bool:
        return not {*self.layout.variables, *self.measurements} <= {*outputs, *measured_in(outputs)}

    def check_measurements(self, store: Store) -> None:
        """Refuse a stored name whose function has changed."""
        for name in self.measurements:
            if not self._measures_alike(store, name):
                raise ValueError(
                    f"measurements uses the name {name!r}, which is already taken in the store by "
                    "another function; give this one a new name"
                )

    def _measures_alike(self, store: Store, name: str) -> bool:
        """By measuring a kept model again, or by the function's code where none was kept."""
        steps, key = self.layout.steps, f"measurement {name!r}"
        stored = {run: row for run, row in store.outputs[steps].items() if name in measured_in(row)}
        for run in sorted(
            stored, key=lambda run: (bool(stored[run]["diverged"]), dict(run)["width"])
        ):
            if dict(run)["optimizer"] in self.study.optimizers and (
                saved := store.state(run, steps)
            ):
                batch = Batch(self.study, Task((run,)), [saved])
                if batch.clock.step != steps:
                    break
                again = measure(name, self.measurements[name], batch.model(0), *self._seen_by(run))
                # Where there is a main value, the other fields may be errors at rounding level.
                compared = [name] if name in again else again
                return all(
                    Approx(again[k], rtol=1e-2).matches(stored[run].get(k, [])) for k in compared
                )
        code = self._measurement_entries()[key]
        return not stored or all(
            r.experiment.get(key, code) == code for r in store.requests.values()
        )

    def _seen_by(self, run: Run) -> tuple[Dataset, int]:
        """A run's data, with its label noise, and its seed."""
        return _noisy(self.study.source.of(run), self.study.replica(run)), int(dict(run)["seed"])

    def plan(self, pending: dict[Run, int]) -> list[Task]:
        groups: dict[tuple[Any, ...], list[Run]] = {}
        for run, step in pending.items():
            groups.setdefault((self.study.program(run), dict(run)["n_train"], step), []).append(run)
        tasks = []
        for (program, n_train, step), group in groups.items():
            size, count = self.sizes[program, n_train], len(self.sizes)
            replicas = replica_count(self.layout.size // count, size.most_replicas(), count)
            cost = replicas * (size.work + 10 * size.parameters + 1e5) * (self.layout.steps - step)
            tasks += [
                Task(
                    runs,
                    replicas,
                    cost,
                    replicas * size.memory,
                    len(runs) * size.state * self.keep_models,
                )
                for runs in batches(group, replicas)
            ]
        return tasks

    def work(self, task: Task, saved: list[Record], tick: Tick) -> list[Record]:
        batch, steps = Batch(self.study, task, saved), self.layout.steps
        planned = self.sizes[self.study.program(task.runs[0]), dict(task.runs[0])["n_train"]]
        if batch.n_parameters != planned.parameters:
            raise TypeError(
                f"model has {batch.n_parameters} parameters on the worker, not "
                f"{planned.parameters}; define its class in a module that workers can import"
            )
        batch.train(steps, tick)
        step, records = int(batch.clock.step), []
        for row, run in enumerate(task.runs):
            outputs, error = self._finish(batch, row, run) if step == steps else ({}, None)
            state = batch.state(row) if self.keep_models or step < steps else {}
            records.append(Record(run, outputs, state, step, error))
        return records

    def _finish(self, batch: Batch, row: int, run: Run) -> tuple[Arrays, Exception | None]:
        splits = self.layout.coords["split"][1]
        outputs = summarize(
            *batch.evaluations(row), self.study.procedure, self.layout.steps, splits
        )
        outputs["baseline"], error = batch.baselines[row], None
        if not self.measurements and "predictions" not in self.layout.variables:
            return outputs, None
        model, (data, seed) = batch.model(row), self._seen_by(run)
        if "predictions" in self.layout.variables:
            outputs["predictions"] = np.asarray(_predict(model, data.test))
            outputs["targets"] = np.asarray(data.test.targets)
        for name, function in self.measurements.items():
            try:
                outputs |= measure(name, function, model, data, seed)
            except Exception as failure:
                failure.add_note(f"In the measurement {name!r}.")
                error = error or failure
        return outputs, error
