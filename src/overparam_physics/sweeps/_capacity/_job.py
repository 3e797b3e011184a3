"""Planning and doing the runs of a capacity sweep."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np

from ...data import Dataset
from ...models import count_parameters, partition
from ...training._objective import EVALUATION_BLOCK, check_fit, predict
from .. import _memory
from .._grid import batches, replica_count
from .._identity import Approx
from .._job import Arrays, Layout, Record, Run, Task, Tick
from .._store import Store
from .._workers import local_slots
from . import _probes
from ._measurements import Measurement, measure, measured_in
from ._outputs import summarize
from ._program import Program, Replica, begin_one, noisy
from ._study import Study
from ._training import Batch

_predict, _noisy = eqx.filter_jit(predict), eqx.filter_jit(noisy)


class Size(NamedTuple):
    """Of one run."""

    parameters: int
    state: int  # bytes
    memory: int  # bytes
    work: int  # multiply-adds in a forward pass of one step


def size_of(program: Program, data: Dataset, replica: Replica) -> Size:
    """Also raises if the model or the optimiser doesn't suit the data. Compiles nothing."""
    model = eqx.filter_eval_shape(program.model, replica)
    check_fit(model, data, program.procedure)
    if not (parameters := count_parameters(model)):
        raise ValueError("model has no floating-point arrays to train")
    state = _memory.nbytes(eqx.filter_eval_shape(begin_one, program, data, replica)[0])

    def residuals(model: Any, data: Dataset) -> Any:
        params, rest = partition(model)
        batch = data.train.take(slice(samples))
        return jax.vjp(lambda params: predict(eqx.combine(params, rest), batch), params)[1]

    batch = program.procedure.batch_size or len(data.train)
    samples = max(batch, min(len(data.train), EVALUATION_BLOCK))
    activations = _memory.nbytes(eqx.filter_eval_shape(residuals, model, data))
    # The state goes into a chunk and comes out, and is copied and packed for the store.
    return Size(
        parameters, state, 5 * state + activations + 2 * _memory.nbytes(data), parameters * batch
    )


def _most_replicas(size: Size) -> int:
    """Batching runs pays while a step is mostly overhead, which on a GPU it nearly always is."""
    fitting = _memory.device_memory() // (len(local_slots()) * size.memory)
    if local_slots()[0].platform != "cpu":
        return min(fitting, 256)
    return min(fitting, 8 if size.work < 2e5 else 4 if size.parameters < 12_000 else 1)


@dataclass
class CapacityJob:
    layout: Layout
    study: Study
    sizes: dict[tuple[Program, Any], Size]  # by program and n_train
    measurements: dict[str, Measurement]
    keep_models: bool

    def describe(self, layout: Layout) -> dict[str, Any]:
        return _probes.describe(self.study, layout)

    def lacks(self, outputs: Arrays) -> bool:
        return not {*self.layout.variables, *self.measurements} <= {*outputs, *measured_in(outputs)}

    def check_measurements(self, store: Store) -> None:
        """Refuse a stored name whose function has changed, by measuring one run again."""
        stored = store.outputs[self.layout.steps]
        runs = sorted(stored.keys() & self.layout.runs(), key=lambda run: dict(run)["width"])
        for name, function in self.measurements.items():
            states = (
                store.state(run, self.layout.steps)
                for run in runs
                if name in measured_in(stored[run])
            )
            if saved := next(filter(None, states), None):
                model = Batch(self.study, Task((saved.run,)), [saved]).model(0)
                again = measure(name, function, model, *self._seen_by(saved.run))
                before = stored[saved.run]
                if not all(
                    key in before and Approx(values, rtol=1e-2).matches(before[key])
                    for key, values in again.items()
                    if key == name or name not in again
                ):
                    raise ValueError(
                        f"measurements uses the name {name!r}, which is already taken in the "
                        "store by a function with other values; give this one a new name"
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
            replicas = replica_count(self.layout.size // count, _most_replicas(size), count)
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
