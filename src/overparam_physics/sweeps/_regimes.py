"""A map of how the chase ends."""

import json
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from .. import _checks, _state, dynamics
from .._execution import on_cpu
from .._grid import MAX_CELLS
from ..dynamics._ensemble import block_size
from ..landscapes import GaussianWells
from ..optimizers._predator_prey import Force, PredatorForce
from . import _wells
from ._store import Folder

if TYPE_CHECKING:
    import xarray as xr

REGIMES = "trapped", "orbiting", "escaped", "diverged"
_CONSTANTS = "plateau", "reach", "steepness", "strength", "screening"
_STARTS = "prey_x", "prey_y", "predator_x", "predator_y", "predator_angle"


class _Chases(eqx.Module):
    potential: _state.Potential
    prey: Array
    predator: Array
    force: Any
    speed: Array
    dt: Array
    balls: _wells.Balls
    steps: int

    def start(self, name: str, settings: dict[str, Array]) -> Array:
        point = jnp.asarray(getattr(self, name))
        for axis, letter in enumerate("xy"):
            point = point.at[axis].set(settings.get(f"{name}_{letter}", point[axis]))
        if (angle := settings.get(f"{name}_angle")) is not None:
            center = self.balls.centers[jnp.argmin(self.balls.radii), :2]
            direction = jnp.array([jnp.cos(jnp.radians(angle)), jnp.sin(jnp.radians(angle))])
            point = point.at[:2].set(center + jnp.linalg.norm(point[:2] - center) * direction)
        return point

    def one(self, key: PRNGKeyArray, settings: dict[str, Array]) -> dict[str, Array]:
        changes = {name: settings[name] for name in _CONSTANTS if name in settings}
        paths = dynamics.chase(
            self.potential,
            self.start("prey", settings),
            self.start("predator", settings),
            force=PredatorForce(**vars(self.force) | changes) if changes else self.force,
            speed=settings.get("speed", self.speed),
            dt=self.dt,
            steps=self.steps,
            key=key,
            every=2 * max(1, self.steps // 64) if self.steps > 1 else 1,
            record=lambda state: self.balls(state[0]),
        )
        visited = paths.trajectory[0, 3 * paths.trajectory.shape[1] // 4 :]
        well = jnp.where(jnp.all(visited == visited[0]), visited[0], -1)
        narrowest = self.balls.radii[well] == self.balls.radii.min()
        regime = jnp.select([paths.status[0] != 0, well < 0, narrowest], [3, 2, 0], 1)
        return {"regime": regime, "well": well}


class _Batches(eqx.Module):
    """A chase is too little work to schedule alone, so a run is a batch of the grid's cells."""

    chases: _Chases
    cells: dict[str, Float[np.ndarray, "batches size"]]

    def __call__(self, key: PRNGKeyArray, batch: int) -> dict[str, Array]:
        return _run(self.chases, key, {name: cells[batch] for name, cells in self.cells.items()})


@eqx.filter_jit
def _run(chases: _Chases, key: PRNGKeyArray, cells: dict[str, Array]) -> dict[str, Array]:
    return jax.vmap(chases.one, (None, 0))(key, cells)


def on_its_grid(batches: "xr.Dataset") -> "xr.Dataset":
    """The result of `regime_map`, from the batches of cells that its runs give."""
    runs, axes = batches.squeeze("seed"), json.loads(batches.attrs["grid"])
    result, shape = runs[[]].assign_coords(axes), tuple(map(len, axes.values()))
    for name in ("regime", "well"):
        result[name] = list(axes), runs[name].values.ravel()[: math.prod(shape)].reshape(shape)
    result["regime"].attrs["flag_meanings"] = " ".join(REGIMES)
    del result.attrs["grid"]
    return result


def regime_map(
    potential: _state.Potential,
    prey: _state.Numbers,
    predator: _state.Numbers,
    grid: Mapping[str, Any],
    *,
    force: Force,
    speed: float,
    dt: float,
    steps: int,
    centers: _state.Numbers | None = None,
    radii: _state.Numbers | None = None,
    seed: int = 0,
    store: Folder | None = None,
    executor: Any = None,
    progress: bool = True,
) -> "xr.Dataset":
    """How `dynamics.chase` ends, over a grid of its constants and starts.

    The `regime` is 0 (trapped) if the prey spends the last quarter of the run in the narrowest
    well, 1 (orbiting) if in a wider one, 2 (escaped) if in none, and 3 if the run diverged. `well`
    is that well's index, or −1. A slow predator needs many steps to decide. This loops on the host.

    Args:
        grid: values for any of `speed`, a `PredatorForce`'s five constants, `prey_x`, `prey_y`,
            `predator_x`, `predator_y` and `predator_angle` (in degrees, around the narrowest well).
        centers: of the wells; for `GaussianWells` their own.
        radii: of the wells; for `GaussianWells` three widths.
        store, executor, progress: as in `sweep`.
    """
    prey, predator = _state.point("prey", prey), _state.point("predator", predator)
    _state.require_alike("predator", predator, "prey", prey)
    balls = _wells.balls(potential, centers, radii, prey, widths=3)
    if prey.size < 2:
        raise ValueError("prey must have two or more coordinates: an orbit needs a plane")
    known = ("speed", *(_CONSTANTS if isinstance(force, PredatorForce) else ()), *_STARTS)
    if not isinstance(grid, Mapping) or not grid:
        raise ValueError(f"grid must give values for some of {list(known)}, got {grid!r}")
    axes = {_state.choice("an axis of grid", n, known): _checks.axis(n, v) for n, v in grid.items()}
    for name, values in axes.items():
        for value in values:
            _checks.number(name, math.fabs(value) if name in _STARTS else value)
    total = math.prod(map(len, axes.values()))
    if total > MAX_CELLS:
        raise ValueError(f"grid has {total} cells; the limit is 2^24")
    size = block_size(total, 2 * len(prey))
    if on_cpu() and isinstance(potential, GaussianWells):  # it has no slow sums over tiny axes
        size = math.ceil(total / (2 * math.ceil(total / 4096)))
    batches = math.ceil(total / size)
    cells = {
        name: _state.floats(np.resize(values, (batches, size)))
        for name, values in zip(axes, np.meshgrid(*axes.values(), indexing="ij"), strict=True)
    }
    chases = _Chases(
        potential,
        prey,
        predator,
        force,
        _state.scalar("speed", speed),
        _state.scalar("dt", dt, positive=True),
        balls,
        _checks.count("steps", steps),
    )
    runs = _wells.run(
        _Batches(chases, cells),
        {"batch": range(batches)},
        seed,
        attrs={"sweep": "regime_map", "grid": json.dumps(axes)},
        store=store,
        executor=executor,
        progress=progress,
    )
    return on_its_grid(runs)
