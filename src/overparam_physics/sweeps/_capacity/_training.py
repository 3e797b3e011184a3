"""Training the runs of one task, from their start or from saved states."""

import dataclasses
import functools
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jaxtyping import PyTree

from ...data import Dataset
from ...models import count_parameters
from ...training._chunks import chunks
from ...training._core import Clock, Evaluations, State
from ...training._subspace import Basis
from .._grid import padded
from .._job import Arrays, Record, Run, Task, Tick
from . import _packing
from ._program import begin, chunk, draw
from ._size import size_of
from ._study import Source, Study


def _row(tree: PyTree, row: int) -> PyTree:
    return jax.tree.map(lambda x: x[row] if eqx.is_array(x) else x, tree)


def _inputs(
    source: Source, runs: tuple[Run, ...], wants_basis: bool
) -> tuple[Dataset, Basis | None, int | None]:
    """The runs' data and its basis, and the axis along which they differ by run, if they do."""
    if not source.differs_by_run(runs[0]):
        return source.of(runs[0]), source.basis(runs[0]) if wants_basis else None, None
    bases = [source.basis(run) if wants_basis else None for run in runs]
    are_alike = len({None if basis is None else len(basis) for basis in bases}) == 1
    data = _packing.stack([source.of(run) for run in runs])
    return data, _packing.stack(bases) if are_alike else None, 0


class Batch:
    """Runs that train side by side under one compiled program."""

    def __init__(self, study: Study, task: Task, saved: list[Record]) -> None:
        runs = padded(task)
        self._task, self._program = task, study.program(runs[0])
        size = size_of(self._program, study.source.of(runs[0]), study.replica(runs[0]))
        data, basis, axis = _inputs(study.source, runs, size.wants_basis)
        replicas = _packing.stack([study.replica(run) for run in runs])
        device = jax.config.values["jax_default_device"]
        data, basis, replicas = jax.device_put((data, basis, replicas), device)
        # With the study's procedure, so that batch sizes share these two compilations.
        draws, baselines = draw(study.procedure, size.outputs, data, axis, replicas)
        unbatched = dataclasses.replace(self._program, procedure=study.procedure)
        self._states, self._initial = begin(unbatched, replicas)
        self._arguments = self._program, axis, data, basis, replicas, draws
        self.baselines = np.asarray(baselines)
        self.n_parameters = count_parameters(self._initial) // len(runs)
        self.clock: Any = Clock()
        self._logs: list[Evaluations] = []
        if saved:
            self._restore(
                [record.state for record in saved + saved[-1:] * (len(runs) - len(saved))]
            )

    def _restore(self, saved: list[Arrays]) -> None:
        like = _row(_packing.to_host(self._states), 0)._asdict()
        needed = _packing.pack("optimizer", like["optimizer"])
        held = {name: array for name, array in saved[0].items() if name.startswith("optimizer_")}
        if jax.tree.map(np.size, needed) != jax.tree.map(np.size, held):
            return  # an optimiser that acts alike but keeps another state has to start over
        rows = [
            State(**{k: _packing.unpack(k, state, v) for k, v in like.items()}) for state in saved
        ]
        self._states = _packing.to_device(_packing.stack(rows), self._states)
        self.clock = Clock(*saved[0]["clock"])
        self._logs = [
            _packing.stack([Evaluations(state["scores"], state["constant"]) for state in saved])
        ]

    def train(self, steps: int, tick: Tick) -> None:
        """Up to `steps`, or until told to hand back."""
        advance = functools.partial(chunk, *self._arguments)
        every = self._program.procedure.eval_every
        for states, clock, log in chunks(advance, self._states, self.clock, steps, every):
            self._states, self.clock = states, clock
            if log.constant.size or not self._logs:
                self._logs.append(log)
            if tick(len(self._task.runs) * int(self.clock.step) / steps):
                break

    @functools.cached_property
    def _on_host(self) -> State:
        return _packing.to_host(self._states)

    def evaluations(self, row: int) -> Evaluations:
        return Evaluations(*map(np.concatenate, zip(*_row(self._logs, row), strict=True)))

    def model(self, row: int) -> Any:
        return eqx.combine(
            jax.device_put(_row(self._on_host.params, row)), _row(self._initial, row)
        )

    def state(self, row: int) -> Arrays:
        """Everything that the run needs to go on. An evaluation off the grid is left out."""
        state, log = _row(self._on_host, row), self.evaluations(row)
        made = int(self.clock.evaluations)
        arrays = {
            "clock": np.array(self.clock),
            "scores": log.scores[:made],
            "constant": log.constant[:made],
        }
        for name, tree in state._asdict().items():
            arrays |= _packing.pack(name, tree)
        return arrays
