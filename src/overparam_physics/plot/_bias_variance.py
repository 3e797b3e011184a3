"""Bias and variance against capacity."""

from typing import TYPE_CHECKING

import numpy as np

from ..analysis._sweep import require
from ._axes import axes_or_new

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

_SOURCES = {
    "init": "initialisation",
    "data": "training sample",
    "noise": "label noise",
    "order": "batch order",
    "optimizer": "optimiser's noise",
}


def bias_variance(parts: "xr.Dataset", *, ax: "Axes | None" = None) -> "Axes":
    """The risk, its squared bias and its variance by source, with bands of one standard error.

    `parts` comes from `analysis.bias_variance`, with one value selected on every other axis.
    """
    require(parts, "risk", "n_parameters", hint="; pass the result of analysis.bias_variance")
    parts = parts.squeeze([dim for dim in parts["risk"].dims if parts.sizes[dim] == 1])
    if parts["risk"].ndim != 1 or parts["n_parameters"].ndim != 1:
        raise ValueError(
            f"parts must vary along the capacity alone, got {dict(parts['risk'].sizes)}; "
            "choose with .sel(...)"
        )
    ax, parts = axes_or_new(ax), parts.sortby("n_parameters")
    x, risk = parts["n_parameters"].values, parts["risk"].values

    def draw(of: "xr.Dataset", name: str, label: str, style: str) -> None:
        value, stderr = of[name].values, of[f"{name}_stderr"].values
        (line,) = ax.plot(x, value, style, label=label, markersize=3)
        ax.fill_between(x, value - stderr, value + stderr, color=line.get_color(), alpha=0.15, lw=0)

    draw(parts, "risk", "risk", "ko-")
    draw(parts, "bias_squared", "bias²", "o-")
    draw(parts, "variance", "variance", "o-")
    for source in parts["source"].values if parts.sizes["source"] > 1 else []:
        draw(parts.sel(source=source), "variance_from", f"from {_SOURCES[source]}", "o--")
    ax.set(xlabel="parameters", ylabel="squared test error", xscale="log", yscale="log")
    if (risk := risk[np.isfinite(risk) & (risk > 0)]).size:
        ax.set_ylim(risk.min() / 100, risk.max() * 2)  # a part that is zero has only rounding
    ax.legend(fontsize="small")
    return ax
