"""Temperature and flatness along the capacity axis."""

from typing import TYPE_CHECKING

import numpy as np

from . import _runs
from ._axes import axes_or_new, graded_styles, literal

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes


def phase_diagram(
    result: "xr.Dataset",
    setting: str = "temperature",
    error: str = "endpoint",
    *,
    split: str = "test",
    ax: "Axes | None" = None,
) -> "Axes":
    """The median error over parameter count and a swept setting, a row for each of its values."""
    _runs.require(result, "error", error)
    if setting not in result.dims:
        raise ValueError(f"setting must be one of the axes {list(result.dims)}, got {setting!r}")
    if setting in result["n_parameters"].dims:
        raise ValueError(f"setting={setting!r} changes the parameter count; use double_descent")
    values = _runs.require_one_curve(result[error].sel(split=split), "width", setting)
    values, ax = values.sortby(["width", setting]), axes_or_new(ax)
    rows, median = np.arange(values.sizes[setting]), _runs.quartiles(values, setting, "width")[1]
    _runs.heat_map(ax, values["n_parameters"].values, rows, median, _runs.error_label(error, split))
    ticks = [
        f"{v:g}" if isinstance(v, float) else literal(v) for v in values[setting].values.tolist()
    ]
    ax.set(yticks=rows, yticklabels=ticks, ylabel=literal(setting))
    _runs.note_flags(ax, result)
    return ax


def gap_against_flatness(
    result: "xr.Dataset", measurement: str = "sharpness", *, ax: "Axes | None" = None
) -> "Axes":
    """Each final model's test loss minus its training loss, against a measurement of it.

    Colour is the width, so that a trend within one width can be told from one across widths.
    """
    _runs.require(result, "measurement", measurement)
    if "width" not in result.dims:
        result = result.expand_dims("width")
    final = result["history"].isel(step=-1)
    gap = final.sel(split="test") - final.sel(split="train")
    if extra := set(result[measurement].dims) - set(gap.dims):
        raise ValueError(f"measurement must be one number a run, but {measurement!r} has {extra}")
    ax, widths = axes_or_new(ax), np.sort(result["width"].values)
    measured = result[measurement].broadcast_like(gap).transpose(*gap.dims)
    for width, style in zip(widths, graded_styles("width", widths), strict=True):
        x, y = (np.ravel(values.sel(width=width)) for values in (measured, gap))
        ax.plot(x, y, "o", ms=4, alpha=0.8, **style)
    scale = "linear" if (measured <= 0).any() else "log"
    ax.set(xscale=scale, xlabel=literal(measurement), ylabel="test error − training error")
    ax.legend(fontsize="small", frameon=False)
    _runs.note_flags(ax, result)
    return ax
