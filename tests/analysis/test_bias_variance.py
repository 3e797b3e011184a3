import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from overparam_physics import analysis, plot

STREAMS = ("init_seed", "data_seed", "noise_seed")


def sweep(predictions, dims, targets=0.0):
    predictions = xr.DataArray(predictions, dims=(*dims, "sample"))
    return xr.Dataset({"predictions": predictions, "targets": xr.zeros_like(predictions) + targets})


def crossed(trials, sizes):
    """A bias of 0.5, and variances of 1 from init, 4 from data and 9 from data × noise."""
    rng, (i, d, n) = np.random.default_rng(0), sizes
    init, data = rng.normal(size=(trials, i, 1, 1, 1)), rng.normal(size=(trials, 1, d, 1, 1))
    noise = rng.normal(size=(trials, 1, 1, n, 1))
    return sweep(
        0.5 + init + 2 * data + 3 * rng.normal(size=data.shape) * noise, ["trial", *STREAMS]
    )


def test_every_part_is_unbiased_at_two_replicas():
    parts = analysis.bias_variance(crossed(1500, (2, 2, 2)))
    mean, stderr = parts.mean("trial"), parts.std("trial") / np.sqrt(1500)
    assert parts["term"][5] == "data × noise"
    for name, expected in {
        "bias_squared": 0.25,  # the square of the mean prediction would give 5
        "variance_term": [1, 4, 0, 0, 0, 9, 0],
        "variance_from": [1, 8.5, 4.5],
    }.items():
        assert np.all(abs(mean[name] - expected) < 3.5 * stderr[name] + 1e-9)
    assert parts["risk_stderr"].isnull().all()


def test_standard_errors_are_of_the_size_of_the_scatter():
    parts = analysis.bias_variance(crossed(100, (5, 8, 5)))
    for name in ("risk", "variance_from"):
        ratio = np.sqrt((parts[f"{name}_stderr"] ** 2).mean("trial")) / parts[name].std("trial")
        assert np.all((ratio > 0.8) & (ratio < 1.7))


def test_minimum_norm_least_squares_against_its_closed_form():
    n, features, sigma, widths = 40, 100, 0.2, np.array([10, 30, 50, 100])
    rng = np.random.default_rng(0)
    x, test = rng.normal(size=(150, n, features)), rng.normal(size=(1000, features))
    labels = x.sum(-1, keepdims=True) / 10 + sigma * rng.normal(size=(n, 6))
    fits = [np.linalg.pinv(x[..., :p]) @ labels for p in widths]
    predictions = [fit.mT @ test[:, :p].T for fit, p in zip(fits, widths, strict=True)]
    result = sweep(predictions, ["width", "data_seed", "noise_seed"], test.sum(-1) / 10)
    parts = analysis.bias_variance(result.assign_coords(n_parameters=("width", widths)))

    seen, q, under = widths / features, n / widths, widths < n
    gain = np.minimum(widths, n) / (abs(widths - n) - 1)
    bias = 1 - seen + np.where(under, 0, seen * (1 - q) ** 2)
    variance = (1 - seen + sigma**2) * gain + np.where(under, 0, seen * q * (1 - q))
    np.testing.assert_allclose(bias + variance, [1.2241, 3.1667, 3.0, 0.6271], atol=1e-4)
    for name, expected in [("bias_squared", bias), ("variance", variance)]:
        assert np.all(abs(parts[name] - expected) < 3 * parts[f"{name}_stderr"])
        np.testing.assert_allclose(parts[name], expected, rtol=0.15)
    # Noise averages to nothing over the data, so it acts only together with the data.
    joint = parts["variance_term"].sel(term="data × noise")
    np.testing.assert_allclose(joint, sigma**2 * gain, rtol=0.25)

    lines = {line.get_label(): line for line in plot.bias_variance(parts).lines}
    assert len(lines) == 5
    np.testing.assert_allclose(lines["from label noise"].get_ydata(), parts["variance_from"][:, 1])


@given(st.lists(st.integers(2, 4), min_size=1, max_size=3), st.integers(1, 2))
def test_the_parts_add_up_to_the_mean_squared_error(sizes, seeds):
    predictions = np.random.default_rng(0).normal(size=(seeds, *sizes, 2, 3))
    parts = analysis.bias_variance(
        sweep(predictions, ["seed", *STREAMS[: len(sizes)], "output"], 1)
    )
    assert parts["risk"] == pytest.approx(np.mean((predictions - 1) ** 2))
    for name in ("variance", "variance_from", "variance_term"):
        assert float(parts["bias_squared"] + parts[name].sum()) == pytest.approx(
            parts["risk"].item()
        )


def test_seeds_alone_give_the_sample_variance_and_a_diverged_run_shows():
    predictions = np.random.default_rng(0).normal(size=(2, 4, 5))
    result = sweep(predictions, ["width", "seed"])
    result["diverged"] = ("width", "seed"), [[False] * 4, [False, True, False, False]]
    parts = analysis.bias_variance(result)
    np.testing.assert_allclose(parts["variance"], [predictions[0].var(0, ddof=1).mean(), np.nan])
    assert parts["risk"][1] == np.inf


def test_bad_input():
    result = sweep(np.ones((2, 3, 4)), ["width", "seed"])
    with pytest.raises(ValueError, match="keep_predictions=True"):
        analysis.bias_variance(result.drop_vars("predictions"))
    with pytest.raises(ValueError, match="needs two seeds"):
        analysis.bias_variance(result.isel(seed=0))
    with pytest.raises(ValueError, match="test samples differ"):
        analysis.bias_variance(result.assign(targets=result["targets"] + result["seed"]))
    with pytest.raises(ValueError, match="targets are classes"):
        analysis.bias_variance(
            result.assign(predictions=result["predictions"].expand_dims("output"))
        )
    with pytest.raises(ValueError, match="choose with"):
        parts = analysis.bias_variance(result.expand_dims(label_noise=2))
        plot.bias_variance(parts.assign_coords(n_parameters=("width", [1, 2])))
