"""The Fokker–Planck equation, as jumps between the cells of a grid."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _checks, _grid, _state
from ._elimination import Elimination, Jumps
from ._passage import level_at_start

MAX_BAND = 2**25


class GridEstimate(NamedTuple):
    """A number computed on a grid. `float(...)` gives its `value`."""

    value: float
    error: float
    """How far the value moves on a grid of half the resolution: about three times its error."""

    def __float__(self) -> float:
        return self.value

    def __repr__(self) -> str:
        return f"{self.value:.7g} ± {self.error:.1g}"


class FokkerPlanck:
    r"""$\partial_t u = \theta\,\nabla\cdot e^{-f/\theta}\nabla(u\,e^{f/\theta})$, equation 5.

    In one or two dimensions, within reflecting `bounds`, which are as in `gibbs`. Fluxes are
    Scharfetter and Gummel's: they keep mass and positivity, have Gibbs as the exact steady state,
    and are of second order. This runs on the host in float64, not under `jit`.

    Attributes:
        axes: the cell centres along each axis; by default 2048, or 128 × 128.
        gibbs: the steady density on them.
        cell_volume: a density's sum, times this, is its mass.
    """

    def __init__(
        self,
        potential: _state.Potential,
        bounds: _grid.Bounds,
        *,
        temperature: float,
        cells: int | Sequence[int] | None = None,
    ) -> None:
        rows = _grid.limits(bounds, max_dim=2)
        shape = _grid.cell_counts((2048, 128)[len(rows) - 1] if cells is None else cells, rows)
        if 1 in shape:
            raise ValueError(f"bounds must have low < high on each axis, got {bounds!r}")
        if math.prod(shape) * max(32, *shape[1:], 0) > MAX_BAND:
            raise ValueError(f"a grid of {shape} cells is too large; 2^20 or 320 × 320 would fit")
        self.potential = potential = _grid.of_point("potential", potential, len(rows))
        self.temperature = _checks.number("temperature", temperature, positive=True)
        self.bounds = np.asarray(_grid.close(potential, rows, _state.floats(temperature)), float)
        self.axes = _grid.centres(self.bounds, shape)
        self._spacing = np.ptp(self.bounds, axis=1) / shape
        self.cell_volume = float(self._spacing.prod())
        self._heights = self._evaluate("potential", potential) / self.temperature
        weights = np.exp(self._heights.min() - self._heights)
        self.gibbs = weights / (weights.sum() * self.cell_volume)

    def __repr__(self) -> str:
        return (
            f"FokkerPlanck(temperature {self.temperature:g}, {self.gibbs.shape} cells "
            f"in {self.bounds.round(3).tolist()})"
        )

    def _evaluate(self, name: str, function: Callable[..., Any]) -> np.ndarray:
        values = np.asarray(_grid.on_grid(function, self.axes), float)
        if not np.isfinite(values).all():
            raise ValueError(f"{name} must be finite throughout bounds {self.bounds.tolist()}")
        return values

    def _chain(self, level: np.ndarray | None = None) -> tuple[Jumps, np.ndarray]:
        """The jumps between cells, and the rate of absorption where `level` reaches zero."""
        from scipy.special import exprel

        heights = self._heights
        level = np.full(heights.shape, -1.0) if level is None else level
        jumps, leak = [], np.where(level < 0, 0.0, 1.0)
        for axis, spacing in enumerate(self._spacing):
            for sign in (1, -1):
                there = np.roll(level, -sign, axis)
                allowed = level < 0
                np.moveaxis(allowed, axis, 0)[-1 if sign > 0 else 0] = False  # the wall
                out = allowed & (there >= 0)
                # The boundary lies between two centres: a shorter jump keeps the second order.
                share = np.divide(level, level - there, out=np.ones_like(level), where=out)
                rise = share * (np.roll(heights, -sign, axis) - heights)
                rates = allowed * self.temperature / (share * spacing**2 * exprel(rise))
                leak += rates * out
                jumps.append((sign * math.prod(heights.shape[axis + 1 :]), (rates * ~out).ravel()))
        return jumps, leak.ravel()

    def _estimate(self, quantity: Callable[["FokkerPlanck"], float]) -> GridEstimate:
        cells = [max(4, count) for count in _grid.halved(self.gibbs.shape)]
        bounds = self.bounds.tolist()
        coarse = FokkerPlanck(self.potential, bounds, temperature=self.temperature, cells=cells)
        value = quantity(self)
        return GridEstimate(value, abs(value - quantity(coarse)))

    def evolve(self, density: Any, times: _state.Numbers, *, steps: int = 1000) -> np.ndarray:
        """The density at each of `times`, from `density` at time zero.

        `density` is an array over the grid, or a function of a point; it is normalised. The
        implicit Euler `steps` are shared evenly among the intervals; a density errs by about one
        over the number of steps that lead to it.
        """
        density = self._evaluate("density", density) if callable(density) else density
        now = np.asarray(density, float)
        if now.shape != self.gibbs.shape or (now < 0).any() or not 0 < now.sum() < np.inf:
            raise ValueError(
                f"density must be non-negative, with mass, on {self.gibbs.shape} cells"
            )
        intervals = np.diff(np.ravel(times).astype(float), prepend=0)
        if not (len(intervals) and np.isfinite(intervals).all() and (intervals >= 0).all()):
            raise ValueError(f"times must be finite, at least 0 and in order, got {times!r}")
        repeats = math.ceil(_checks.count("steps", steps) / len(intervals))
        jumps = self._chain()[0]

        @functools.lru_cache(maxsize=1)
        def factor(dt: float) -> Elimination:
            return Elimination(jumps, np.full(self.gibbs.size, 1 / dt))

        now, densities = now.ravel() / (now.sum() * self.cell_volume), []
        for interval in intervals:
            dt = float(f"{interval / repeats:.10g}")  # so that equal intervals share their factors
            for _ in range(repeats if dt else 0):
                now = factor(dt).solve(now / dt, transposed=True)
            densities.append(now)
        return np.reshape(densities, np.shape(times) + self.gibbs.shape)

    def spectral_gap(self) -> GridEstimate:
        """The slowest rate of relaxation to Gibbs; for two wells, the sum of the escape rates.

        Returns:
            Its `value`, and as `error` its change on a grid of half the resolution.
        """
        return self._estimate(FokkerPlanck._gap)

    def _gap(self) -> float:
        from scipy.sparse.linalg import LinearOperator, eigs

        weights = self.gibbs.ravel() * self.cell_volume
        jumps, leak = self._chain()
        # A leak makes the generator invertible, and carries nothing when the source has mean zero.
        leak[weights.argmax()] = self.temperature / self._spacing.min() ** 2
        factors = Elimination(jumps, leak)

        def inverse(source: np.ndarray) -> np.ndarray:
            solution = factors.solve(source - weights @ source)
            return solution - weights @ solution

        start = inverse(np.random.default_rng(0).normal(size=leak.size))
        scale = np.abs(start).max()  # ARPACK squares what it is given
        operator = LinearOperator((leak.size,) * 2, lambda v: inverse(v / scale), dtype=float)  # pyright: ignore[reportCallIssue]
        slowest: Any = eigs(operator, k=1, v0=start / scale, tol=1e-10, return_eigenvectors=False)  # pyright: ignore[reportArgumentType]
        return float(1 / (scale * slowest[0].real))

    def mean_passage_time(self, x0: _state.Numbers, boundary: Callable[..., Any]) -> GridEstimate:
        r"""The mean time from `x0` until `boundary(x) >= 0`.

        It solves $\theta\Delta\tau - \nabla f\cdot\nabla\tau = -1$, with $\tau = 0$ there.

        Returns:
            Its `value` and `error`, as in `spectral_gap`.
        """
        from scipy.interpolate import interpn

        x0, (low, high) = np.atleast_1d(_state.point("x0", x0)), self.bounds.T
        if x0.shape != low.shape or (x0 < low).any() or (x0 > high).any():
            raise ValueError(f"x0 must be a point within bounds {self.bounds.tolist()}, got {x0}")
        boundary = _grid.of_point("boundary", boundary, len(x0))
        level_at_start(boundary, x0)

        def time(grid: FokkerPlanck) -> float:
            level = grid._evaluate("boundary", boundary)
            if (level < 0).all():
                raise ValueError(f"boundary must lie well inside bounds {self.bounds.tolist()}")
            times = Elimination(*grid._chain(level)).solve(1.0 * (level < 0).ravel())
            nearest = np.clip(x0, *np.transpose([axis[[0, -1]] for axis in grid.axes]))
            return interpn(grid.axes, times.reshape(level.shape), nearest[None]).item()

        return self._estimate(time)
