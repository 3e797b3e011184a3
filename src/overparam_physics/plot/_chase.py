"""The predator–prey model: figures 4–6, its regimes, and the chase in motion."""

import cmath
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _checks, _grid, _state
from .._status import tally
from ..dynamics import Orbit, Paths, Populations
from ..optimizers._predator_prey import Force, PredatorForce
from ._axes import axes_or_new, literal
from ._landscapes import landscape, require_variables
from ._runs import cell_edges

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.animation import FuncAnimation
    from matplotlib.axes import Axes

_COLORS = {"prey": "#e69f00", "predator": "black"}  # distinct on blue, and to colour-blind eyes


def force(
    force: Force,
    *,
    speed: float | None = None,
    limit: float | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """The push against distance, up to `limit`, beside the predator's speed: figure 4."""
    shaped = isinstance(force, PredatorForce)
    reach, plateau = (float(force.reach), float(force.plateau)) if shaped else (0, 0)
    end = _checks.number("limit", (1.5 * reach or 1) if limit is None else limit, positive=True)
    distances = np.linspace(0, end, 600)[1:]
    sizes = np.asarray(_grid.on_grid(lambda d: force(d[0]), (distances,)))
    ax = axes_or_new(ax)
    ax.plot(distances, sizes, label="force $V(d)$")
    if shaped:
        ax.axhline(plateau, linestyle=":", color="0.4", label="plateau $A$")
        ax.axvline(reach, linestyle="-.", color="0.4", linewidth=1, label="reach $l$")
    if speed is not None:
        ax.axhline(speed, linestyle="--", color=_COLORS["predator"], label="predator's speed")
    top = 5 * max(np.median(sizes), plateau, speed or 0) or None  # the core diverges
    ax.set(xlabel="distance $d$", ylabel="speed", xlim=(0, end), ylim=(0, top))
    ax.legend()
    return ax


def orbit(result: Orbit, *, ax: "Axes | None" = None) -> "Axes":
    """The two circles of the limiting orbit, and the triangle that turns on them: figure 5."""
    if not isinstance(result, Orbit) or np.ndim(result.angle) or not result.exists:
        raise ValueError(f"result must be one orbit that exists, got {result!r}")
    ax, turn = axes_or_new(ax), np.linspace(0, 2 * np.pi, 200)
    prey = complex(result.prey_radius)
    predator = prey - cmath.rect(float(result.distance), float(result.angle))
    ax.plot([0, prey.real, predator.real, 0], [0, 0, predator.imag, 0], color="0.3", linewidth=1)
    for (name, color), at in zip(_COLORS.items(), (prey, predator), strict=True):
        ax.plot(abs(at) * np.cos(turn), abs(at) * np.sin(turn), "--", color=color)
        ax.plot(at.real, at.imag, "o", color=color, label=f"{name}, radius {abs(at):.3g}")
    ax.set_title(rf"distance {result.distance:.3g}, $\varphi$ = {np.degrees(result.angle):.1f}°")
    ax.set(xlabel="$x_1$ from the centre", ylabel="$x_2$ from the centre", aspect="equal")
    ax.set_ylim(-1.1 * abs(prey), 1.5 * abs(prey))  # room for the legend
    ax.legend(loc="upper center", fontsize="small")
    return ax


def _tracks(
    paths: Paths, potential: _state.Potential, bounds: Any, path: int, ax: "Axes | None"
) -> tuple["Axes", list[tuple[np.ndarray, Any]]]:
    kept = paths.trajectory if isinstance(paths, Paths) else None
    if not isinstance(kept, tuple) or any(np.shape(track)[2:] != (2,) for track in kept):
        raise ValueError(f"paths must be a chase in the plane, run with every=..., got {paths!r}")
    ax, drawn = landscape(potential, bounds, arrows=False, ax=ax), []
    for (name, color), tracks in zip(_COLORS.items(), kept, strict=True):
        track = np.asarray(tracks)[path]
        width = 2.5 if name == "prey" else 1  # or the predator's track would hide the prey's
        (line,) = ax.plot(*track.T, "-o", markevery=[-1], color=color, linewidth=width, label=name)
        drawn.append((track, line))
    ax.legend(loc="upper left")
    return ax, drawn


def chase(
    paths: Paths,
    potential: _state.Potential,
    bounds: "_grid.Bounds | None" = None,
    *,
    path: int = 0,
    ax: "Axes | None" = None,
) -> "Axes":
    """The tracks of prey and predator over the landscape: figure 6."""
    return _tracks(paths, potential, bounds, path, ax)[0]


def animate_chase(
    paths: Paths,
    potential: _state.Potential,
    bounds: "_grid.Bounds | None" = None,
    *,
    path: int = 0,
    frames: int = 60,
    ax: "Axes | None" = None,
) -> "FuncAnimation":
    """`chase` in motion. It plays in a notebook, and `.save("chase.gif")` writes it."""
    import matplotlib.pyplot as plt
    from matplotlib.animation import FuncAnimation

    class Playing(FuncAnimation):
        def _repr_html_(self) -> str:
            return self.to_jshtml()

        def save(self, filename: str | Path, writer: Any = None, *args: Any, **kwargs: Any) -> None:
            # Pillow comes with matplotlib; its default, ffmpeg, doesn't.
            writer = writer or ("pillow" if Path(filename).suffix == ".gif" else None)
            super().save(filename, writer, *args, **kwargs)

    frames, is_new = _checks.count("frames", frames, minimum=2), ax is None
    ax, drawn = _tracks(paths, potential, bounds, path, ax)
    times = np.asarray(paths.times)

    def draw(last: int) -> list[Any]:
        for track, line in drawn:
            line.set_data(*track[: last + 1].T)
        ax.set_title(f"time {times[last]:.4g}")
        return [line for _, line in drawn]

    figure: Any = ax.figure
    draw(0)
    figure.draw_without_rendering()
    figure.set_layout_engine("none")  # or every frame would be laid out again, and shift
    shown = np.unique(np.linspace(0, len(times) - 1, frames).astype(int))
    animation = Playing(figure, draw, frames=shown.tolist(), interval=80)
    if is_new and "inline" in plt.get_backend():
        plt.close(figure)  # a notebook would show a still as well
    return animation


def regimes(result: "xr.Dataset", *, ax: "Axes | None" = None) -> "Axes":
    """The regime of the chase over one or two axes, from `sweeps.regime_map`."""
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    require_variables(result, ["regime"], "sweeps.regime_map")
    regime = result["regime"].squeeze()
    if regime.ndim not in (1, 2):
        raise ValueError(f"result must have one or two axes, got {regime.dims}; use .sel")
    ax, regime = axes_or_new(ax), regime.sortby(list(regime.dims))
    colors, edges = ["#e69f00", "#0072b2", "0.85", "black"], [np.array([0, 1])] * 2
    for i, (letter, dim) in enumerate(zip("xy", regime.dims, strict=False)):
        values = regime[dim].values.astype(float)
        geometric = len(values) > 2 and values[0] > 0 and np.ptp(np.diff(np.log(values))) < 1e-4
        edges[i], scale = cell_edges(values, log=geometric), "log" if geometric else "linear"
        ax.set(**{f"{letter}label": literal(dim).replace("_", " "), f"{letter}scale": scale})
    cells = np.atleast_2d(regime.values.T)
    ax.pcolormesh(*edges, cells, cmap=ListedColormap(colors), vmin=-0.5, vmax=3.5)
    ax.yaxis.set_visible(regime.ndim == 2)
    names = result["regime"].attrs["flag_meanings"].split()
    patches = [Patch(color=colors[i], label=names[i]) for i in range(4) if (cells == i).any()]
    ax.legend(handles=patches, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False)
    return ax


def populations(result: Populations, *, ax: "Axes | None" = None) -> "Axes":
    """Both populations over time, for each run of `dynamics.branching`; a cross marks a stop."""
    if not isinstance(result, Populations) or result.counts.ndim != 3:
        raise ValueError(f"result must come from one call of dynamics.branching, got {result!r}")
    ax, counts, stops = axes_or_new(ax), np.asarray(result.counts), np.asarray(result.stopped_at)
    times, stopped = np.minimum(np.asarray(result.times), stops[:, None]), np.isfinite(stops)
    for kind, (name, color) in enumerate(
        zip(("discriminators", "generators"), _COLORS.values(), strict=True)
    ):
        lines = ax.plot(times.T, counts[..., kind].T, color=color, linewidth=1, alpha=0.7)
        lines[0].set_label(name)
    if stopped.any():
        label = f"stopped: {tally(np.asarray(result.status)[stopped])}"
        ax.plot(stops[stopped].repeat(2), counts[stopped, -1].ravel(), "C3x", label=label)
    ax.set(xlabel="time", ylabel="particles", ylim=(0, None))
    ax.legend()
    return ax
