"""Sweeps over temperature: which well captures the paths, and how fast they escape."""

import functools
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray, PyTree

from .. import _checks, _grid, _state, dynamics, kinetics
from ..kinetics._censoring import Passage
from ..kinetics._fokker_planck import GridEstimate
from ..landscapes._critical import position_of
from . import _wells
from ._general import sweep
from ._store import Folder

if TYPE_CHECKING:
    import xarray as xr


def _temperatures(values: Any, *, positive: bool) -> dict[str, list[float]]:
    listed = _checks.axis("temperatures", values)
    return {"temperature": [_checks.number("temperatures", t, positive=positive) for t in listed]}


class _Capture(eqx.Module):
    potential: _state.Potential
    x0: Array
    balls: _wells.Balls
    schedule: Any
    settings: dict[str, Any]
    every: int

    def __call__(self, key: PRNGKeyArray, temperature: Any) -> dict[str, Array]:
        if self.schedule is not None:
            temperature = self.schedule(temperature, self.settings["dt"])
        simulate = functools.partial(
            dynamics.langevin, self.potential, self.x0, temperature=temperature, key=key
        )
        # The same paths twice: stopped at their first well, and left free.
        stopped = simulate(until=self.balls.holds, **self.settings)
        free = simulate(every=self.every, record=self.balls, **self.settings)
        return _count(self.balls, stopped, free)


@jax.jit
def _count(balls: _wells.Balls, stopped: dynamics.Paths, free: dynamics.Paths) -> dict[str, Array]:
    def tally(labels: Array) -> Array:
        return jnp.sum(labels[..., None] == jnp.arange(len(balls.radii)), axis=0)

    return {
        "captured": tally(jax.vmap(balls)(stopped.final)),
        "inside": tally(free.trajectory),
        "diverged": free.diverged.sum(),
    }


def _wilson(hits: Any, trials: Any) -> tuple[Any, Any, Any]:
    """A share and its 95% interval, which stays sound at shares of 0 and 1."""
    z = 1.959964
    trials = trials.where(trials > 0)
    middle = (hits + z**2 / 2) / (trials + z**2)
    half = z * np.sqrt(hits * (trials - hits) / trials + z**2 / 4) / (trials + z**2)
    return hits / trials, (middle - half).clip(0, 1), (middle + half).clip(0, 1)


def with_shares(counts: "xr.Dataset") -> "xr.Dataset":
    """The result of `temperature_sweep`, from the counts that its runs give."""
    result = counts.squeeze("seed")
    caught = result["captured"].sum("well", skipna=False)
    paths = caught * 0 + result.attrs["n_paths"]
    for name, (hits, trials) in {
        "share": (result["captured"], paths),
        "share_of_captured": (result["captured"], caught),
        "uncaptured": (paths - caught, paths),
        "inside": (result["inside"], paths),
    }.items():
        result[name], result[f"{name}_low"], result[f"{name}_high"] = _wilson(hits, trials)
    return result.assign_coords(radius=("well", result.attrs["radii"]))


