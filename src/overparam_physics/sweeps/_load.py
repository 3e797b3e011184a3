"""Reading a store."""

import dataclasses
import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

from ._job import Layout
from ._regimes import on_its_grid
from ._result import assemble
from ._store import Folder, Store
from ._temperature import with_shares

if TYPE_CHECKING:
    import xarray as xr

# What the sweeps over landscapes make of their runs.
_FINISH = {
    "temperature_sweep": with_shares,
    "escape_sweep": lambda runs: runs.squeeze("seed"),
    "regime_map": on_its_grid,
}


def _merged(layouts: list[Layout]) -> Layout:
    """The grid that holds all these grids, in the order of the largest if that holds the rest."""
    largest = max(layouts, key=lambda layout: layout.size)
    axes = {}
    for name, own in largest.axes.items():
        values = {value for layout in layouts for value in layout.axes[name]}
        axes[name] = own if len(values) == len(own) else sorted(values)

    def along_axes(name: str, dims: list[str]) -> list[Any]:
        known = {}
        for layout in layouts:
            cells = itertools.product(*(layout.axes[dim] for dim in dims))
            known.update(zip(cells, np.ravel(layout.coords[name][1]), strict=True))
        values = [
            known.get(cell, np.nan) for cell in itertools.product(*(axes[dim] for dim in dims))
        ]
        return np.reshape(values, [len(axes[dim]) for dim in dims]).tolist()

    return dataclasses.replace(
        largest,
        axes=axes,
        fixed=[name for name in largest.fixed if len(axes[name]) == 1],
        dims={name: dims for layout in layouts for name, dims in layout.dims.items()},
        coords={
            name: [dims, along_axes(name, dims) if dims[0] in axes else values]
            for name, (dims, values) in largest.coords.items()
        },
    )


def open_store(folder: Folder, steps: int | None) -> tuple[Store, Layout]:
    store = Store(folder).read()
    layouts = [request.layout for request in store.requests.values()]
    if not layouts:
        raise FileNotFoundError(f"{store.folder} holds no sweep")
    if len({frozenset(layout.axes) for layout in layouts}) > 1:
        raise ValueError(f"{store.folder} holds files of different sweeps")
    lengths = sorted({layout.steps for layout in layouts})
    if steps is not None and steps not in lengths:
        raise ValueError(f"steps must be one of the store's {lengths}, got {steps!r}")
    return store, _merged([layout for layout in layouts if layout.steps == (steps or lengths[-1])])


def load(store: Folder, *, steps: int | None = None) -> "xr.Dataset":
    """The result in a store, also while its sweep runs or after it was killed.

    The grid is the union of all that were asked for. Where `finished` is False, numbers are NaN.
    If runs were continued, `steps` picks the length; the default is the longest.
    """
    import xarray as xr

    opened, layout = open_store(store, steps)
    made_on: dict[str, set[str]] = {}
    for environment in opened.environments or [r.environment for r in opened.requests.values()]:
        for name, value in environment.items():
            made_on.setdefault(name, set()).add(value)
    result = assemble(layout, opened.outputs[layout.steps], {})
    if (finish := _FINISH.get(str(layout.attrs.get("sweep")))) and result["finished"].any():
        by_seed = [finish(result.sel(seed=[seed])) for seed in layout.axes["seed"]]
        result = xr.concat(by_seed, "seed", data_vars="all") if by_seed[1:] else by_seed[0]
    return result.assign_attrs(
        {name: ", ".join(sorted(values)) for name, values in made_on.items()}
    )
