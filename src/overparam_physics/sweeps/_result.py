"""Outputs by run, as a labelled Dataset."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from ._job import Arrays, Layout, Run

if TYPE_CHECKING:
    import xarray as xr

RESERVED = ("run", "finished", "error")


def count_flags(layout: Layout, rows: Collection[Arrays]) -> dict[str, int]:
    """How many runs have each of the flags that the layout declares."""
    flags = [name for name, (_, dtype) in layout.variables.items() if dtype == "bool"]
    return {flag: sum(bool(row.get(flag)) for row in rows) for flag in flags}


def assemble(
    layout: Layout, outputs: dict[Run, Arrays], errors: dict[Run, Exception]
) -> "xr.Dataset":
    """Missing numbers are NaN and missing flags False; `finished` tells which are missing."""
    import xarray as xr

    runs, axes = layout.runs(), list(layout.axes)
    grid = tuple(map(len, layout.axes.values()))
    rows = [outputs.get(run, {}) for run in runs]
    kinds = {name: [(tuple(s), np.dtype(dtype))] for name, (s, dtype) in layout.variables.items()}
    for signature in dict.fromkeys((k, v.shape, v.dtype) for row in rows for k, v in row.items()):
        kinds.setdefault(signature[0], []).append(signature[1:])

    # Outputs whose shape depends on the settings are padded to the largest along each dimension.
    sizes: dict[str, int] = {}
    for name, seen in kinds.items():
        for shape, _ in seen:
            for dim, size in zip(layout.dims_of(name, len(shape)), shape, strict=True):
                sizes[dim] = max(sizes.get(dim, 0), size)

    variables = {}
    for name, seen in kinds.items():
        shapes, dtypes = zip(*seen, strict=True)
        shape = tuple(sizes[dim] for dim in layout.dims_of(name, max(map(len, shapes))))
        dtype = np.result_type(*dtypes)
        if dtype.kind in "iu" and (set(shapes) != {shape} or any(name not in row for row in rows)):
            dtype = np.dtype(float)
        values = np.full((len(runs), *shape), np.nan if dtype.kind in "fc" else 0, dtype)
        for index, row in enumerate(rows):
            if name in row:
                array = row[name].reshape(row[name].shape + (1,) * (len(shape) - row[name].ndim))
                values[(index, *map(slice, array.shape))] = array
        attrs = {"long_name": layout.descriptions[name]} if name in layout.descriptions else {}
        dims = [*axes, *layout.dims_of(name, len(shape))]
        variables[name] = dims, values.reshape(grid + shape), attrs

    variables["finished"] = axes, np.reshape([bool(row) for row in rows], grid)
    if errors:
        texts = [repr(errors[run]) if run in errors else "" for run in runs]
        variables["error"] = axes, np.array(texts, object).reshape(grid)
    coords = layout.axes | {name: tuple(coord) for name, coord in layout.coords.items()}
    counts = {f"n_{flag}": n for flag, n in count_flags(layout, rows).items()}
    return xr.Dataset(variables, coords, layout.attrs | counts).squeeze(layout.fixed)
