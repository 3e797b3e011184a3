"""What the engine and the sweeps on top of it say to each other."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

Value = int | float | str
Run = tuple[tuple[str, Value], ...]  # a value for each axis, sorted by the axis's name
Arrays = dict[str, np.ndarray]

# Work calls this with the number of runs' worth that it has done, and hands back if told to.
Tick = Callable[[float], bool]


def run_at(**coordinates: Value) -> Run:
    return tuple(sorted(coordinates.items()))


@dataclass(frozen=True)
class Layout:
    """The shape of a result, in terms that JSON can hold.

    Attributes:
        axes: the grid.
        fixed: axes of one value that the result shows as a scalar coordinate.
        steps: the length of a run, where runs can be continued; else 0.
        variables: `[shape, dtype]` of the outputs that are known beforehand.
        dims: the names of an output's own dimensions.
        coords: `[dims, values]` of further coordinates.
        descriptions: the `long_name` of an output.
    """

    axes: dict[str, list[Value]]
    fixed: list[str] = field(default_factory=list)
    steps: int = 0
    variables: dict[str, list[Any]] = field(default_factory=dict)
    dims: dict[str, list[str]] = field(default_factory=dict)
    coords: dict[str, list[Any]] = field(default_factory=dict)
    descriptions: dict[str, str] = field(default_factory=dict)
    attrs: dict[str, Any] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return math.prod(map(len, self.axes.values()))

    @property
    def bytes_per_run(self) -> int:
        return sum(math.prod(s) * np.dtype(dtype).itemsize for s, dtype in self.variables.values())

    def runs(self) -> list[Run]:
        pairs = [[(name, value) for value in values] for name, values in self.axes.items()]
        return [tuple(sorted(run)) for run in itertools.product(*pairs)]

    def dims_of(self, name: str, ndim: int) -> list[str]:
        named = self.dims.get(name, [])[:ndim]
        return [*named, *(f"{name}_dim_{i}" for i in range(len(named), ndim))]


@dataclass(frozen=True)
class Record:
    """What is known of a run: its outputs once it has ended, and the state it can go on from."""

    run: Run
    outputs: Arrays = field(default_factory=dict)
    state: Arrays = field(default_factory=dict)
    step: int = 0
    error: Exception | None = None


@dataclass(frozen=True)
class Task:
    """Runs that one worker does together."""

    runs: tuple[Run, ...]
    replicas: int = 1  # the size of the compiled batch, which the runs are padded to
    cost: float = 0  # only for ordering
    memory: int = 0  # bytes while it runs
    disk: int = 0  # bytes of state that it leaves in a store


class Job(Protocol):
    """A kind of sweep. It is sent to the workers."""

    layout: Layout

    def describe(self, layout: Layout) -> dict[str, Any]:
        """What identifies this experiment, on the grid of this or an earlier request."""
        ...

    def lacks(self, outputs: Arrays) -> bool:
        """Whether a stored run misses an output that is asked for now."""
        ...

    def plan(self, pending: dict[Run, int]) -> list[Task]:
        """Tasks for these runs, each of which starts from the given step."""
        ...

    def work(self, task: Task, saved: list[Record], tick: Tick) -> list[Record]:
        """Go on from the `saved` states, if any. Runs without outputs or error come back later."""
        ...
