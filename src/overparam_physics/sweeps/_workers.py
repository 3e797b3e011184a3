"""Where tasks run: threads over the local devices, or an executor."""

import contextlib
import functools
import pickle
import threading
import time
from collections import Counter
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any

import jax

from .._execution import on_cpu
from .._threads import cores, with_caller_config
from ._job import Job, Record, Task, Tick
from ._memory import device_memory
from ._store import environment

# A task hands back its state this often, which bounds what a kill can cost.
SLICE_SECONDS = 45.0
_MAX_COMPILING = 8  # tracing holds the GIL, so more threads would only queue
Outcome = tuple[list[Record], dict[str, str]]


def local_slots() -> list[Any]:
    """The device of each thread: a thread a core, or two a GPU so that it never waits."""
    chosen = jax.config.values["jax_default_device"]
    devices = [chosen] if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)
    threads = max(cores(), len(devices)) if devices[0].platform == "cpu" else 2 * len(devices)
    return [devices[i % len(devices)] for i in range(threads)]


def _slice(job: Job, task: Task, saved: list[Record], seconds: float, stop: Tick) -> Outcome:
    began = functools.cache(time.monotonic)  # at the first tick, after compiling and waiting

    def tick(done: float) -> bool:
        return stop(done) or began() + seconds <= time.monotonic()

    return job.work(task, saved, tick), environment()


class Threads:
    """Each thread drives its own compiled loop, which releases the GIL.

    Where runs go in steps, further tasks start early: they compile while the others train, and
    wait for their turn at their first tick.
    """

    def __init__(self, job: Job, pool: ThreadPoolExecutor | None) -> None:
        self._job, self._limit = job, device_memory()
        slots = Counter(local_slots())
        self._turns = {device: threading.Semaphore(count) for device, count in slots.items()}
        self._on_cpu = on_cpu()
        early = 1 if self._on_cpu else max(min(cores(), _MAX_COMPILING) // len(slots), 1)
        self._places = {device: n + early * bool(job.layout.steps) for device, n in slots.items()}
        self._own_pool = ThreadPoolExecutor(sum(self._places.values()), "sweep")
        self._pool = pool or self._own_pool
        self._placed: dict[Task, Any] = {}
        self._stop = threading.Event()
        self.progress: dict[Task, float] = {}

    def _device_for(self, task: Task, running: list[Task]) -> Any:
        """The least busy of the devices that have a place and the memory, if any has."""
        tasks = {d: [t for t in running if self._placed[t] == d] for d in self._places}

        def has_room(device: Any) -> bool:
            sharing = running if self._on_cpu else tasks[device]
            fits = task.memory + sum(other.memory for other in sharing) <= self._limit
            return not sharing or (fits and len(tasks[device]) < self._places[device])

        return min(filter(has_room, tasks), key=lambda d: len(tasks[d]), default=None)

    def has_room(self, task: Task, running: list[Task]) -> bool:
        return self._device_for(task, running) is not None

    def submit(self, task: Task, saved: list[Record], running: list[Task]) -> Any:
        device = self._device_for(task, running)
        self._placed = {other: self._placed[other] for other in running} | {task: device}

        def work() -> Outcome:
            with contextlib.ExitStack() as held, jax.default_device(device):
                take_turn = functools.cache(lambda: held.enter_context(self._turns[device]))

                def report(done: float) -> bool:
                    self.progress[task] = done
                    if done < len(task.runs):
                        take_turn()
                    return self._stop.is_set()

                return _slice(self._job, task, saved, SLICE_SECONDS, report)

        return self._pool.submit(with_caller_config(work))

    def stop(self, futures: list[Any]) -> None:
        self._stop.set()
        for future in futures:
            future.cancel()
        self._own_pool.shutdown(wait=False)


@functools.lru_cache(maxsize=1)
def _unpickled(job: bytes, x64: bool) -> Job:
    """Cached, so that a worker keeps the same functions, and with them its compiled loops."""
    return pickle.loads(job)


def _remote_slice(job: bytes, task: Task, saved: list[Record], seconds: float) -> Outcome:
    # Unpickled here, under the caller's settings: elsewhere JAX would round float64 arrays.
    unpickled = _unpickled(job, jax.config.values["jax_enable_x64"])
    return _slice(unpickled, task, saved, seconds, lambda _: False)


class Remote:
    """A Dask client, or any `concurrent.futures` executor. Workers need no access to the store."""

    def __init__(self, job: Job, executor: Any) -> None:
        from ._pickling import dumps  # needs cloudpickle, which comes with the dask extra

        self._executor, self._job = executor, dumps(job)
        self._is_dask = not isinstance(executor, Executor)
        if self._is_dask:
            # A task rather than scattered data, so that it outlives the worker that holds it.
            self._job = executor.submit(bytes, self._job, pure=False)
        self._work = functools.partial(_call, dumps(with_caller_config(_remote_slice)))
        self._window, self._counted = 256, 0.0
        self.progress: dict[Task, float] = {}

    def has_room(self, task: Task, running: list[Task]) -> bool:
        if self._is_dask and time.monotonic() > self._counted + 1:
            # More than there are threads, so that no worker waits and an adaptive cluster grows.
            self._window = 2 * sum(self._executor.nthreads().values()) + 2
            self._counted = time.monotonic()
        return len(running) < self._window

    def submit(self, task: Task, saved: list[Record], running: list[Task]) -> Any:
        options = {"pure": False, "priority": task.cost} if self._is_dask else {}
        arguments = pickle.dumps((task, saved, SLICE_SECONDS))  # opaque, or Dask would walk them
        return self._executor.submit(self._work, self._job, arguments, **options)

    def stop(self, futures: list[Any]) -> None:
        for future in futures:
            future.cancel()


def _call(function: bytes, job: bytes, arguments: bytes) -> Outcome:
    return pickle.loads(function)(job, *pickle.loads(arguments))


def check_executor(executor: Any) -> None:
    if not (executor is None or isinstance(executor, Executor) or hasattr(executor, "nthreads")):
        raise TypeError(
            f"executor must be a Dask Client or a concurrent.futures.Executor, got {executor!r}"
        )
