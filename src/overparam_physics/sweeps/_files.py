"""Records as netCDF files, written atomically. docs/store-format.md defines the format."""

import contextlib
import io
import os
import uuid
from pathlib import Path
from typing import Any

import numpy as np

from ._job import Arrays, Layout, Record, Run, run_at

FORMAT_VERSION = 1


class NewerFormatError(ValueError):
    """A file that only a later release can read."""


def check_version(version: Any, path: Path) -> None:
    if int(version) > FORMAT_VERSION:
        raise NewerFormatError(
            f"{path} has store format {version}, and this release reads up to {FORMAT_VERSION}; "
            "upgrade overparam_physics"
        )


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    partial = path.with_name(f".partial-{uuid.uuid4().hex}")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(
            error.errno, f"can't write to the store: {error.strerror}", str(path.parent)
        ) from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_records(path: Path, records: list[Record], layout: Layout, attrs: dict[str, Any]) -> None:
    """Records of one step whose arrays have the same names and shapes."""
    import h5netcdf
    import h5py

    # Built in memory: HDF5 doesn't recover from a write that fails.
    buffer = io.BytesIO()
    with h5netcdf.File(buffer, "w") as file:
        file.attrs.update({"format_version": FORMAT_VERSION, "step": records[0].step} | attrs)
        file.dimensions["run"] = len(records)

        def add(role: str, name: str, rows: list[Any]) -> None:
            values = np.asarray(rows)
            dims = layout.dims_of(name, values.ndim - 1)
            for dim, size in zip(dims, values.shape[1:], strict=True):
                if dim not in file.dimensions:
                    file.dimensions[dim] = size
            marks = {"role": role}
            if values.dtype == bool:
                values, marks = values.astype(np.int8), marks | {"dtype": "bool"}
            if values.dtype.kind == "U":
                options = {"data": values.astype(object), "dtype": h5py.string_dtype()}
            else:
                options = {"data": values, "fletcher32": values.size > 0}
            file.create_variable(name, ("run", *dims), **options).attrs.update(marks)

        for index, (name, _) in enumerate(records[0].run):
            add("axis", name, [record.run[index][1] for record in records])
        for name in records[0].outputs:
            add("output", name, [record.outputs[name] for record in records])
        for name in records[0].state:
            add("state", name, [record.state[name] for record in records])
    write_atomically(path, buffer.getbuffer())


def _read(file: Any, role: str, rows: Any = slice(None)) -> Arrays:
    arrays = {}
    for name, variable in file.items():
        if variable.attrs.get("role") == role:
            values = variable.asstr()[rows] if variable.dtype == object else variable[rows]
            arrays[name] = values.astype(bool) if "dtype" in variable.attrs else values
    return arrays


def read_outputs(path: Path) -> tuple[list[Run], Arrays, dict[str, Any]]:
    """A file's runs, their outputs and its attributes; states are read only when needed."""
    import h5py  # ten times quicker to open a file with than h5netcdf

    with path.open("rb") as raw, h5py.File(raw) as file:
        attrs = {name: np.asarray(value).item() for name, value in file.attrs.items()}
        check_version(attrs["format_version"], path)
        axes = {name: values.tolist() for name, values in _read(file, "axis").items()}
        runs = [
            run_at(**dict(zip(axes, row, strict=True))) for row in zip(*axes.values(), strict=True)
        ]
        return runs, _read(file, "output"), attrs


def read_state(path: Path, row: int) -> Arrays:
    import h5py

    with path.open("rb") as raw, h5py.File(raw) as file:
        return _read(file, "state", row)
