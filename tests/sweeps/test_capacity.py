import functools
import inspect

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import optax
import pytest
import xarray as xr

import overparam_physics as op
from overparam_physics.sweeps._capacity import _program, _training


def test_a_run_equals_train_on_the_same_streams(small):
    result = small.sweep()
    assert result["best"].dims == ("width", "label_noise", "seed", "split")
    assert result["n_parameters"].values.tolist() == [21]
    key = functools.partial(_program.stream_key, seed=1)
    data = eqx.filter_jit(op.data.Dataset.with_label_noise)(small.data, 0.5, key=key("noise"))
    model = eqx.filter_jit(small.model)(4, key=key("init"))
    options = {"steps": 45, "batch_size": 7, "eval_every": 4, "progress": False}
    alone = op.train(model, small.optimizer, data, **options, key=key("order"))
    run, loss = result.sel(width=4, label_noise=0.5, seed=1), alone.history["loss"]
    close = functools.partial(np.testing.assert_allclose, rtol=1e-4)
    close(run["history"], loss.T)
    close(run["best"], loss.min("step"))
    close(run["selected"], loss.sel(step=alone.selected_step))
    close(run["endpoint"], loss.sel(step=[40, 44, 45]).mean("step"))  # after step 45 - 45/5
    close(run["baseline"].sel(split="train"), np.var(data.train.targets))
    assert "oracle" in result["best"].long_name


def test_seeds_noise_and_steps_compile_nothing_new(small, compilations):
    small.sweep()
    compilations.clear()
    other = small.sweep(seeds=np.array([1, 7]), label_noise=(0.5, np.float32(0.1)), steps=90)
    assert not compilations
    at = {"seed": 1, "label_noise": 0.5, "step": 44}
    xr.testing.assert_allclose(other["history"].sel(at), small.sweep()["history"].sel(at))
    assert other["label_noise"].values.tolist() == [0.5, 0.1]


def test_flags_settings_and_optimiser_noise(small, compilations):
    def optimizer(model, *, key, rate):
        return optax.chain(optax.add_noise(1e-2, 0.0, jr.key(0)), optax.sgd(rate))

    result = small.sweep(
        model=op.models.Linear,
        widths=2,
        label_noise=0,
        batch_size=None,
        optimizer=optimizer,
        optimizer_settings={"rate": [0, 0.1, 1e4]},
    ).squeeze()
    assert sum("chunk" in name for name in compilations) == 1
    assert result["collapsed"].values.tolist() == [[True] * 2, [False] * 2, [False] * 2]
    assert result["diverged"].values.tolist() == [[False] * 2, [False] * 2, [True] * 2]
    assert (result.n_collapsed, result.n_diverged) == (2, 2)
    assert np.isposinf(result["endpoint"].sel(rate=1e4)).all()
    assert not result["history"].isnull().any()
    frozen, moving = (result["endpoint"].sel(rate=rate, split="train") for rate in (0, 0.1))
    np.testing.assert_allclose(frozen, np.mean(small.data.train.targets**2), rtol=1e-5)
    assert (moving < frozen).all()
    assert moving[0] != moving[1]  # only the optimiser's noise tells these seeds apart


def test_least_squares_has_its_exact_risk_over_every_optional_axis():
    result = op.capacity_sweep(
        functools.partial(op.data.gaussian_linear, n_test=300),
        widths=[10, 100],
        n_train=[40],
        batch_size=[None],
        label_noise=0.2,
        seeds=40,
        steps=1,
        model=op.models.Linear,
        optimizer={"exact": op.optimizers.least_squares()},
        progress=False,
    )
    risk = (
        result["endpoint"]
        .sel(split="test", n_train=40, batch_size=np.inf, optimizer="exact")
        .squeeze()
    )
    error = abs(risk.mean("seed") - [1.2241, 0.6271]) / (risk.std("seed") / 40**0.5)
    assert (error < 3.5).all()


def test_streams_and_model_axes_vary_one_thing(small):
    result = small.sweep(
        label_noise=0.5,
        seeds=1,
        n_train=20,
        model_settings={"depth": [1]},
        streams={"init": 2, "data": 2},
        keep_predictions=True,
    ).squeeze()
    assert result["n_parameters"] == 4
    start = result["history"].sel(step=0, split="test")
    assert (start.std("data_seed") == 0).all() and (start.std("init_seed") > 0).all()
    labels = result["baseline"].sel(split="train")
    assert (labels.std("init_seed") == 0).all() and (labels.std("data_seed") > 0).all()
    error = ((result["predictions"] - result["targets"]) ** 2).mean("sample")
    np.testing.assert_allclose(error, result["history"].sel(step=45, split="test"), rtol=1e-5)


