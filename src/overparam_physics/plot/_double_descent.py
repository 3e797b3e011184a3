"""Error against parameter count: paper 1's figures."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _runs

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

    from ..analysis import Verdict

_SIZE_STYLES = ("-", "--", "-.", (0, (5, 1, 1, 1, 1, 1)))
_LANDMARKS = {"first_minimum": "v", "peak": "*", "second_descent": "s", "second_peak": "P"}


def double_descent(
    result: "xr.Dataset",
    error: str | Sequence[str] | None = None,
    *,
    train: bool = True,
    along: str = "width",
    verdict: "Verdict | None" = None,
    ax: Any = None,
) -> Any:
    """Median error against parameter count, with the seeds' quartiles, and lines at n and n².

    Each noise level, and each value of any other axis, has its own colour; training-set sizes are
    overlaid in different dashes. Returns the Axes, as `pyplot.subplots` gives them.

    Args:
        error: the variable to draw, or one for each panel. The default is `best` beside
            `endpoint`, or `endpoint` alone on a single `ax`.
        train: also draw the training error: in a second row, or dotted if `ax` has only one.
        along: the axis that changes the capacity.
        verdict: from `analysis.verdict`; what it found is marked on the panel of its error.
    """
    result = _runs.with_splits(result)
    if error is None:
        error = "endpoint" if ax is not None and np.ndim(ax) == 0 else ("best", "endpoint")
    errors = [error] if isinstance(error, str) else list(error)
    for name in errors:
        _runs.require(result, "error", name)
        if "split" not in result[name].dims or "step" in result[name].dims:
            raise ValueError(f"error={name!r} must have one value for each run and split")
    train = train and "train" in result["split"].values
    if along not in result["n_parameters"].dims:
        raise ValueError(f"along must be one of {result['n_parameters'].dims}, got {along!r}")
    if verdict is not None and verdict.error not in errors:
        raise ValueError(f"verdict is about {verdict.error!r}, but the plot shows {errors}")
    if ax is None:
        import matplotlib.pyplot as plt

        heights = [3.6, 1.8][: 1 + train]
        options: Any = {"sharex": True, "sharey": "row", "height_ratios": heights}
        options |= {"figsize": (5.2 * len(errors), 0.6 + sum(heights)), "layout": "constrained"}
        ax = plt.subplots(len(heights), len(errors), **options)[1]
    panels = np.array(ax, object)
    if panels.size not in (len(errors), 2 * len(errors)):
        raise ValueError(f"ax must hold one or two Axes for each of {errors}, got {panels.size}")
    for column, name in zip(panels.reshape(-1, len(errors)).T, errors, strict=True):
        top, bottom = column[0], column[-1]
        marks = verdict if verdict is not None and verdict.error == name else None
        _curves(top, result[name].sel(split="test"), along, marks)
        if train:
            view = top.get_ylim()
            _curves(bottom, result[name].sel(split="train"), along, None, overlaid=bottom is top)
            if bottom is top:  # a training error of 1e-15 would flatten the test curves
                top.set_ylim(max(top.get_ylim()[0], view[0] / 10), None)
        for panel in column:
            _thresholds(panel, result)
        bottom.set_xlabel("parameters")
        lines, labels = top.get_legend_handles_labels()
        entries = dict(zip(labels, lines, strict=True))
        top.legend(entries.values(), entries, fontsize="small", framealpha=0.7)
    _runs.note_flags(panels.flat[len(errors) - 1], result)
    return ax


def _curves(
    ax: "Axes",
    errors: "xr.DataArray",
    along: str,
    verdict: "Verdict | None",
    overlaid: bool = False,
) -> None:
    dims, split = _runs.other_dims(errors, along, "n_train"), errors["split"].item()
    sizes = ["n_train"] if "n_train" in errors.dims else []
    for index, where in enumerate(_runs.combinations(errors, dims)):
        for size, dashes in zip(_runs.combinations(errors, sizes), itertools.cycle(_SIZE_STYLES)):
            curve, color = errors.sel(where | size).sortby("n_parameters"), f"C{index}"
            label = _runs.setting_label(where | size) or split
            marked = {"ls": dashes, "marker": "o", "ms": 3, "label": label}
            style = {"ls": ":"} if overlaid else marked
            band = _runs.quartiles(curve, along)
            _runs.draw_band(ax, curve["n_parameters"].values, band, color=color, **style)
            if verdict is not None:
                _mark(ax, verdict, where | size, curve, color)
    if overlaid:
        ax.plot([], [], color="0.3", ls=":", label=split)
    else:
        ax.set(xscale="log", yscale="log", ylabel=_runs.error_label(str(errors.name), split))


def _thresholds(ax: "Axes", result: "xr.Dataset") -> None:
    """Lines at n and n²; the view widens for one that is within a decade of it."""
    left, right = low, high = ax.get_xlim()
    counts = np.ravel(result["n_train"]) * float(result.attrs.get("labels_per_sample", 1))
    for n, dashes in zip(counts, itertools.cycle(_SIZE_STYLES)):
        for count, text in (n, " n"), (n**2, " n²"):
            ax.axvline(count, color="0.6", lw=0.8, ls=dashes if len(counts) > 1 else "--")
            ax.annotate(
                text,
                (count, 0.9),
                xycoords=("data", "axes fraction"),
                annotation_clip=True,
                color="0.35",
            )
            if left / 10 < count < right * 10:
                low, high = min(low, count / 1.2), max(high, count * 1.7)
    ax.set_xlim(low, high)


def _mark(
    ax: "Axes", verdict: "Verdict", where: dict[str, Any], curve: "xr.DataArray", color: str
) -> None:
    chosen = {str(name): c.item() for name, c in curve.coords.items() if c.ndim == 0} | where
    for found in verdict.curves:
        if any(chosen.get(name) != value for name, value in found.where.items()):
            continue
        for name, marker in _LANDMARKS.items():
            landmark = getattr(found, name)
            if landmark.n_parameters and landmark.error:
                (x, *ends), y = landmark.n_parameters, landmark.error.value
                ax.plot(ends, [y, y], color=color, lw=3, alpha=0.4)
                style: Any = {"marker": marker, "ms": 9, "mec": "black", "ls": ""}
                ax.plot(x, y, color=color, **style)
                ax.plot([], [], color="white", label=name.replace("_", " "), **style)
