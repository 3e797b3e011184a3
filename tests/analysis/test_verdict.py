import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from overparam_physics.analysis import _statistics, verdict

GRID = np.round(np.geomspace(10, 1e5, 9)).astype(int)
X = np.linspace(0, 1, 9)
DOUBLE = np.log([4, 1.5, 1, 3, 9, 3, 1, 0.6, 0.5])


def sweep(logs, *, seeds=8, noise=0.1, dims=(), grid=GRID, train=None, n_train=100, **coords):
    """A sweep's result with these log test errors, and Student noise of two degrees of freedom."""
    logs = np.asarray(logs)[..., None]
    logs = logs + noise * np.random.default_rng(0).standard_t(2, (*logs.shape[:-1], seeds))
    test = np.exp(np.clip(logs, -80, 80))
    train = np.ones_like(test) * (1.0 if train is None else np.asarray(train)[:, None])
    errors = xr.DataArray([train, test], dims=("split", *dims, "width", "seed"))
    coords |= {"split": ["train", "test"], "n_parameters": ("width", grid), "n_train": n_train}
    variables = {"endpoint": errors, "best": errors.copy(), "baseline": xr.ones_like(errors)}
    return xr.Dataset(variables, coords)


def test_a_double_descent_is_found_where_it_is():
    train = [1, 0.5, 0.2, 0.05, 1e-3, 1e-6, 0, 0, 0]
    curve = verdict(sweep(DOUBLE, train=train)).sel()
    assert curve.counted_threshold == 100
    assert curve.threshold.n_parameters == (GRID[4], GRID[3], GRID[4])
    assert curve.first_minimum.n_parameters.value == GRID[2]
    assert curve.peak.n_parameters == (GRID[4], GRID[3], GRID[5])
    assert curve.peak.error.low < 9 < curve.peak.error.high
    assert curve.peak_height.low < 9 < curve.peak_height.high
    assert curve.second_descent.n_parameters.value >= GRID[7]
    assert curve.second_descent.n_parameters.high == np.inf
    assert "1,000 [316, 3,162] parameters" in repr(curve)


def test_false_peaks_stay_under_five_percent():
    shapes = [0 * X, -3 * X, 5.0 * (X > 0), 8 * (X - 0.5) ** 2]
    for seeds in (3, 5):
        result = sweep(np.repeat(shapes, 100, 0), seeds=seeds, noise=0.2, dims=["trial"])
        found = [curve.peak.status == "found" for curve in verdict(result).curves]
        assert np.reshape(found, (4, 100)).mean(1).max() <= 0.05


def test_real_peaks_are_found_under_the_same_noise():
    result = sweep([DOUBLE] * 50, seeds=5, noise=0.2, dims=["trial"])
    assert np.mean([curve.peak.status == "found" for curve in verdict(result).curves]) > 0.9


@pytest.mark.parametrize(
    ("logs", "settings", "status"),
    [
        (DOUBLE, {"seeds": 2}, "not enough seeds"),
        (DOUBLE, {"seeds": 3, "noise": 2.0}, "not resolved"),
        (-3 * X, {"noise": 0.01}, "absent"),
        (0 * X, {"noise": 0.0}, "absent"),
        (8 * (X - 0.5) ** 2, {"noise": 0.01}, "grid too short"),
        (DOUBLE[:2], {"grid": GRID[:2]}, "grid too short"),
    ],
)
def test_says_why_no_peak_was_found(logs, settings, status):
    peak = verdict(sweep(logs, **settings)).sel().peak
    assert (peak.status, peak.n_parameters) == (status, None)


def test_a_second_peak_and_the_reach_of_the_grid():
    triple = verdict(sweep(np.log([4, 1, 9, 3, 1, 2, 6, 1, 0.5]))).sel()
    assert triple.peak.n_parameters.value == GRID[2]
    assert triple.second_descent.n_parameters.value == GRID[4]
    assert triple.second_peak.n_parameters.value == GRID[6]
    for n_train, noise, status in [
        (100, 0.01, "absent"),
        (100, 0.3, "not resolved"),
        (1000, 0.01, "grid too short"),
    ]:
        curve = verdict(sweep(DOUBLE, noise=noise, n_train=n_train)).sel()
        assert (curve.second_peak.status, curve.reaches_second_peak) == (status, n_train == 100)


