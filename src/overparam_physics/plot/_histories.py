"""Error over the steps of training."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..training import Trained
from . import _runs
from ._axes import axes_or_new, graded_styles, literal

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes


def _history(result: "xr.Dataset", metric: str | None) -> "xr.DataArray":
    name = "history" if metric is None else f"history_{metric}"
    _runs.require(result, "metric", name)
    return _runs.with_splits(result[name])


def learning_curves(
    result: "xr.Dataset | Trained[Any]", metric: str | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """The loss, or a metric, against the step: of one trained model, or of each width of a sweep.

    Test is solid, training dotted and validation dashed. A sweep shows the median and quartiles
    over seeds; choose a value of its other axes with `result.sel`.
    """
    if isinstance(result, Trained):
        _runs.require(result.history, "metric", metric or "loss")
        history = result.history[metric or "loss"]
    else:
        history = _runs.require_one_curve(_history(result, metric), "width", "split", "step")
    ax = axes_or_new(ax)
    history = history.isel(step=slice(1, None))  # step 0 has no place on a log axis
    curves, styles = (
        [history],
        graded_styles("width", np.sort(history.coords.get("width", 0), axis=None)),
    )
    if "width" in history.dims:
        curves = list(history.sortby("width").transpose("width", ...))
    dashes = {"test": "-", "train": ":", "validation": "--"}
    for curve, style in zip(curves, styles, strict=True):
        for split in history["split"].values:
            band, steps = _runs.quartiles(curve.sel(split=split), "step"), history["step"].values
            _runs.draw_band(ax, steps, band, color=style["color"], ls=dashes[split])
        if "width" in curve.coords:
            ax.plot([], [], **style)
    for split in history["split"].values:
        ax.plot([], [], color="0.3", ls=dashes[split], label=split)
    ax.set(xscale="log", yscale="log", xlabel="step", ylabel=literal(metric or "error"))
    ax.tick_params("x", which="minor", labelbottom=False)  # they overprint on a short axis
    floor = float(history.min("step").max("split").min()) / 100
    if ax.get_ylim()[0] < floor < np.inf:
        ax.set_ylim(floor, None)  # a training error of 1e-15 would flatten the test curves
    ax.legend(fontsize="small", framealpha=0.7, ncols=2)
    if not isinstance(result, Trained):
        _runs.note_flags(ax, result)
    return ax


def error_map(
    result: "xr.Dataset",
    metric: str | None = None,
    *,
    split: str = "test",
    ax: "Axes | None" = None,
) -> "Axes":
    """The median error over parameter count and step; choose other axes with `result.sel`."""
    history = _runs.require_one_curve(_history(result, metric).sel(split=split), "width", "step")
    history, ax = history.sortby("width").isel(step=slice(1, None)), axes_or_new(ax)
    median = _runs.quartiles(history, "step", "width")[1]
    label = literal(f"{split} {metric or 'error'}")
    _runs.heat_map(ax, history["n_parameters"].values, history["step"].values, median, label)
    ax.set(ylabel="step")
    _runs.note_flags(ax, result)
    return ax
