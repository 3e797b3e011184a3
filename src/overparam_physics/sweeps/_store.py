"""A folder of finished runs and checkpoints.

No file is changed once it is written, so readers and writers need no lock.
"""

import contextlib
import dataclasses
import errno
import functools
import hashlib
import json
import os
import platform
import re
import shutil
import time
import uuid
import warnings
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from .._comparison import as_json, differences
from . import _files
from ._job import Arrays, Job, Layout, Record, Run
from ._memory import readable

Folder = str | os.PathLike[str]
_STALE_SECONDS = 3600
_version = functools.cache(version)  # reads files, and every task asks
_DAMAGE = (OSError, KeyError, TypeError, ValueError, RuntimeError)


class Request(NamedTuple):
    """One call's grid and experiment."""

    layout: Layout
    experiment: dict[str, Any]
    environment: dict[str, str]


class _Saved(NamedTuple):
    step: int
    path: Path
    row: int


def environment() -> dict[str, str]:
    """The versions, device and precision of this process."""
    packages = "overparam_physics", "jax", "jaxlib", "equinox", "optax", "diffrax", "numpy"
    device = jax.config.values["jax_default_device"] or jax.local_devices()[0]
    return {f"{name}_version": _version(name) for name in packages} | {
        "python_version": platform.python_version(),
        "device": getattr(device, "device_kind", str(device)),
        "precision": str(jnp.result_type(float)),
    }


