"""Errors over seeds: where they centre, and which differences are more than noise."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from ._report import Interval

MIN_SEEDS = 3
_RESAMPLES = 1000
_ROUNDING = 1e-3  # seeds that agree exactly still don't make a change of 0.1% real

Table = Float[np.ndarray, "point seed"]


def log_errors(errors: Float[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    """Logarithms, with a diverged run ten times the worst and a zero half the least error."""
    ordinary = errors[np.isfinite(errors) & (errors > 0)]
    least, worst = (ordinary.min(), ordinary.max()) if ordinary.size else (1.0, 1.0)
    return np.log(np.clip(errors, least / 2, worst * 10))


def seeds_run(table: Table) -> np.ndarray:
    return (~np.isnan(table)).sum(-1)


def _trim(table: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sorted seeds, which of them are the middle 60%, and which have run."""
    ordered = np.sort(table, axis=-1)  # NaN, a run still to come, sorts last
    n = seeds_run(table)[..., None]
    rank = np.arange(table.shape[-1])
    return ordered, (rank >= n // 5) & (rank < n - n // 5), rank < n


def trimmed_mean(table: Float[np.ndarray, "*shape seed"]) -> Float[np.ndarray, "*shape"]:
    ordered, kept, _ = _trim(table)
    with np.errstate(invalid="ignore"):
        return np.where(kept, ordered, 0).sum(-1) / kept.sum(-1)


def resample(table: Table) -> Float[np.ndarray, "resample point"]:
    """Centres of the curve with whole seeds redrawn, since a seed is shared by every point."""
    seeds = table.shape[1]
    drawn = np.random.default_rng(0).integers(seeds, size=(_RESAMPLES, seeds))
    centers = trimmed_mean(table[:, drawn]).T
    return np.where(np.isnan(centers), trimmed_mean(table), centers)


class Summary(NamedTuple):
    """Centres of log errors, with the variance of each and its degrees of freedom."""

    center: Float[np.ndarray, " point"]
    variance: Float[np.ndarray, " point"]
    freedom: Float[np.ndarray, " point"]

    def at(self, index: object) -> "Summary":
        return Summary(*(field[index] for field in self))  # pyright: ignore[reportCallIssue, reportArgumentType]

    def interval(self, point: int, alpha: float) -> Interval:
        center, variance, freedom = self.at(point)
        return exp_interval(center, _student(freedom, alpha) * np.sqrt(variance))


def summarise(logs: Table, *, paired: bool) -> Summary:
    """Yuen's trimmed mean and its variance at each point of a curve.

    `paired` first removes what a seed adds to all its points, which cancels in differences.
    """
    center, points = trimmed_mean(logs), len(logs)
    paired = paired and points >= 5  # fewer can't tell a seed's offset from its noise
    if paired:
        residuals = logs - np.nanmedian(logs, axis=1, keepdims=True)
        offsets = np.nan_to_num(trimmed_mean(residuals.T))
        logs = logs - (offsets - np.median(offsets))
        center = trimmed_mean(logs)
    ordered, kept, ran = _trim(logs)
    low = np.where(kept, ordered, np.inf).min(-1, keepdims=True)
    high = np.where(kept, ordered, -np.inf).max(-1, keepdims=True)
    n, h = ran.sum(-1), kept.sum(-1)
    variance = np.nanvar(np.clip(ordered, low, high), axis=-1) * n / (h * (h - 1))
    if paired:
        variance *= points / (points - 1)
    freedom = h - 1.0
    if points >= 3:
        # A few seeds often agree by luck. Flooring the variance by its neighbours' guards
        # against that; the freedom it earns is checked in benchmarks/verdict.py.
        around = np.lib.stride_tricks.sliding_window_view(np.pad(variance, 1, "reflect"), 3)
        variance = np.maximum(variance, np.median(around, axis=-1))
        freedom *= np.where(h < n, 1.5, 2)
    return Summary(center, np.maximum(variance, _ROUNDING**2), freedom)


def _student(freedom: np.ndarray, alpha: float) -> np.ndarray:
    from scipy.special import stdtrit

    return -stdtrit(freedom, alpha / 2)


def difference(a: Summary, b: Summary, alpha: float) -> tuple[np.ndarray, np.ndarray]:
    """a − b and the half-width of Welch's interval for it."""
    variance = a.variance + b.variance
    freedom = variance**2 / (a.variance**2 / a.freedom + b.variance**2 / b.freedom)
    return a.center - b.center, _student(freedom, alpha) * np.sqrt(variance)


def exp_interval(center: np.ndarray | float, margin: np.ndarray | float) -> Interval:
    with np.errstate(over="ignore"):  # overflow is an honest upper end
        return Interval(*map(float, np.exp(center + margin * np.array([0, -1, 1]))))


class Shape:
    """The rises and falls of a curve, from intervals that hold for all pairs of points at once."""

    def __init__(self, logs: Table, alpha: float) -> None:
        self.summary = summary = summarise(logs, paired=True)
        pairs = len(logs) * (len(logs) - 1) / 2
        self.gap, self.margin = difference(summary.at(np.s_[:, None]), summary, alpha / pairs)
        self.above: Bool[np.ndarray, "point point"] = self.gap > self.margin

    def ratio(self, a: int, b: int) -> Interval:
        return exp_interval(self.gap[a, b], self.margin[a, b])

    def _swing(self, start: int, *, up: bool) -> int | None:
        """The first point by which the curve has surely risen, or fallen, since `start`."""
        moved = self.above if up else self.above.T
        return next((b for b in range(start + 1, len(moved)) if moved[b, start:b].any()), None)

    def turns(self, *, valleys: bool = False) -> list[int]:
        """The points at which a sure rise turns into a sure fall, or the reverse."""
        height = -self.summary.center if valleys else self.summary.center
        turns, end = [], 0
        while (top := self._swing(end, up=not valleys)) is not None:
            if (end := self._swing(top, up=valleys)) is None:
                break
            turns.append(top + int(height[top:end].argmax()))
        return turns

    def hidden(self, start: int = 0, *, valleys: bool = False) -> float:
        """The factor by which a peak, or valley, after `start` could stand out unseen."""
        most = ((-self.gap if valleys else self.gap) + self.margin)[start:, start:]
        heights = [min(row[:j].max(), row[j + 1 :].max()) for j, row in enumerate(most[1:-1], 1)]
        return exp_interval(max(heights, default=0.0), 0.0).value
