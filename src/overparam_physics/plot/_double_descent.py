"""Error against parameter count: paper 1's figures."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _runs
from ._axes import axes_or_new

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
    train: bool | None = None,
    along: str = "width",
    verdict: "Verdict | None" = None,
    ax: Any = None,
) -> Any:
    """Median error against parameter count, with the seeds' quartiles, and lines at n and n².

    Each noise level, and each value of any other axis, has its own colour; training-set sizes are
    overlaid in different dashes. Returns the Axes, or an array of them for several errors.

    Args:
        error: the variable to draw, or one for each panel. The default is `best` beside
            `endpoint`, or `endpoint` alone on a single `ax`.
        train: also draw the training error, dotted. By default, unless sizes are overlaid.
        along: the axis that changes the capacity.
        verdict: from `analysis.verdict`; what it found is marked on the panel of its error.
    """
    if error is None:
        error = "endpoint" if ax is not None and np.ndim(ax) == 0 else ("best", "endpoint")
    errors = [error] if isinstance(error, str) else list(error)
    for name in errors:
        _runs.require(result, "error", name)
    if along not in result["n_parameters"].dims:
        raise ValueError(f"along must be one of {result['n_parameters'].dims}, got {along!r}")
    if verdict is not None and verdict.error not in errors:
        raise ValueError(f"verdict is about {verdict.error!r}, but the plot shows {errors}")
    if ax is None and len(errors) > 1:
        import matplotlib.pyplot as plt

        size = 5.2 * len(errors), 4.2
        ax = plt.subplots(1, len(errors), figsize=size, layout="constrained", sharey=True)[1]
    panels = np.ravel(ax := axes_or_new(ax))
    if len(panels) != len(errors):
        raise ValueError(f"ax must hold one Axes for each of {errors}, got {len(panels)}")
    train = result["n_train"].size == 1 if train is None else train
    for panel, name in zip(panels, errors, strict=True):
        marks = verdict if verdict is not None and verdict.error == name else None
        _panel(panel, result, name, train, along, marks)
    _runs.note_flags(panels[-1], result)
    return ax


def _panel(
    ax: "Axes", result: "xr.Dataset", error: str, train: bool, along: str, verdict: "Verdict | None"
) -> None:
    dims = _runs.other_dims(result[error], along, "split", "n_train")
    sizes = ["n_train"] if "n_train" in result.dims else []
    for index, where in enumerate(_runs.combinations(result, dims)):
        for size, dashes in zip(_runs.combinations(result, sizes), itertools.cycle(_SIZE_STYLES)):
            curve, color = result[error].sel(where | size).sortby("n_parameters"), f"C{index}"
            x, label = curve["n_parameters"].values, _runs.setting_label(where | size) or "test"
            band = _runs.quartiles(curve.sel(split="test"), along)
            _runs.draw_band(ax, x, band, color=color, ls=dashes, marker="o", ms=3, label=label)
            if train:
                band = _runs.quartiles(curve.sel(split="train"), along)
                _runs.draw_band(ax, x, band, color=color, ls=":", lw=1.2)
            if verdict is not None:
                _mark(ax, verdict, where | size, curve, color)
    if train:
        ax.plot([], [], color="0.3", ls=":", label="training error")
    ax.set(xscale="log", yscale="log", xlabel="parameters", ylabel=_runs.error_label(error, "test"))
    _thresholds(ax, result)
    entries = {label: handle for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)}
    ax.legend(entries.values(), entries, fontsize="small", frameon=False)


def _thresholds(ax: "Axes", result: "xr.Dataset") -> None:
    """Lines at n and n²; the view widens for one that is within a decade of it."""
    left, right = low, high = ax.get_xlim()
    counts = np.ravel(result["n_train"]) * float(result.attrs.get("labels_per_sample", 1))
    for n, dashes in zip(counts, itertools.cycle(_SIZE_STYLES)):
        for count, text in (n, " n"), (n**2, " n²"):
            ax.axvline(count, color="0.6", lw=0.8, ls=dashes if len(counts) > 1 else "--")
            ax.annotate(text, (count, 0.95), xycoords=("data", "axes fraction"), color="0.35")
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
