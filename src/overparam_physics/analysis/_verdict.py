"""Is there a double descent in a sweep, or is it noise?"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _checks
from . import _effects, _landmarks
from ._report import Curve, Effect, Landmark, Verdict
from ._statistics import MIN_SEEDS, seeds_run
from ._sweep import require

if TYPE_CHECKING:
    import xarray as xr


def verdict(
    result: "xr.Dataset",
    error: str = "endpoint",
    *,
    along: str = "width",
    confidence: float = 0.95,
    tolerance: float = 0.01,
) -> Verdict:
    r"""The landmarks of each curve of test error against capacity, where the seeds show them.

    $$\text{a peak at } j: \quad e_i < e_j > e_k \quad \text{for some } i < j < k$$

    Both inequalities must hold by intervals that cover all pairs of capacities at once, so
    a curve without a peak is given one in at most `1 - confidence` of sweeps. Each $e$ is a
    20% trimmed mean of the log error over seeds. Flagged runs count.

    Args:
        result: a capacity sweep, finished or not.
        error: `"endpoint"`, `"selected"` or `"best"`, or one of a metric, as `"endpoint_m"`.
        along: the axis that changes the capacity; each other axis gives separate curves.
        confidence: of every finding and interval, for one curve.
        tolerance: a model interpolates when its least training error is under this share
            of the best constant predictor's.
    """
    require(result, error, "best", "baseline", "n_parameters", "n_train", "split")
    if not 0.5 <= _checks.number("confidence", confidence) < 1:
        raise ValueError(f"confidence must be at least 0.5 and under 1, got {confidence!r}")
    tolerance = _checks.number("tolerance", tolerance, positive=True)
    if along not in (capacities := result["n_parameters"].dims):
        raise ValueError(f"along must be an axis of n_parameters {capacities}, got {along!r}")
    if "split" not in result[error].dims or "step" in result[error].dims:
        raise ValueError(f"error must be 'endpoint', 'selected' or 'best', got {error!r}")
    if (result[error] < 0).any():
        raise ValueError(f"result[{error!r}] has negative values; errors are compared by ratio")
    if "seed" not in result.dims:
        result = result.expand_dims("seed")

    test = result[error].sel(split="test")
    others = [str(dim) for dim in test.dims if dim not in (along, "seed")]
    shape = tuple(test.sizes[dim] for dim in others)

    def spread(variable: "xr.DataArray", *extra: str) -> np.ndarray:
        return variable.broadcast_like(test).transpose(*others, along, *extra, "seed").values

    errors = spread(test).astype(float)
    counts, sizes = spread(result["n_parameters"]), spread(result["n_train"])
    unfitted = spread((result["best"] / result["baseline"]).sel(split="train"))
    flags = {name: spread(result[name]) for name in ("diverged", "collapsed") if name in result}
    history, recorded = None, "history" + "".join(error.partition("_")[1:])
    if recorded in result and "step" in result.dims:
        history = result[recorded].sel(split="test")
        if "diverged" in result:
            history = history.where(history.notnull() | ~result["diverged"], np.inf)
        history = spread(history, "step")

    labels = [test[dim].values.tolist() for dim in others]
    alpha, curves = 1 - confidence, []
    for at in np.ndindex(shape):
        order = np.argsort(counts[at][:, 0], kind="stable")
        grid, table, n_train = counts[at][order, 0], errors[at][order], int(sizes[at][0, 0])
        more_data = epochwise = None
        if "n_train" in others:
            axis = others.index("n_train")
            rivals = errors[(*at[:axis], slice(None), *at[axis + 1 :])][:, order]
            smaller = {n: e for n, e in zip(labels[axis], rivals, strict=True) if n < n_train}
            if smaller:
                more_data = _effects.more_data(grid, table, n_train, smaller, alpha)
        if history is not None:
            epochwise = _effects.epochwise(grid, result["step"].values, history[at][order], alpha)
        where = {dim: values[i] for dim, values, i in zip(others, labels, at, strict=True)}
        runs = _describe(table, {name: flag[at] for name, flag in flags.items()})
        fit, n_labels = unfitted[at][order], n_train * int(result.attrs.get("labels_per_sample", 1))
        curves.append(
            _curve(where, runs, grid, table, fit, n_labels, tolerance, alpha, more_data, epochwise)
        )
    return Verdict(error, along, confidence, tuple(curves))


def _describe(errors: np.ndarray, flags: dict[str, np.ndarray]) -> str:
    counts = {name: int(np.sum(flag == 1)) for name, flag in flags.items()}
    counts["not yet run"] = int(np.isnan(errors).sum())
    runs = f"{errors.shape[0]} capacities × {errors.shape[1]} seeds"
    return ", ".join([runs, *(f"{n} {name}" for name, n in counts.items() if n)])


def _curve(
    where: dict[str, Any],
    runs: str,
    grid: np.ndarray,
    errors: np.ndarray,
    unfitted: np.ndarray,
    n_labels: int,
    tolerance: float,
    alpha: float,
    more_data: Effect | None,
    epochwise: Effect | None,
) -> Curve:
    ready = seeds_run(errors) >= MIN_SEEDS
    few = Landmark("not enough seeds", note=f"it takes {MIN_SEEDS} finished seeds a capacity")
    unknown = few if len(grid) >= 3 else Landmark("grid too short", note="it takes 3 capacities")
    grid, errors, unfitted = grid[ready], errors[ready], unfitted[ready]

    known = seeds_run(unfitted) >= MIN_SEEDS  # constant labels leave nothing to fit
    threshold = few
    if known.any():
        threshold = _landmarks.threshold(grid[known], unfitted[known], tolerance, alpha)
    squared = float(n_labels) ** 2
    near = (grid[:-1] >= squared / 3) & (grid[:-1] <= squared * 3)
    reaches = bool(near.any() and grid[-1] > squared)

    if len(grid) < 3:
        found = (unknown, unknown, None, unknown, unknown)
    else:
        found = _landmarks.descents(grid, errors, alpha)
        if not reaches and found[-1].status != "found":
            note = f"it needs a capacity near n² = {squared:,.0f} and one beyond"
            found = (*found[:-1], replace(found[-1], status="grid too short", note=note))
    return Curve(where, runs, n_labels, threshold, *found, reaches, more_data, epochwise)
