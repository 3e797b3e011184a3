"""The threshold, minima and peaks of one curve."""

import numpy as np
from jaxtyping import Float, Int

from ._report import Finding, Interval, Landmark
from ._statistics import Shape, Table, log_errors, resample, summarise, trimmed_mean

Grid = Int[np.ndarray, " point"]

NEGLIGIBLE = 1.25


def unseen(bound: float, what: str) -> tuple[Finding, str]:
    """Not finding something shows that it is absent only if the noise couldn't hide it."""
    if bound <= 1:
        return "absent", ""
    if bound <= NEGLIGIBLE:
        return "absent", f"any {what} is under ×{bound:.3g}"
    return "not resolved", f"noise could hide a {what} of ×{bound:.3g}"


def _missing(bound: float, what: str) -> Landmark:
    status, note = unseen(bound, what)
    return Landmark(status, note=note)


def _span(resampled: np.ndarray, point: int, alpha: float) -> tuple[int, int]:
    low, high = np.quantile(resampled, [alpha / 2, 1 - alpha / 2], method="nearest")
    return min(int(low), point), max(int(high), point)


def threshold(grid: Grid, unfitted: Table, tolerance: float, alpha: float) -> Landmark:
    """The first capacity whose training error is under `tolerance` of the baseline's."""
    logs = log_errors(unfitted / tolerance)

    def first_fit(centers: Float[np.ndarray, "... point"]) -> np.ndarray:
        fits = centers <= 0
        return np.where(fits.any(-1), fits.argmax(-1), len(grid))

    logs = np.where(unfitted == 0, np.minimum(logs, 0), logs)  # zero fits, whatever the rest do
    point = int(first_fit(trimmed_mean(logs)))
    if point == len(grid):
        least = np.exp(trimmed_mean(logs).min()) * tolerance
        note = f"the training error stays above {least:.2g} of a constant's; a fit is {tolerance:g}"
        return Landmark("grid too short", note=note)
    low, high = _span(first_fit(resample(logs)), point, alpha)
    edges = [0, *grid, np.inf]  # the crossing lies before the first point that fits
    return Landmark("found", Interval(*(float(edges[i]) for i in (point + 1, low, high + 1))))


def descents(
    grid: Grid, errors: Table, alpha: float
) -> tuple[Landmark, Landmark, Interval | None, Landmark, Landmark]:
    """The first minimum, peak, peak's height, second descent and second peak."""
    logs = log_errors(errors)
    shape, plain = Shape(logs, alpha), summarise(logs, paired=False)
    center, last = shape.summary.center, len(grid) - 1

    def lowest(start: int, stop: int) -> int:
        return start + int(center[start:stop].argmin())

    def locate(point: int, start: int, stop: int, sign: int, note: str = "") -> Landmark:
        extremes = start + (sign * resample(logs)[:, start:stop]).argmax(-1)
        low, high = _span(extremes, point, alpha)
        # The true extreme can lie anywhere short of the neighbouring points of the grid.
        edges = [0, *grid, np.inf]
        place = Interval(*(float(edges[i]) for i in (point + 1, low, high + 2)))
        error = plain.interval(point, alpha)
        if np.isinf(trimmed_mean(errors[point])):
            error, note = Interval(np.inf, error.low, np.inf), "runs diverged there"
        return Landmark("found", place, error, note)

    peaks, valleys = shape.turns(), shape.turns(valleys=True)
    stop = peaks[0] if peaks else last + 1
    minimum = lowest(0, stop)
    if valleys and valleys[0] < stop:
        first_minimum = locate(minimum, 0, stop, -1)
    elif peaks:
        first_minimum = Landmark("not resolved", note="no sure descent before the peak")
    else:
        first_minimum = _missing(shape.hidden(valleys=True), "dip")

    if not peaks:
        peak = _missing(shape.hidden(), "peak")
        if shape.above[last, minimum]:
            rise = shape.ratio(last, minimum)
            status = "grid too short" if peak.status == "absent" else peak.status
            peak = Landmark(status, note=f"the error rises ×{rise} and isn't seen to fall again")
        return first_minimum, peak, None, Landmark(peak.status), Landmark(peak.status)

    stop = peaks[1] if len(peaks) > 1 else last + 1
    descent = lowest(peaks[0] + 1, stop)
    height = shape.ratio(peaks[0], minimum)
    peak = locate(peaks[0], minimum + 1, descent, 1, f"×{height} the least before it")
    note = f"×{shape.ratio(descent, minimum)} the least before the peak"
    second_descent = locate(descent, peaks[0] + 1, stop, -1, note)
    if len(peaks) > 1:
        after = lowest(peaks[1] + 1, peaks[2] if len(peaks) > 2 else last + 1)
        note = f"×{shape.ratio(peaks[1], descent)} the least between the peaks"
        second_peak = locate(peaks[1], descent + 1, after, 1, note)
    elif last - peaks[0] < 3:
        second_peak = Landmark("grid too short", note="under three capacities follow the peak")
    else:
        second_peak = _missing(shape.hidden(peaks[0] + 1), "peak")
    return first_minimum, peak, height, second_descent, second_peak
