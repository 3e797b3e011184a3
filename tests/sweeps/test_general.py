import threading
import time
from concurrent.futures import ThreadPoolExecutor

import jax.numpy as jnp
import jax.random as jr
import numpy as np
import pytest
import xarray as xr

import overparam_physics as op


def sweep(*args, **kwargs):
    return op.sweep(*args, **kwargs, progress=False)


def draw(key, scale, kind, shift):
    return {"x": scale * jr.normal(key, (2,)) + shift * (kind == "up"), "positive": scale > 0}


@pytest.mark.parametrize("traced", [(), ["scale"]])
def test_a_labelled_result_from_the_seeds_alone(traced, tmp_path):
    grid = {"scale": range(3), "kind": ["up", "même $x"], "shift": 10.0}
    result = sweep(
        draw,
        grid,
        seeds=[5, 2],
        traced=traced,
        dims={"x": "axis"},
        coords={"axis": ["a", "b"]},
        store=tmp_path,
    )
    assert result["x"].dims == ("scale", "kind", "seed", "axis")
    np.testing.assert_allclose(
        result["x"].sel(scale=2, kind="up", seed=5), 2 * jr.normal(jr.key(5), (2,)) + 10, rtol=1e-6
    )
    assert result["positive"].dtype == bool
    xr.testing.assert_identical(op.load(tmp_path), result)


def test_a_setting_that_raises_spares_the_rest_and_is_tried_again(tmp_path):
    calls = []

    def inverse(key, x):
        calls.append(x)
        return 1 / x

    for expected in [0, 1, 2], [0]:
        calls.clear()
        with pytest.warns(UserWarning, match="1 of 3 runs.*'x': 0"):
            result = sweep(inverse, {"x": [0, 1, 2]}, store=tmp_path).squeeze()
        assert sorted(calls) == expected
        np.testing.assert_array_equal(result["value"], [np.nan, 1, 0.5])
        assert result["finished"].values.tolist() == [False, True, True]
        assert "ZeroDivisionError" in result["error"].values[0]


def test_a_function_that_always_fails_raises_and_does_not_claim_the_store(tmp_path):
    with pytest.raises(ZeroDivisionError):
        sweep(lambda key: 1 / 0, {}, store=tmp_path)
    assert sweep(lambda key: 1 / 2, {}, store=tmp_path)["value"] == 0.5


def test_a_changed_constant_is_neither_served_from_the_store_nor_from_compiled_code(tmp_path):
    config = {"gain": 1.0}

    def function(key, x):
        return config["gain"] * x

    sweep(function, {"x": 2.0}, traced="x", store=tmp_path)
    config["gain"] = 3.0
    assert sweep(function, {"x": 2.0}, traced="x")["value"] == 6
    with pytest.raises(ValueError, match=r"gain.*1\.0 in the store, 3\.0 now"):
        sweep(function, {"x": 2.0}, store=tmp_path)
    with pytest.raises(ValueError, match="code of function"):
        sweep(lambda key, x: -x, {"x": 2.0}, store=tmp_path)


def test_the_longest_runs_start_first_on_the_users_threads():
    started, lock = [], threading.Lock()

    def note(key, n):
        with lock:  # which could not be pickled
            started.append(n)
        return n

    with ThreadPoolExecutor(1) as pool:
        sweep(note, {"n": [1, 3, 2]}, cost=lambda n: n, executor=pool)
    assert started[:2] == [3, 2]


def test_outputs_of_uneven_shape_are_padded(tmp_path):
    result = sweep(lambda key, n: np.ones(n) if n else np.nan, {"n": [0, 1, 2]}, store=tmp_path)
    np.testing.assert_array_equal(result["value"][:, 0], [[np.nan] * 2, [1, np.nan], [1, 1]])
    xr.testing.assert_identical(op.load(tmp_path), result)


def test_what_would_be_stored_wrongly_is_refused():
    with pytest.raises(ValueError, match="'t', which is already taken"):
        sweep(lambda key: {"t": np.ones(3)}, {}, dims={"t": "t"})
    with pytest.raises(ValueError, match="against its dims"):
        sweep(lambda key: {"x": np.ones(3), "dx": np.ones(2)}, {}, dims={"x": "t", "dx": "t"})
    with pytest.raises(ValueError, match="overflows"):
        sweep(lambda key, n: n, {"n": [10**10]}, traced="n")


def test_ctrl_c_without_a_store_keeps_the_finished_runs(press_ctrl_c):
    done = []

    def slow(key, x):
        time.sleep(0.05)
        done.append(x)
        return x

    with press_ctrl_c(when=lambda: len(done) > 5) as caught:
        sweep(slow, {"x": range(2000)})
    np.testing.assert_array_equal(caught.value.result["value"].dropna("x")[:, 0], sorted(done))


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"x": []}, "x is empty"),
        ({"x": [1, "a"]}, "only numbers"),
        ({"seed": [1]}, "already taken"),
    ],
)
def test_bad_grids(grid, message):
    with pytest.raises(ValueError, match=message):
        sweep(lambda key, **_: 0.0, grid)


def test_a_result_too_large_is_refused():
    with pytest.raises(MemoryError, match="GB"):
        sweep(lambda key, x: jnp.zeros(10**9) + x, {"x": range(10**4)}, traced="x")