def temperature_sweep(
    potential: _state.Potential,
    x0: _state.Numbers,
    *,
    temperatures: Iterable[float],
    dt: float,
    steps: int,
    n_paths: int = 2000,
    schedule: Callable[[float, float], optax.Schedule] | None = None,
    centers: _state.Numbers | None = None,
    radii: _state.Numbers | None = None,
    every: int | None = None,
    seed: int = 0,
    store: Folder | None = None,
    executor: Any = None,
    progress: bool = True,
) -> "xr.Dataset":
    """The share of Langevin paths from `x0` that each well captures: figures 2 and 3.

    A well is a ball, and captures the paths that enter it before any other. Every temperature
    sees the same noise. This loops on the host.

    Args:
        schedule: `schedule(temperature, dt)` gives the cooling, such as `dynamics.annealing`.
        centers: of the balls; for `GaussianWells` their own.
        radii: of the balls; for `GaussianWells` their widths.
        every: steps between the records of `inside`; by default about a hundred are kept.
        store, executor, progress: as in `sweep`.

    Returns:
        Over `temperature`: each `well`'s `share` of all paths and its `share_of_captured`; the
        share `uncaptured`; and the share `inside` each well at each `step`, for paths left free.
        Each has a 95% Wilson interval, as `share_low` and `share_high`. `diverged` is a count.
    """
    x0, steps = _state.point("x0", x0), _checks.count("steps", steps)
    balls = _wells.balls(potential, centers, radii, x0, widths=1)
    every = max(1, steps // 100) if every is None else _checks.count("every", every)
    settings = {"dt": _checks.number("dt", dt, positive=True), "steps": steps, "n_paths": n_paths}
    counts = _wells.run(
        _Capture(potential, x0, balls, schedule, settings, every),
        _temperatures(temperatures, positive=False),
        seed,
        attrs=settings | {"sweep": "temperature_sweep", "radii": np.asarray(balls.radii).tolist()},
        dims={"captured": "well", "inside": ("step", "well")},
        coords={"well": np.arange(len(balls.radii)), "step": np.arange(0, steps + 1, every)},
        store=store,
        executor=executor,
        progress=progress,
    )
    return with_shares(counts)


class _Escape(eqx.Module):
    potential: _state.Potential
    minimum: PyTree
    saddle: PyTree
    boundary: Callable[[Any], Array]
    bounds: Any
    settings: dict[str, Any]

    def theory(self, temperature: float) -> float:
        rate = kinetics.eyring_kramers(
            self.potential, self.minimum, self.saddle, temperature=temperature, log=True
        )
        return np.exp(-float(rate))

    def simulate(self, key: PRNGKeyArray, temperature: float, **changes: Any) -> Passage:
        problem = self.potential, self.minimum, self.boundary
        settings = self.settings | changes
        return kinetics.first_passage(*problem, temperature=temperature, key=key, **settings)

    def solve(self, temperature: float) -> GridEstimate:
        if self.bounds is None:
            return GridEstimate(np.nan, np.nan)
        equation = kinetics.FokkerPlanck(self.potential, self.bounds, temperature=temperature)
        return equation.mean_passage_time(self.minimum, self.boundary)

    def __call__(self, key: PRNGKeyArray, temperature: float) -> dict[str, Any]:
        passage, solved = self.simulate(key, temperature), self.solve(temperature)
        return {
            "eyring_kramers": self.theory(temperature),
            "fokker_planck": solved.value,
            "fokker_planck_error": solved.error,
            "simulation": passage.mean,
            "simulation_error": passage.stderr,
            "censored": passage.censored,
            "status": passage.status,
        }


def escape_sweep(
    potential: _state.Potential,
    minimum: PyTree,
    saddle: PyTree,
    boundary: Callable[[Any], Array],
    *,
    temperatures: Iterable[float],
    bounds: _grid.Bounds | None,
    dt: float,
    max_time: float,
    n_paths: int = 2000,
    seed: int = 0,
    store: Folder | None = None,
    executor: Any = None,
    progress: bool = True,
) -> "xr.Dataset":
    """The mean time from `minimum` to `boundary(x) >= 0`, three ways, over `temperature`.

    The result has `eyring_kramers`, `fokker_planck` and `simulation`, an `_error` for the last
    two, and the simulation's `censored` share and `status`. The boundary should lie well past the
    `saddle`: paths that only reach it fall back half the time. This loops on the host.

    Args:
        bounds: of the Fokker–Planck grid. None skips it, as more than two dimensions must.
        dt, max_time, n_paths: as in `kinetics.first_passage`.
        store, executor, progress: as in `sweep`.
    """
    grid = _temperatures(temperatures, positive=True)
    minimum = position_of("minimum", potential, minimum)
    saddle = position_of("saddle", potential, saddle)
    settings = {"dt": dt, "max_time": max_time, "n_paths": n_paths}
    escape = _Escape(potential, minimum, saddle, boundary, bounds, settings)
    _checks.number("max_time", max_time, positive=True)
    with _wells.rehearsal():
        hottest = max(grid["temperature"])
        escape.simulate(jax.random.key(0), hottest, max_time=dt)
        escape.theory(hottest)
        escape.solve(hottest)
    attrs = settings | {"sweep": "escape_sweep"}
    return sweep(
        escape, grid, seeds=[seed], attrs=attrs, store=store, executor=executor, progress=progress
    ).squeeze("seed")