def test_classification_with_a_flax_model():
    # Flax reads JAX's internals, and its releases can lag behind JAX's.
    nnx = pytest.importorskip("flax.nnx", exc_type=ImportError)
    from sklearn.datasets import load_iris

    data = op.data.from_arrays(
        load_iris(return_X_y=True), 0.3, classes=3, standardize=True, key=jr.key(0)
    )
    result = op.capacity_sweep(
        data,
        widths=1,
        label_noise=[0, 0.4],
        seeds=1,
        steps=500,
        optimizer=optax.adam(0.05),
        model=lambda width, *, key: nnx.Linear(4, 3, rngs=nnx.Rngs(key)),
        metrics={"error": op.training.error_rate},
        progress=False,
    ).squeeze()
    errors = result["endpoint_error"]
    assert (errors.sel(label_noise=0) < 0.12).all()
    assert errors.sel(label_noise=0.4, split="train") == pytest.approx(0.45, abs=0.15)
    assert errors.sel(label_noise=0.4, split="test") < 0.35


def test_the_default_deeponet_learns_aligned_data_and_lowers_for_cuda(monkeypatch):
    rng = np.random.default_rng(0)
    u, t = rng.normal(size=(60, 2)), rng.uniform(size=(9, 1))
    data = op.data.from_arrays(((u, t), u[:, :1] * t.T), 0.25, key=jr.key(0))
    calls = []
    monkeypatch.setattr(
        _training, "chunk", lambda *args: calls.append(args) or _program.chunk(*args)
    )
    result = op.capacity_sweep(
        data, widths=12, seeds=1, steps=1500, optimizer=optax.adam(3e-3), progress=False
    )
    assert (result["selected"] < 0.05 * result["baseline"]).all()

    arrays, rest = eqx.partition(calls[0], eqx.is_array)
    leaves, structure = jax.tree.flatten(arrays)
    # Compiler options are for the outermost jit alone, so this wraps the plain function.
    plain = inspect.unwrap(_program.chunk)
    chunk = jax.jit(
        lambda leaves: jax.tree.leaves(plain(*eqx.combine(structure.unflatten(leaves), rest)))
    )
    module = jax.export.export(chunk, platforms=["cuda"])(leaves).mlir_module()
    assert "stablehlo.while" in module and "HIGHEST" in module and "DEFAULT" not in module
    assert not any(word in module for word in ("callback", "outfeed", "infeed", "stablehlo.send"))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("widths", value) for value in ([], 0, 2.5, [4, 4.0], "wide")],
        *[("label_noise", value) for value in (-0.1, np.nan)],
        *[("batch_size", value) for value in (0, 31, [None, "full"])],
        *[(name, 0) for name in ("steps", "seeds", "eval_every", "n_train")],
        ("n_train", 31),
        ("steps", 2**31),
        ("data", (1, 2)),
        ("model", lambda width, *, key: op.models.MLP(3, width, outputs=2, key=key)),
        ("model", lambda width, *, key: op.models.MLP(5, width, key=key)),
        ("model", lambda width: None),
        ("optimizer", optax.adam),
        ("streams", {"weights": 2}),
        ("measurements", {"endpoint": jnp.sum}),
        ("executor", "dask"),
    ],
)
def test_bad_input_is_named_before_anything_compiles(small, compilations, name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        small.sweep(**{name: value})
    assert not compilations


@pytest.mark.parametrize(
    "huge", [{"widths": 10**10}, {"seeds": 10**11}, {"steps": 10**9, "seeds": 10**4}]
)
def test_what_cannot_fit_is_refused_with_an_estimate(small, compilations, huge):
    with pytest.raises(MemoryError, match=r"needs about [\d,.]+ GB"):
        small.sweep(**huge)
    assert not compilations


def test_a_request_too_large_for_memory_is_split(small, monkeypatch):
    from overparam_physics.sweeps import _memory

    expected, sizes, begin = small.sweep(), [], _training.begin
    monkeypatch.setattr(_memory, "device_memory", lambda: 20_000)
    monkeypatch.setattr(
        _training, "begin", lambda *args: sizes.append(len(args[1].label_noise)) or begin(*args)
    )
    xr.testing.assert_allclose(small.sweep(), expected, rtol=1e-4)
    assert sizes == [1] * 4
