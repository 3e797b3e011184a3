"""Reading the runs of a capacity sweep for a figure."""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float

from ._axes import literal

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes


def require(result: "xr.Dataset", argument: str, name: str) -> None:
    if name not in result.variables:
        raise ValueError(f"{argument}={name!r} is not in the result, which has {list(result)}")


def with_splits(result: Any) -> Any:
    """With the `split` axis back, if the user has selected one split."""
    if "split" in result.dims:
        return result
    if hasattr(result, "data_vars"):
        scored = [name for name in result if str(name).startswith(("best", "selected", "endpoint"))]
        return result.drop_vars("split").assign(result[scored].expand_dims("split").data_vars)
    return result.expand_dims("split")


def seed_dims(result: "xr.Dataset | xr.DataArray") -> list[str]:
    return [str(dim) for dim in result.dims if dim == "seed" or str(dim).endswith("_seed")]


def other_dims(values: "xr.DataArray", *used: str) -> list[str]:
    return [str(dim) for dim in values.dims if dim not in (*used, *seed_dims(values))]


def combinations(result: "xr.DataArray", dims: list[str]) -> Iterator[dict[str, Any]]:
    for values in itertools.product(*(result[dim].values.tolist() for dim in dims)):
        yield dict(zip(dims, values, strict=True))


def require_one_curve(values: "xr.DataArray", *used: str) -> "xr.DataArray":
    others = other_dims(values, *used)
    if several := [dim for dim in others if values.sizes[dim] > 1]:
        choice = ", ".join(f"{dim}={values[dim].values.tolist()[-1]!r}" for dim in several)
        raise ValueError(f"this plot shows one value of {several}; pass result.sel({choice})")
    return values.squeeze(others)


def quartiles(values: "xr.DataArray", *dims: str) -> Float[np.ndarray, "3 ..."]:
    """Over the seeds that have run. A diverged run counts, as +inf."""
    ordered = values.transpose(*dims, ...).values.astype(float)
    ordered = np.sort(ordered.reshape(*ordered.shape[: len(dims)], -1))  # NaN goes last
    ranks = np.multiply.outer([0.25, 0.5, 0.75], np.maximum((~np.isnan(ordered)).sum(-1) - 1, 0))
    below, above = (
        np.take_along_axis(ordered[None], rounded(ranks).astype(int)[..., None], -1)[..., 0]
        for rounded in (np.floor, np.ceil)
    )
    with np.errstate(invalid="ignore"):  # NumPy's own quantiles give NaN next to an infinity
        return np.where(np.isinf(above), above, below + (above - below) * (ranks % 1))


def draw_band(ax: "Axes", x: np.ndarray, band: np.ndarray, **style: Any) -> None:
    """The median and the quartiles; a triangle at the top stands for an infinite median."""
    low, median, high = np.where(np.isinf(band), np.nan, band)
    ax.plot(x, median, **style)
    ax.fill_between(x, low, high, color=style["color"], alpha=0.15, linewidth=0)
    if (lost := np.isinf(band[1])).any():
        top = np.full(lost.sum(), 0.98)
        ax.plot(x[lost], top, "^", color=style["color"], transform=ax.get_xaxis_transform())


def setting_label(where: dict[str, Any]) -> str:
    def one(name: str, value: Any) -> str:
        if name == "batch_size" and value == np.inf:
            return "full batch"
        name = {"label_noise": "noise", "n_train": "n =", "batch_size": "batch"}.get(name, name)
        return f"{name} {value:g}" if isinstance(value, float) else f"{name} {value}"

    return literal(", ".join(one(*item) for item in where.items()))


def error_label(error: str, split: str) -> str:
    kind, _, metric = error.partition("_")
    oracle = " (oracle's choice)" * (kind == "best" and "test" in split)
    return literal(" ".join(filter(None, [kind, split, metric or "error"])) + oracle)


def note_flags(ax: "Axes", result: "xr.Dataset") -> None:
    counts = {name: int((result[name] == 1).sum()) for name in ("diverged", "collapsed")}
    counts["not yet run"] = int((result["finished"] == 0).sum())
    if parts := [f"{count} {name}" for name, count in counts.items() if count]:
        text = f"{result['finished'].size} runs: {', '.join(parts)}"
        ax.set_title(text, loc="right", fontsize="small", color="0.35")


def cell_edges(centres: Float[np.ndarray, " n"], *, log: bool) -> Float[np.ndarray, " n+1"]:
    """Halfway between neighbours, on a linear or a log axis."""
    at = np.log(centres) if log else np.asarray(centres, float)
    padded = np.pad(at, 1, "reflect", reflect_type="odd") if len(at) > 1 else at + np.arange(-1, 2)
    edges = (padded[1:] + padded[:-1]) / 2
    return np.exp(edges) if log else edges


def heat_map(ax: "Axes", x: np.ndarray, y: np.ndarray, values: np.ndarray, label: str) -> None:
    """Cells around (x, y), with x on a log axis; diverged cells are red and missing ones blank."""
    import matplotlib

    x, values = x[np.isfinite(x)], values[:, np.isfinite(x)]  # a store's grid may have gaps
    finite = values[np.isfinite(values) & (values > 0)]
    low, high = (finite.min(), finite.max()) if finite.size else (0.1, 1)
    colors = matplotlib.colormaps["viridis"].with_extremes(over="red")
    mesh = ax.pcolormesh(
        cell_edges(x, log=True),
        cell_edges(y, log=False),
        np.clip(values, low, 2 * high),
        norm="log",
        vmin=low,
        vmax=high * 1.001,
        cmap=colors,
    )
    ax.figure.colorbar(
        mesh, ax=ax, label=label, extend="max" if np.isinf(values).any() else "neither"
    )
    ax.set(xscale="log", xlabel="parameters")