def test_more_data_hurts_only_where_the_peak_moved_to():
    larger = np.log([3, 1, 0.7, 1, 3, 9, 0.8, 0.5, 0.4])
    report = verdict(sweep([DOUBLE, larger], dims=["n_train"], n_train=[100, 500], seeds=12))
    assert report.sel(n_train=100).more_data_hurts is None
    (case,) = report.sel(n_train=500).more_data_hurts.cases
    assert (case.n_parameters, case.before, case.after) == (GRID[5], 100, 500)
    assert case.ratio.low < 3 < case.ratio.high
    assert "from 100 to 500 samples" in repr(report)
    helps = sweep([DOUBLE, DOUBLE - 1], dims=["n_train"], n_train=[100, 500])
    assert verdict(helps).sel(n_train=500).more_data_hurts.status == "absent"
    unfinished = helps.assign(endpoint=helps["endpoint"].where(helps["n_parameters"] < GRID[-1]))
    assert "absent; in the 8 of 9 cases" in repr(verdict(unfinished))


def test_epochwise_double_descent_needs_a_fall_a_rise_and_a_fall():
    steps = np.arange(201) * 250
    time = np.log1p(steps / 250)
    logs = np.tile(-0.5 * time[:, None], 9)
    logs[:, 3] += 0.25 * time**2  # plain overfitting
    result = sweep(DOUBLE)
    result["history"] = sweep(logs, dims=["step"], step=steps)["endpoint"]
    assert verdict(result).sel().epochwise.status in ("absent", "not resolved")
    logs[:, 6] += 3 * np.exp(-((time - 3.5) ** 2) / 0.5)
    result["history"] = sweep(logs, dims=["step"], step=steps)["endpoint"]
    (case,) = verdict(result).sel().epochwise.cases
    assert case.n_parameters == GRID[6]
    assert case.before < 4000 < case.after < 16_000


def test_diverged_runs_count_and_unfinished_ones_are_reported():
    result = sweep(-X)
    result["endpoint"][:, 4, :7] = np.inf
    result["endpoint"][:, 7, 1:] = np.nan
    result["diverged"] = np.isinf(result["endpoint"].sel(split="test", drop=True))
    curve = verdict(result).sel()
    assert curve.runs == "9 capacities × 8 seeds, 7 diverged, 7 not yet run"
    assert curve.peak.error.value == np.inf
    assert curve.peak.note == "runs diverged there"
    result["endpoint"][:] = np.nan
    assert verdict(result).sel().peak.status == "not enough seeds"


def test_errors_of_exactly_zero():
    result = sweep(DOUBLE, train=np.zeros(9))
    result["endpoint"][:, -2:] = 0
    curve = verdict(result).sel()
    assert curve.peak.n_parameters.value == GRID[4]
    assert curve.threshold.n_parameters == (GRID[0], 0, GRID[0])


def test_any_axis_of_the_model_can_be_the_capacity():
    result = sweep([DOUBLE, -X], dims=["depth"], depth=[2, 4]).rename(width="depth", depth="width")
    result = result.assign_coords(n_parameters=(("width", "depth"), [GRID, 2 * GRID]))
    report = verdict(result, along="depth")
    assert report.sel(width=2).peak.n_parameters.value == GRID[4]
    assert report.sel(width=4).peak.n_parameters is None


@given(st.permutations(range(9)), st.floats(1e-6, 1e6))
def test_the_order_of_widths_and_the_unit_of_error_change_nothing(order, unit):
    result = sweep(DOUBLE)
    changed = verdict(result.isel(width=list(order)) * unit).sel()
    curve = verdict(result).sel()
    assert changed.peak.n_parameters == curve.peak.n_parameters
    assert changed.peak_height == pytest.approx(curve.peak_height)


def test_a_difference_is_scipys_trimmed_welch_test():
    a, b = np.random.default_rng(0).standard_t(3, (2, 1, 11))
    summaries = [_statistics.summarise(table, paired=False) for table in (a, b)]
    gap, margin = _statistics.difference(*summaries, alpha=0.05)
    expected = stats.ttest_ind(a[0], b[0], equal_var=False, trim=0.2).confidence_interval()
    np.testing.assert_allclose(np.r_[gap - margin, gap + margin], expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: verdict(r["endpoint"]), "must be the Dataset"),
        (lambda r: verdict(r, "final"), "no 'final'"),
        (lambda r: verdict(r, along="seed"), "along must be an axis"),
        (lambda r: verdict(r, confidence=95), "confidence must be"),
        (lambda r: verdict(r, tolerance=0), "tolerance must be"),
        (lambda r: verdict(-r), "negative values"),
        (lambda r: verdict(r).sel(label_noise=1), "matches 0 curves"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(sweep(DOUBLE))
