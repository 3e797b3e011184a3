"""A capacity sweep's ingredients, and which of them each run gets."""

import dataclasses
import math
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import equinox as eqx
import jax
import jax.random as jr
import numpy as np

from ..._identity import Pinned
from ...data import Dataset
from ...training._objective import Procedure
from ...training._subspace import Basis, find_basis
from .._job import Run
from .._memory import nbytes
from ._program import STREAMS, Program, Replica, stream_key

_CACHE_BYTES = 2**30
_drawing = threading.Lock()  # the user's function need not be safe in threads


def seed_of(run: Run, stream: str) -> int:
    at = dict(run)
    return int(at.get(f"{stream}_seed", at["seed"]))


def replica_of(run: Run, settings: Iterable[str] = ()) -> Replica:
    at = dict(run)
    return Replica(
        {stream: np.asarray(seed_of(run, stream), np.uint32) for stream in STREAMS},
        np.asarray(at["label_noise"], float),
        {name: np.asarray(at[name], float) for name in settings if not isinstance(at[name], str)},
    )


def default_n_train(data: Any) -> int:
    return len(data.train) if isinstance(data, Dataset) else 1000


def check_sample_count(data: Any, n_train: int, is_subsampled: bool) -> None:
    if isinstance(data, Dataset):
        if n_train > len(data.train):
            raise ValueError(f"n_train={n_train} is more than the data's {len(data.train)} samples")
        if is_subsampled and n_train == len(data.train):
            raise ValueError(
                f"streams varies the data, so n_train must be below its {n_train} samples"
            )


@dataclass
class Source:
    """The data of each run: drawn for its seed, or taken from a fixed data set."""

    data: Dataset | Callable[..., Dataset]
    _drawn: dict[tuple[int, int], Dataset] = field(default_factory=dict)
    _bases: dict[tuple[Any, int | None], Basis | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if isinstance(self.data, Dataset):  # on the host, taking rows compiles nothing
            self.data = jax.device_get(self.data)
        elif not callable(self.data):
            kind = type(self.data).__name__
            raise TypeError(f"data must be a Dataset or a function (n_train, *, key), got {kind}")

    def draw(self, n_train: int, seed: int) -> Dataset:
        assert not isinstance(self.data, Dataset)
        with _drawing:
            if (n_train, seed) not in self._drawn:
                data = self.data(n_train, key=stream_key("data", np.uint32(seed)))
                if not isinstance(data, Dataset) or len(data.train) != n_train:
                    raise ValueError(
                        f"data({n_train}, key=...) must give a Dataset with that many training "
                        f"samples, got {data!r}"
                    )
                if len(self._drawn) * nbytes(data) > _CACHE_BYTES:
                    self._drawn.clear()
                self._drawn[n_train, seed] = jax.device_get(data)
            return self._drawn[n_train, seed]

    def differs_by_run(self, run: Run) -> bool:
        return not isinstance(self.data, Dataset) or "data_seed" in dict(run)

    def of(self, run: Run) -> Dataset:
        n_train, seed = int(dict(run)["n_train"]), seed_of(run, "data")
        if not isinstance(self.data, Dataset):
            # The test split follows `seed`, so it holds still along a `data_seed` axis.
            held = self.draw(n_train, int(dict(run)["seed"]))
            return eqx.tree_at(lambda data: data.test, self.draw(n_train, seed), held.test)
        rows: Any = slice(n_train)
        if "data_seed" in dict(run):
            key = stream_key("data", np.uint32(seed))
            rows = np.asarray(jr.permutation(key, len(self.data.train)))[:n_train]
        return eqx.tree_at(lambda data: data.train, self.data, self.data.train.take(rows))

    def basis(self, run: Run) -> Basis | None:
        key = dict(run)["n_train"], seed_of(run, "data") if self.differs_by_run(run) else None
        if key not in self._bases:
            self._bases[key] = find_basis(self.of(run).train)
        return self._bases[key]


@dataclass(frozen=True)
class Study:
    source: Source
    build: Pinned
    optimizers: dict[str, Pinned]
    procedure: Procedure  # of the full batch
    model_axes: tuple[str, ...]
    optimizer_axes: tuple[str, ...]

    def program(self, run: Run) -> Program:
        at = dict(run)
        batch = at["batch_size"]
        batch = None if batch in (math.inf, at["n_train"]) else int(batch)
        return Program(
            self.build,
            int(at["width"]),
            tuple((name, at[name]) for name in self.model_axes),
            self.optimizers[str(at["optimizer"])],
            tuple((name, at[name]) for name in self.optimizer_axes if isinstance(at[name], str)),
            dataclasses.replace(self.procedure, batch_size=batch),
        )

    def replica(self, run: Run) -> Replica:
        return replica_of(run, self.optimizer_axes)
