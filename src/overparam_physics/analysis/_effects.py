"""Effects looked for at every capacity: more data that hurts, and epoch-wise double descent."""

import numpy as np
from jaxtyping import Float, Int

from ._landmarks import Grid, unseen
from ._report import Case, Effect
from ._statistics import (
    MIN_SEEDS,
    Shape,
    Table,
    difference,
    exp_interval,
    log_errors,
    seeds_run,
    summarise,
)

_WINDOWS = 10


def _conclude(cases: list[Case], bounds: list[float], asked: int, what: str) -> Effect:
    if cases:
        return Effect("found", tuple(cases))
    if not bounds:
        return Effect("not enough seeds")
    status, note = unseen(max(bounds), what)
    if len(bounds) < asked:
        scope = f"in the {len(bounds)} of {asked} cases that have enough seeds"
        note = f"{note}, {scope}" if note else scope
    return Effect(status, note=note)


def more_data(
    grid: Grid, errors: Table, n_train: int, smaller: dict[int, Table], alpha: float
) -> Effect:
    """Where `errors` are surely above those of a `smaller` training set."""
    cases, bounds = [], []
    for fewer, others in smaller.items():
        ready = np.minimum(seeds_run(errors), seeds_run(others)) >= MIN_SEEDS
        if not ready.any():
            continue
        logs = log_errors(np.stack([errors[ready], others[ready]]))
        summaries = (summarise(table, paired=False) for table in logs)
        gaps, margins = difference(*summaries, alpha=alpha / (ready.sum() * len(smaller)))
        for size, ratio in zip(grid[ready], map(exp_interval, gaps, margins), strict=True):
            bounds.append(ratio.high)
            if ratio.low > 1:
                cases.append(Case(int(size), ratio, fewer, n_train))
    return _conclude(cases, bounds, len(grid) * len(smaller), "rise")


def epochwise(
    grid: Grid,
    steps: Int[np.ndarray, " step"],
    history: Float[np.ndarray, "point step seed"],
    alpha: float,
) -> Effect:
    """Where the test error surely falls, rises and falls again during training."""
    # Evaluations are many and correlated: average them in windows even in log steps.
    if len(steps) < 4:
        return Effect("grid too short", note="it takes four evaluations to fall, rise and fall")
    starts = np.unique(np.geomspace(1, len(steps), _WINDOWS + 1).astype(int)[:-1])
    starts = np.arange(len(steps)) if len(steps) <= _WINDOWS else np.r_[0, starts]
    sizes = np.diff(starts, append=len(steps))
    middles = steps[starts + sizes // 2]
    cases, bounds = [], []
    for size, errors in zip(grid, history, strict=True):
        logs = np.add.reduceat(log_errors(errors), starts) / sizes[:, None]
        if seeds_run(logs).min() < MIN_SEEDS:
            continue
        shape = Shape(logs, alpha / len(grid))
        bounds.append(shape.hidden())
        valley = min(shape.turns(valleys=True), default=len(logs))
        if (peak := next((p for p in shape.turns() if p > valley), None)) is not None:
            before, after = middles[[valley, peak]].tolist()
            cases.append(Case(int(size), shape.ratio(peak, valley), before, after))
    return _conclude(cases, bounds, len(grid), "peak")