class Store:
    """The index of a folder, as it was when it was read, and with what has been saved since."""

    def __init__(self, folder: Folder) -> None:
        self.folder = Path(folder).expanduser().absolute()
        self.requests: dict[str, Request] = {}
        self.outputs: dict[int, dict[Run, Arrays]] = defaultdict(dict)  # by step
        self.environments: list[dict[str, str]] = []  # in which the pieces were made
        self._states: dict[Run, list[_Saved]] = defaultdict(list)
        self._checkpoints: dict[Path, tuple[int, list[Run]]] = {}
        self._kept: set[str] = set()  # requests that have pieces, or are older than this call
        self._own: tuple[Path, bytes, Layout] | None = None

    def _named(self, pattern: str) -> list[Path]:
        return sorted(path for path in self.folder.iterdir() if re.fullmatch(pattern, path.name))

    def _skip(self, path: Path, error: Exception) -> None:
        if isinstance(error, _files.NewerFormatError):
            raise error
        if path.exists():  # else another process has replaced its checkpoint
            warnings.warn(f"ignoring {path}, which is damaged or foreign: {error}", stacklevel=2)

    def _read_requests(self) -> None:
        for path in self._named(r"request-[0-9a-f]{32}\.json"):
            try:
                stored = json.loads(path.read_bytes())
                _files.check_version(stored["format_version"], path)
                request = Layout(**stored["layout"]), stored["experiment"], stored["environment"]
                self.requests[path.name] = Request(*request)
            except _DAMAGE as error:
                self._skip(path, error)

    def read(self) -> "Store":
        # Listed first: a piece is written after its request, so its request is then found too.
        pieces = self._named(r"(runs|checkpoint)-[0-9a-f]{32}\.nc")
        self._read_requests()
        for path in pieces:
            try:
                runs, outputs, attrs = _files.read_outputs(path)
                if attrs["request"] not in self.requests:
                    raise ValueError("its request is not in this store")
            except _DAMAGE as error:
                self._skip(path, error)
                continue
            self._kept.add(attrs["request"])
            self.environments.append(
                {k: attrs[k] for k in self.requests[attrs["request"]].environment}
            )
            rows = [
                {name: array[row] for name, array in outputs.items()} for row in range(len(runs))
            ]
            self._index(path, int(attrs["step"]), runs, rows, bool(attrs["has_state"]))
        return self

    def _index(
        self, path: Path, step: int, runs: list[Run], rows: list[Arrays], state: bool
    ) -> None:
        for row, (run, outputs) in enumerate(zip(runs, rows, strict=True)):
            if outputs:
                self.outputs[step][run] = outputs | self.outputs[step].get(run, {})
            if state:
                self._states[run].append(_Saved(step, path, row))
        if not rows[0]:
            self._checkpoints[path] = step, runs

    def join(self, job: Job) -> "Store":
        """Add this call's request; raises if the folder is unwritable or another experiment's."""
        self.folder.mkdir(parents=True, exist_ok=True)
        self._read_requests()  # so that a newer format is refused before anything is written
        for path in self._named(r"\.partial-[0-9a-f]{32}"):  # left by a process that was killed
            with contextlib.suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > _STALE_SECONDS:
                    path.unlink()
        request = {
            "format_version": _files.FORMAT_VERSION,
            "layout": dataclasses.asdict(job.layout),
            "experiment": as_json(job.describe(job.layout)),
            "environment": environment(),
        }
        content = json.dumps(request).encode()
        own = self.folder / f"request-{hashlib.sha256(content).hexdigest()[:32]}.json"
        self._own = own, content, job.layout
        if own.exists():
            self._kept.add(own.name)
        # Written before the others are read, so that of two racing calls one sees the other.
        _files.write_atomically(own, content)
        try:
            for name, stored in self.read().requests.items():
                if name != own.name:
                    self._refuse_other(stored, job)
        except BaseException:
            self.withdraw()
            raise
        return self

    def _refuse_other(self, stored: Request, job: Job) -> None:
        def settings(layout: Layout, environment: dict[str, str]) -> dict[str, Any]:
            fixed = {name: layout.axes[name][0] for name in layout.fixed}
            texts = sorted(
                name for name, values in layout.axes.items() if isinstance(values[0], str)
            )
            shape = {"axes": sorted(layout.axes), "axes of text": texts}
            return shape | {"precision": environment["precision"]} | fixed

        before = settings(stored.layout, stored.environment)
        lines = differences(before, settings(job.layout, environment()))
        if lines := lines or differences(stored.experiment, job.describe(stored.layout)):
            listed = "".join(f"\n  - {line}" for line in lines[:12])
            raise ValueError(
                f"the store {self.folder} holds another experiment:{listed}\nUse a new folder."
            )

    def withdraw(self) -> None:
        """Take back a request that produced nothing, so that its mistakes can be mended."""
        if self._own and self._own[0].name not in self._kept:
            self._own[0].unlink(missing_ok=True)

    def check_space(self, needed: int) -> None:
        if needed > (free := shutil.disk_usage(self.folder).free):
            message = f"the store needs about {readable(needed)}, and {readable(free)} are free"
            raise OSError(errno.ENOSPC, message, str(self.folder))

    def latest_step(self, run: Run, limit: int) -> int:
        """The furthest step up to `limit` that this run can go on from, or 0."""
        return max(
            (saved.step for saved in self._states.get(run, ()) if saved.step <= limit), default=0
        )

    def state(self, run: Run, step: int) -> Record | None:
        for saved in self._states.get(run, ()):
            if saved.step == step:
                try:
                    return Record(run, state=_files.read_state(saved.path, saved.row), step=step)
                except _DAMAGE as error:
                    self._skip(saved.path, error)
        return None

    def save(self, records: list[Record], environment: dict[str, str]) -> None:
        assert self._own is not None
        request, content, layout = self._own
        if not request.exists():  # a twin of this call has withdrawn it
            _files.write_atomically(request, content)
        alike = defaultdict(list)
        for record in records:
            if any(
                saved.step == record.step and saved.path not in self._checkpoints
                for saved in self._states.get(record.run, ())
            ):
                record = dataclasses.replace(record, state={})
            if arrays := record.outputs | record.state:
                alike[record.step, *((k, v.shape, v.dtype) for k, v in arrays.items())].append(
                    record
                )
        for (step, *_), group in alike.items():
            kind, has_state = "runs" if group[0].outputs else "checkpoint", bool(group[0].state)
            path = self.folder / f"{kind}-{uuid.uuid4().hex}.nc"
            attrs = {"request": request.name, "has_state": int(has_state)} | environment
            _files.write_records(path, group, layout, attrs)
            self._kept.add(request.name)
            self._index(path, step, [r.run for r in group], [r.outputs for r in group], has_state)
        self._drop_old_checkpoints(layout.steps)

    def _drop_old_checkpoints(self, steps: int) -> None:
        def overtaken(run: Run, step: int) -> bool:
            ended = run in self.outputs[steps] and step <= steps
            return ended or self.latest_step(run, steps) > step

        for path, (step, runs) in list(self._checkpoints.items()):
            if all(overtaken(run, step) for run in runs):
                path.unlink(missing_ok=True)
                del self._checkpoints[path]
                for run in runs:
                    self._states[run] = [saved for saved in self._states[run] if saved.path != path]
