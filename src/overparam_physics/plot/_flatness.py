"""The loss around a minimum, and the spectrum of its Hessian."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..flatness._slices import Barrier, Slice
from ..flatness._spectrum import Density
from ._axes import axes_or_new, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _require(result: object, kind: type, axes: int, maker: str) -> None:
    array = getattr(result, "losses", getattr(result, "nodes", None))
    if not isinstance(result, kind) or np.ndim(array) != axes:  # pyright: ignore[reportArgumentType]
        raise TypeError(f"result must come from one call of flatness.{maker}, got {result!r}")


def _curve(ax: "Axes | None", x: Any, y: Any, label: str | None, **settings: str) -> "Axes":
    ax = axes_or_new(ax)
    ax.plot(x, y, label=None if label is None else literal(label))
    ax.set(**settings)
    if label is not None:
        ax.legend()
    return ax


def loss_line(result: Slice, *, label: str | None = None, ax: "Axes | None" = None) -> "Axes":
    """The loss along a line, from `flatness.loss_line`. Draw on one `ax` to compare minima."""
    _require(result, Slice, 1, "loss_line")
    labels = {"xlabel": "step along the direction", "ylabel": "loss"}
    return _curve(ax, result.steps, result.losses, label, **labels)


def barrier(result: Barrier, *, label: str | None = None, ax: "Axes | None" = None) -> "Axes":
    """The loss between two solutions, from `flatness.barrier`, with the height marked."""
    _require(result, Barrier, 1, "barrier")
    labels = {"xlabel": "from one solution to the other", "ylabel": "loss"}
    ax = _curve(ax, result.steps, result.losses, label, **labels)
    color, losses = ax.lines[-1].get_color(), np.asarray(result.losses)
    at, height = float(result.position), float(result.height)
    chord = np.interp(at, [0, 1], losses[[0, -1]])
    ax.plot([0, 1], losses[[0, -1]], ":", color=color)
    ax.plot([at, at], [chord, chord + height], "--", color=color)
    ax.annotate(f" {height:.3g}", (at, float(chord) + height / 2), color=color)
    return ax


def loss_plane(result: Slice, *, ax: "Axes | None" = None) -> "Axes":
    """Contours of the loss over a plane, from `flatness.loss_plane`."""
    from matplotlib.ticker import LogLocator

    _require(result, Slice, 2, "loss_plane")
    ax, losses = axes_or_new(ax), np.ma.masked_invalid(np.asarray(result.losses).T)
    levels, scale, ticks = 20, "linear", None
    if 0 < 30 * losses.min() < losses.max():
        levels, scale, ticks = np.geomspace(losses.min(), losses.max(), 21), "log", LogLocator()
    filled = ax.contourf(result.steps, result.steps, losses, levels=levels, norm=scale)
    ax.figure.colorbar(filled, ax=ax, label="loss", ticks=ticks).minorticks_off()
    ax.plot(0, 0, "w+")
    ax.set(xlabel="first direction", ylabel="second direction", aspect="equal")
    return ax


def spectral_density(
    result: Density,
    *,
    bandwidth: float | None = None,
    label: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """The density of eigenvalues with a band of one standard error, on a log scale.

    The smoothing `bandwidth` is by default a hundredth of the spectrum's range.
    """
    _require(result, Density, 2, "spectral_density")
    low, high = float(result.nodes.min()), float(result.nodes.max())
    if bandwidth is None:
        bandwidth = max(high - low, 0.01 * abs(high)) / 100 or 0.01
    x = np.linspace(low - 6 * bandwidth, high + 6 * bandwidth, 600)
    density = result(x, bandwidth)
    value, stderr = np.asarray(density.value), np.asarray(density.stderr)
    ax = _curve(ax, x, value, label, xlabel="eigenvalue of the Hessian", ylabel="density")
    color = ax.lines[-1].get_color()
    ax.fill_between(x, value - stderr, value + stderr, color=color, alpha=0.25, lw=0)
    # Down to a little under the bump of the largest eigenvalue, however small its share.
    floor = min(np.interp(high, x, value) / 30, *(ax.get_ylim()[:1] if len(ax.lines) > 1 else [1]))
    ax.set_yscale("log")
    ax.set_ylim(floor, 3 * max(np.max(drawn.get_ydata()) for drawn in ax.lines))
    return ax
