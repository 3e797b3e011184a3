import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr

import overparam_physics as op

COUNTS = np.array([100, 1000, 10_000, 100_000])
CURVE = np.array([3.0, 1.0, 9.0, 0.5])
NAME = r"my $\nonsense$"


@pytest.fixture
def result():
    """A known curve, doubled for the second optimiser, with the widths out of order."""
    coords = {
        "width": [1, 2, 3, 4],
        "optimizer": ["adam", NAME],
        "seed": range(9),
        "split": ["train", "test"],
    }
    errors = np.einsum("w,o,s,p->wosp", CURVE, [1, 2], np.linspace(0.96, 1.04, 9), [0.1, 1])
    errors = xr.DataArray(errors, coords, list(coords))
    flags = xr.zeros_like(errors.isel(split=0, drop=True), bool)
    history = errors * xr.DataArray([3, 2, 1], {"step": [0, 10, 20]})
    variables = {
        "best": errors / 2,
        "endpoint": errors,
        "history": history,
        "baseline": errors * 0 + 1,
    }
    variables |= {
        "diverged": flags,
        "collapsed": flags.copy(),
        "finished": ~flags,
        "sharpness": errors[..., 0].drop_vars("split"),
    }
    return xr.Dataset(variables, {"n_parameters": ("width", COUNTS), "n_train": 200}).isel(
        width=[2, 0, 3, 1]
    )


def line(ax, label):
    return next(line for line in ax.lines if line.get_label() == label)


def test_double_descent_shows_medians_thresholds_and_the_oracle(result):
    (best, endpoint), (_, training) = op.plot.double_descent(result)
    np.testing.assert_allclose(line(training, "optimizer adam").get_ydata(), CURVE / 10)
    best.figure.canvas.draw()  # the user's dollar signs are not parsed
    np.testing.assert_allclose(line(endpoint, "optimizer adam").get_xydata(), np.c_[COUNTS, CURVE])
    assert "oracle" in best.get_ylabel() and "oracle" not in endpoint.get_ylabel()
    assert {200, 40_000} <= {
        line.get_xdata()[0] for line in best.lines if len(line.get_xdata()) == 2
    }


def test_diverged_runs_count_and_missing_ones_do_not(result):
    result = result.sel(optimizer="adam").sortby("width").copy(deep=True)
    result["endpoint"][0, :2], result["diverged"][0, :2] = np.inf, True
    result["endpoint"][1, :2], result["finished"][1, :2] = np.nan, False
    result["endpoint"][2, :5], result["diverged"][2, :5] = np.inf, True
    ax = plt.subplots()[1]
    assert op.plot.double_descent(result, ax=ax) is ax
    np.testing.assert_allclose(line(ax, "test").get_ydata(), [3 * 1.02, 1.01, np.nan, 0.5])
    assert [line.get_xdata()[0] for line in ax.lines if line.get_marker() == "^"] == [10_000] * 2
    assert ax.get_title("right") == "36 runs: 7 diverged, 2 not yet run"


def test_sizes_are_overlaid_and_a_verdict_is_marked(result):
    one = result.sel(optimizer="adam")
    ax = op.plot.double_descent(
        xr.concat([one, one.assign_coords(n_train=900)], "n_train"), "best", train=False
    )
    assert [line(ax, f"n = {n}").get_linestyle() for n in (200, 900)] == ["-", "--"]
    ax = op.plot.double_descent(one, "endpoint", train=False, verdict=op.analysis.verdict(result))
    stars = [
        line.get_xydata() for line in ax.lines if line.get_marker() == "*" and len(line.get_xdata())
    ]
    np.testing.assert_allclose(stars, [[[10_000, 9]]], rtol=0.01)


def test_histories(result):
    with pytest.raises(ValueError, match=r"result.sel\(optimizer="):
        op.plot.error_map(result)
    one = result.sel(optimizer="adam")
    np.testing.assert_allclose(
        op.plot.error_map(one).collections[0].get_array(), [2 * CURVE, CURVE]
    )
    np.testing.assert_allclose(
        op.plot.learning_curves(one).lines[1].get_xydata(), [[10, 6], [20, 3]]
    )


def test_one_split_alone(result):
    test = result.sel(optimizer="adam", split="test")
    np.testing.assert_allclose(op.plot.double_descent(test, "endpoint").lines[0].get_ydata(), CURVE)
    np.testing.assert_allclose(op.plot.learning_curves(test).lines[0].get_ydata(), [6, 3])


def test_phase_diagram_and_gap(result):
    ax = op.plot.phase_diagram(result, "optimizer")
    ax.figure.canvas.draw()
    np.testing.assert_allclose(ax.collections[0].get_array(), [CURVE, 2 * CURVE])
    x, y = line(op.plot.gap_against_flatness(result), "width 3").get_xydata().T
    np.testing.assert_allclose(y, 9 * x)


def test_the_legend_of_many_widths_names_ten_from_first_to_last(result):
    many = result.sel(optimizer="adam").isel(width=[0] * 30).assign_coords(width=range(30))
    ax = op.plot.gap_against_flatness(many)
    labels = [text.get_text() for text in ax.get_legend().texts]
    assert (len(ax.lines), len(labels), labels[0], labels[-1]) == (30, 10, "width 0", "width 29")
