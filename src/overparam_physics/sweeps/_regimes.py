"""A map of how the chase ends."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, PRNGKeyArray

from .. import _checks, _state, dynamics
from ..optimizers import PredatorForce
from . import _wells

if TYPE_CHECKING:
    import xarray as xr

REGIMES = "trapped", "orbiting", "escaped", "diverged"
_CONSTANTS = "plateau", "reach", "steepness", "strength", "screening"
_STARTS = "prey_x", "prey_y", "predator_x", "predator_y", "predator_angle"


class _Row(eqx.Module):
    """The chases along the grid's last axis, which run as one vectorised loop."""

    potential: _state.Potential
    prey: Array
    predator: Array
    force: Any
    speed: Array
    dt: Array
    balls: _wells.Balls
    last: dict[str, Array]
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

    def __call__(self, key: PRNGKeyArray, **settings: float) -> dict[str, Array]:
        return _run(self, key, {name: _state.floats(value) for name, value in settings.items()})


@eqx.filter_jit
def _run(row: _Row, key: PRNGKeyArray, settings: dict[str, Array]) -> dict[str, Array]:
    return jax.vmap(lambda last: row.one(key, settings | last))(row.last)


def regime_map(
    potential: _state.Potential,
    prey: ArrayLike,
    predator: ArrayLike,
    grid: Mapping[str, Any],
    *,
    force: Any,
    speed: float,
    dt: float,
    steps: int,
    centers: ArrayLike | None = None,
    radii: ArrayLike | None = None,
    seed: int = 0,
    **engine: Any,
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
        **engine: `store`, `executor` and `progress`, as in `sweep`.
    """
    prey, predator = _state.point("prey", prey), _state.point("predator", predator)
    _state.require_alike("predator", predator, "prey", prey)
    balls = _wells.balls(potential, centers, radii, prey, widths=3)
    if len(prey) < 2:
        raise ValueError("prey must have two or more coordinates: an orbit needs a plane")
    known = ("speed", *(_CONSTANTS if isinstance(force, PredatorForce) else ()), *_STARTS)
    if not isinstance(grid, Mapping) or not grid:
        raise ValueError(f"grid must give values for some of {list(known)}, got {grid!r}")
    axes = {_state.choice("an axis of grid", n, known): _checks.axis(n, v) for n, v in grid.items()}
    for name, values in axes.items():
        for value in values:
            _checks.number(name, math.fabs(value) if name in _STARTS else value)
    *others, last = axes
    row = _Row(
        potential,
        prey,
        predator,
        force,
        _state.scalar("speed", speed),
        _state.scalar("dt", dt, positive=True),
        balls,
        {last: _state.floats(axes[last])},
        _checks.count("steps", steps),
    )
    result = _wells.run(
        row,
        {name: axes[name] for name in others},
        seed,
        dims={"regime": last, "well": last},
        coords={last: np.asarray(axes[last])},
        **engine,
    )
    result["regime"].attrs["flag_meanings"] = " ".join(REGIMES)
    return result
