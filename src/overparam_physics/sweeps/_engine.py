"""The one loop that takes a job's runs from pending to stored."""

import contextlib
import dataclasses
import heapq
import itertools
import queue
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import numpy as np

from .._progress import attach_result, progress_bar
from . import _memory
from ._job import Arrays, Job, Record, Run, Task
from ._result import assemble, count_flags
from ._store import Folder, Store, environment
from ._workers import Remote, Threads, check_executor

if TYPE_CHECKING:
    import xarray as xr

_GRACE_SECONDS = 1.0  # for running tasks to hand back their state after Ctrl-C


class _Scheduler:
    """Starts the longest task that there is room for, and files what comes back."""

    def __init__(self, job: Job, store: Store | None, executor: Any) -> None:
        self.job, self.store = job, store
        is_local = executor is None or isinstance(executor, ThreadPoolExecutor)
        self.workers = Threads(job, executor) if is_local else Remote(job, executor)
        self.runs = job.layout.runs()
        stored = store.outputs[job.layout.steps] if store else {}
        self.outputs: dict[Run, Arrays] = {run: stored[run] for run in self.runs if run in stored}
        self.is_stopping = False
        self.errors: dict[Run, Exception] = {}
        self.waiting: list[tuple[float, int, Task, list[Record]]] = []
        self.running: dict[Any, Task] = {}
        self.returned, self.order = queue.SimpleQueue(), itertools.count()
        self.unsaved: list[tuple[list[Record], dict[str, str]]] = []
        self.pending = {
            run: store.latest_step(run, job.layout.steps) if store else 0
            for run in self.runs
            if run not in self.outputs or job.lacks(self.outputs[run])
        }
        tasks = job.plan(self.pending)
        if store:
            results = len(self.pending) * job.layout.bytes_per_run
            store.check_space(results + sum(task.disk for task in tasks))
        for task in tasks:
            self.enqueue(task, [])

    def enqueue(self, task: Task, saved: list[Record]) -> None:
        rank = -np.inf if saved else -task.cost  # begun tasks first: their states take memory
        heapq.heappush(self.waiting, (rank, next(self.order), task, saved))

    def start_tasks(self) -> None:
        while self.waiting and self.workers.has_room(self.waiting[0][2], [*self.running.values()]):
            *_, task, saved = heapq.heappop(self.waiting)
            if self.store and not saved:
                states = [self.store.state(run, self.pending[run]) for run in task.runs]
                saved = [state for state in states if state] if all(states) else []
            future = self.workers.submit(task, saved, [*self.running.values()])
            self.running[future] = task
            future.add_done_callback(self.returned.put)

    def collect(self, timeout: float) -> None:
        with contextlib.suppress(queue.Empty):
            self.receive(self.returned.get(timeout=timeout))
            while True:
                self.receive(self.returned.get_nowait())

    def receive(self, future: Any) -> None:
        task = self.running.pop(future)
        self.workers.progress.pop(task, None)
        if self.is_stopping and future.cancelled():
            return
        try:
            records, made_on = future.result()
        except Exception as error:
            if len(task.runs) > 1:  # one run may be at fault, so the others get their own try
                for run in task.runs:
                    self.enqueue(dataclasses.replace(task, runs=(run,)), [])
                return
            records, made_on = [Record(run, error=error) for run in task.runs], {}
        self.unsaved.append((records, made_on))
        for record in records:
            if record.outputs:
                self.outputs[record.run] = self.outputs.get(record.run, {}) | record.outputs
            if record.error:
                self.errors[record.run] = record.error
            if record.outputs or record.error:
                del self.pending[record.run]
            else:
                self.pending[record.run] = record.step
        if remaining := tuple(run for run in task.runs if run in self.pending):
            saved = [record for record in records if record.run in self.pending]
            self.enqueue(dataclasses.replace(task, runs=remaining), saved)
        if records:
            size = sum(array.nbytes for array in records[0].outputs.values())
            _memory.check_result(len(self.runs), size)

    def save(self) -> None:
        for made_on, group in itertools.groupby(self.unsaved, lambda outcome: outcome[1]):
            if self.store:
                self.store.save([record for records, _ in group for record in records], made_on)
        self.unsaved = []

    def runs_done(self) -> float:
        under_way = sum(self.workers.progress.get(task, 0) for task in self.running.values())
        return len(self.runs) - len(self.pending) + under_way

    def wind_down(self) -> None:
        """Keep what has ended, and the state of what is running."""
        self.is_stopping, deadline = True, time.monotonic() + _GRACE_SECONDS
        with contextlib.suppress(Exception):  # the caller raises the error that ended the sweep
            self.collect(0)
            self.workers.stop(list(self.running))
            while (
                isinstance(self.workers, Threads) and self.running and time.monotonic() < deadline
            ):
                self.collect(0.05)
            self.save()

    def result(self) -> "xr.Dataset":
        return assemble(self.job.layout, self.outputs, self.errors).assign_attrs(environment())


def run_job(
    job: Job,
    folder: Folder | None,
    executor: Any,
    progress: bool,
    check_store: Callable[[Store], None] = lambda _: None,
) -> "xr.Dataset":
    """Every run of the job's grid, from the store where it has them."""
    check_executor(executor)
    _memory.check_result(job.layout.size, job.layout.bytes_per_run)
    store = None if folder is None else Store(folder).join(job)
    try:
        if store:
            check_store(store)
        scheduler = _Scheduler(job, store, executor)
        _drive(scheduler, progress)
        if not scheduler.outputs:
            run, first = next(iter(scheduler.errors.items()))
            first.add_note(f"Every run failed; this one had the settings {dict(run)}.")
            raise first
    except Exception:
        if store:
            store.withdraw()
        raise
    if scheduler.errors:
        run, first = next(iter(scheduler.errors.items()))
        warnings.warn(
            f"{len(scheduler.errors)} of {job.layout.size} runs had an error, the first at "
            f"{dict(run)}: {first!r}. The result's `error` variable lists them.",
            stacklevel=3,
        )
    return scheduler.result()


def _drive(scheduler: _Scheduler, progress: bool) -> None:
    try:
        with progress_bar(len(scheduler.runs), "run", progress, scheduler.runs_done()) as bar:
            while scheduler.waiting or scheduler.running:
                scheduler.start_tasks()
                scheduler.save()  # while the workers are busy again
                scheduler.collect(0.2)
                bar.update(max(scheduler.runs_done() - bar.n, 0))
            scheduler.save()
            bar.set_postfix(count_flags(scheduler.job.layout, scheduler.outputs.values()))
    except BaseException as error:
        scheduler.wind_down()
        if not isinstance(error, MemoryError):
            attach_result(error, scheduler.result())
        raise
    finally:
        scheduler.workers.stop([])
