"""Landscapes, and what Langevin dynamics does on them: figures 1–3, and Arrhenius's plot."""

from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jaxtyping import Array, Float

from .. import _grid, _state
from .._execution import compiled
from ..landscapes import GaussianWells
from ._axes import axes_or_new, graded_styles

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes


def require_variables(result: "xr.Dataset", names: list[str], maker: str) -> None:
    if not all(name in getattr(result, "data_vars", ()) for name in names):
        raise ValueError(f"result must come from {maker}, with the variables {names}")


def _box(potential: _state.Potential, bounds: "_grid.Bounds | None") -> Float[np.ndarray, "dim 2"]:
    if bounds is None:
        if not isinstance(potential, GaussianWells):
            raise ValueError("give bounds, a pair (low, high) for each axis")
        centers = np.asarray(potential.centers)
        margins = 2.5 * np.asarray(potential.widths)[:, None]
        bounds = np.stack([(centers - margins).min(0), (centers + margins).max(0)], 1).tolist()
    rows = _grid.limits(bounds, max_dim=2)  # pyright: ignore[reportArgumentType]
    if not (np.isfinite(rows).all() and np.ptp(rows, axis=1).all()):
        raise ValueError(f"bounds must be finite, with low < high, got {bounds!r}")
    return rows


def landscape(
    potential: _state.Potential,
    bounds: "_grid.Bounds | None" = None,
    *,
    arrows: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """A potential in one or two dimensions, with the direction of descent: figure 1."""
    from matplotlib import colormaps

    rows = _box(potential, bounds)
    potential = _grid.of_point("potential", potential, len(rows))
    ax, axes = axes_or_new(ax), _grid.centres(rows, (256,) * len(rows))
    values = np.ma.masked_invalid(np.asarray(_grid.on_grid(potential, axes)))
    if len(rows) == 1:
        ax.plot(axes[0], values)
        ax.set(xlabel="$x$", ylabel="potential $f$")
        return ax
    # Levels at quantiles show a shallow well beside a deep one, and a floor between steep walls.
    heights = values.compressed()
    levels = np.quantile(heights, np.linspace(0, 1, 17) ** 2)
    levels = np.unique(np.append(levels, heights.max() + 1e-6 * (np.ptp(heights) or 1)))
    colors = colormaps["Blues_r"](np.linspace(0.15, 1, len(levels) - 1))
    filled = ax.contourf(*axes, values.T, levels=levels, colors=colors)
    ax.figure.colorbar(filled, ax=ax, label="potential $f$", format="%.2g")
    if arrows:
        points = np.stack(np.meshgrid(*_grid.centres(rows, (19, 19))), -1).reshape(-1, 2)
        slopes = np.asarray(_slopes(potential, _state.floats(points)), float)
        lengths = np.ma.masked_equal(np.hypot(*slopes.T), 0)
        ax.quiver(
            *points.T, *(-slopes.T / lengths), color="0.3", angles="xy", pivot="mid", scale=32
        )
    ax.set(xlabel="$x_1$", ylabel="$x_2$", aspect="equal", xlim=rows[0], ylim=rows[1])
    return ax


@compiled
def _slopes(potential: _state.Potential, points: Float[Array, "n 2"]) -> Float[Array, "n 2"]:
    return jax.vmap(jax.grad(potential))(points)


def _band(ax: "Axes", result: "xr.Dataset", name: str, style: str, **line: Any) -> None:
    x, low, high = result["temperature"], result[f"{name}_low"], result[f"{name}_high"]
    (drawn,) = ax.plot(x, result[name], style, markersize=4, **line)
    ax.fill_between(x, low, high, color=drawn.get_color(), alpha=0.2, linewidth=0)


def capture(result: "xr.Dataset", *, of_captured: bool = False, ax: "Axes | None" = None) -> "Axes":
    """Each well's share of the paths against temperature, with 95% intervals: figure 2.

    The paper's shares are `of_captured` paths. The uncaptured share is always of all paths.
    """
    require_variables(result, ["share", "uncaptured"], "sweeps.temperature_sweep")
    ax, result = axes_or_new(ax), result.sortby("temperature")
    name = "share_of_captured" if of_captured else "share"
    for well in result["well"].values:
        own = result.sel(well=well)
        label = f"well {well}, radius {float(own['radius']):g}"
        _band(ax, own, name, "o-", label=label)
    diverged = int(result["diverged"].sum())
    label = f"uncaptured ({diverged} diverged)" if diverged else "uncaptured"
    _band(ax, result, "uncaptured", "--", color="0.4", label=label)
    ax.set(xlabel="temperature", ylabel=f"share of {'captured ' * of_captured}paths")
    ax.legend()
    return ax


def occupancy(result: "xr.Dataset", *, ax: "Axes | None" = None) -> "Axes":
    """The share of paths inside any well against the iteration, by temperature: figure 3."""
    require_variables(result, ["inside"], "sweeps.temperature_sweep")
    ax, inside = axes_or_new(ax), result["inside"].sum("well", skipna=False).sortby("temperature")
    styles = graded_styles("temperature", inside["temperature"].values)
    for curve, style in zip(inside, styles, strict=True):
        ax.plot(curve["step"], curve, **style)
    ax.set(xlabel="iteration", ylabel="share of paths inside a well", ylim=(-0.02, 1.02))
    ax.legend(fontsize="small", ncols=2)
    return ax


def arrhenius(result: "xr.Dataset", *, ax: "Axes | None" = None) -> "Axes":
    """The mean escape time against inverse temperature, from theory, the PDE and simulation."""
    require_variables(result, ["eyring_kramers", "simulation"], "sweeps.escape_sweep")
    ax, result = axes_or_new(ax), result.sortby("temperature")
    cold = 1 / result["temperature"]
    ax.plot(cold, result["eyring_kramers"], "--", color="0.3", label="Eyring–Kramers")
    if result["fokker_planck"].notnull().any():
        ax.plot(cold, result["fokker_planck"], label="Fokker–Planck")
    missing = int(result["simulation"].isnull().sum())
    label = "simulation, ±2 standard errors" + f" ({missing} without an estimate)" * bool(missing)
    errors = 2 * result["simulation_error"]
    ax.errorbar(cold, result["simulation"], errors, fmt="o", color="C1", markersize=4, label=label)
    ax.set(xlabel=r"$1/\theta$", ylabel="mean passage time", yscale="log")
    ax.legend()
    return ax
