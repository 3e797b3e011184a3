"""Checking a grid's axes, and cutting it into batches."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from .. import _checks
from .._execution import on_cpu
from . import _memory
from ._job import Run, Task, Value
from ._workers import local_slots


def check_axis(name: str, values: Any) -> list[Value]:
    listed = _checks.axis(name, values)
    if None in listed or len({isinstance(value, str) for value in listed}) > 1:
        raise ValueError(f"{name} must hold only numbers or only strings, got {listed}")
    return listed


def check_seeds(name: str, seeds: Any) -> list[Value]:
    if not _checks.is_many(seeds):
        count = _checks.count(name, seeds)
        _memory.check_result(count, 0)
        return list(range(count))
    listed = [_checks.count(name, seed, minimum=0) for seed in _checks.axis(name, seeds)]
    if max(listed) >= 2**32:
        raise ValueError(f"{name} must be below 2**32, got {max(listed)}")
    return [*listed]


def replica_count(runs: int, most: int, groups: int) -> int:
    """The batch size for a group of runs that share a compilation, of which there are `groups`.

    It depends on the whole grid and not on what is left of it, so a resumed run rounds alike.
    """
    # A GPU runs one program at a time, so halving a batch for its two threads would gain nothing.
    workers = len(local_slots() if on_cpu() else set(local_slots()))
    count = -(-runs // max(most, 1))
    if groups < 2 * workers:  # too few groups to keep every worker busy without sharing each
        share = workers // math.gcd(groups, workers)
        count = -(-count // share) * share
    return -(-runs // count)


def batches(runs: Sequence[Run], size: int) -> Iterator[tuple[Run, ...]]:
    return (tuple(runs[first : first + size]) for first in range(0, len(runs), size))


def padded(task: Task) -> tuple[Run, ...]:
    """The task's runs, with the last repeated up to the compiled size."""
    return task.runs + task.runs[-1:] * (task.replicas - len(task.runs))
