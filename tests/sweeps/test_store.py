import errno
import json
import shutil
import types
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import xarray as xr

import overparam_physics as op
from overparam_physics.sweeps import _files, _workers


@pytest.fixture(scope="module")
def original(small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    return folder, small.sweep(store=folder)


@pytest.fixture
def store(original, tmp_path):
    """A finished store, among other files, at an awkward path."""
    folder = shutil.copytree(original[0], tmp_path / "my runs [é] 試験")
    (folder / "runs-old.nc").write_text("mine")
    yield folder
    assert (folder / "runs-old.nc").read_text() == "mine"


def piece(store):
    return next(path for path in store.glob("runs-*.nc") if len(path.name) > 20)


def test_a_store_gives_back_its_result_and_opens_in_xarray(small, store, original, trained):
    xr.testing.assert_identical(op.load(store), original[1])
    xr.testing.assert_identical(small.sweep(store=str(store)), original[1])
    assert not trained
    assert (original[1].precision, original[1].jax_version) == ("float32", jax.__version__)
    with xr.open_dataset(piece(store)) as plain:
        run = plain.isel(run=0)
        at = {name: run[name].item() for name in ("width", "label_noise", "seed")}
        np.testing.assert_array_equal(run["history"], original[1]["history"].sel(at))


def test_a_larger_grid_trains_only_what_is_new(small, store, trained):
    small.sweep(store=store, seeds=[1, 2])
    assert [run["seed"] for run, _ in trained] == [2, 2]
    xr.testing.assert_allclose(
        op.load(store), small.sweep(seeds=[1, 2]).combine_first(small.sweep())
    )


def test_more_steps_continue_to_the_same_bits(small, store, original, trained):
    continued = small.sweep(store=store, steps=70)
    assert {step for _, step in trained} == {45}
    xr.testing.assert_identical(continued, small.sweep(steps=70))
    xr.testing.assert_identical(op.load(store), continued)
    xr.testing.assert_identical(op.load(store, steps=45), original[1])


def test_checkpoints_change_nothing_and_are_cleared(
    small, original, tmp_path, monkeypatch, trained
):
    monkeypatch.setattr(_workers, "SLICE_SECONDS", 0)
    xr.testing.assert_identical(small.sweep(store=tmp_path), original[1])
    assert len(trained) == 4 * 45
    assert not list(tmp_path.glob("checkpoint*"))


def one_label_changed(data, by):
    return eqx.tree_at(
        lambda d: d.train.targets,
        data,
        np.array(data.train.targets) + np.float32(by) * (np.arange(30) == 7),
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"optimizer": optax.adam(0.031)}, "optimizer .*learning rate"),
        ({"optimizer": optax.adamw(0.03, weight_decay=1e-6)}, "optimizer"),
        (
            {
                "optimizer": optax.adam(optax.piecewise_constant_schedule(0.03, {40: 0.9})),
                "steps": 90,
            },
            "schedule",
        ),
        (
            {
                "model": lambda width, *, key: op.models.MLP(
                    3, width, 2, activation=jnp.tanh, key=key
                ),
                "widths": 5,
            },
            "model's outputs",
        ),
        ({"loss": lambda p, y: abs(p - y)}, "loss"),
        ({"batch_size": 8}, "batch_size: 7 in the store, 8 now"),
        ({"eval_every": 5}, "eval_every: 4 in the store, 5 now"),
    ],
)
def test_another_experiment_is_refused(small, store, change, message):
    before = sorted(store.iterdir())
    with pytest.raises(ValueError, match=message):
        small.sweep(store=store, **change)
    assert sorted(store.iterdir()) == before


def test_data_is_compared_within_rounding(small, store, trained):
    small.sweep(store=store, data=one_label_changed(small.data, 1e-6))
    assert not trained
    with pytest.raises(ValueError, match=r"data\.train\.targets"):
        small.sweep(store=store, data=one_label_changed(small.data, 1e-3))


def test_models_come_back_by_their_coordinates(small, store, original):
    at, predict = {"label_noise": 0.5, "seed": 1}, eqx.filter_jit(op.training.predict)
    run = original[1].sel(at).sel(width=4, split="test")
    assert run["selected_step"] < 45
    for which, expected in ("final", run["history"][-1]), ("selected", run["selected"]):
        model = op.load_model(store, model=small.model, which=which, **at)
        error = np.mean((predict(model, small.data.test) - small.data.test.targets) ** 2)
        assert error == pytest.approx(float(expected), rel=1e-5)
    with pytest.raises(ValueError, match="not the store's architecture"):
        op.load_model(store, **at)
    with pytest.raises(ValueError, match=r"seed must be one of \[0, 1\]"):
        op.load_model(store, model=small.model, label_noise=0)


def test_measurements_are_added_later_and_a_failure_loses_nothing(small, store, original, trained):
    def fit(model, data):
        residuals = np.asarray(
            eqx.filter_jit(op.training.predict)(model, data.train) - data.train.targets
        )
        return {"value": np.mean(residuals**2), "residuals": residuals}

    def fragile(model, data):
        return 1 / int(np.array_equal(data.train.targets, small.data.train.targets))

    with pytest.warns(UserWarning, match="2 of 4 runs.*ZeroDivisionError"):
        small.sweep(store=store, measurements={"fit": fit, "fragile": fragile})
    assert {step for _, step in trained} == {45}
    result = op.load(store)
    xr.testing.assert_equal(result[list(original[1])], original[1])
    np.testing.assert_allclose(
        result["fit"], result["history"].sel(split="train", step=45), rtol=1e-5
    )
    np.testing.assert_array_equal(result["fragile"][0], [[1, 1], [np.nan, np.nan]])
    assert result["fit.residuals"].shape == (1, 2, 2, 30)
    trained.clear()
    small.sweep(store=store, measurements={"fit": fit})
    assert not trained
    with pytest.raises(ValueError, match="'fit', which is already taken"):
        small.sweep(store=store, measurements={"fit": lambda model, data: 7.0})


@pytest.mark.parametrize("damage", ["truncated", "text", "flipped", "foreign"])
def test_a_bad_file_is_reported_and_its_runs_are_redone(small, store, original, tmp_path, damage):
    content = piece(store).read_bytes()
    if damage == "foreign":
        op.sweep(lambda key: 1.0, {}, store=tmp_path / "other", progress=False)
        content = piece(tmp_path / "other").read_bytes()
    elif damage == "flipped":
        with xr.open_dataset(piece(store)) as plain:
            content = content.replace(plain["history"].values.tobytes()[:8], bytes(8))
    else:
        content = content[:-500] if damage == "truncated" else b"hello"
    piece(store).write_bytes(content)
    with pytest.warns(UserWarning, match="damaged or foreign"):
        partial = op.load(store)
        xr.testing.assert_identical(small.sweep(store=store), original[1])
    assert not partial["finished"].all()
    assert (partial["endpoint"].isnull() == ~partial["finished"]).all()


def test_a_newer_format_is_refused(small, store):
    request = next(store.glob("request-*.json"))
    newer = json.dumps(json.loads(request.read_text()) | {"format_version": 2})
    request.write_text(newer)
    for call in op.load, lambda store: small.sweep(store=store):
        with pytest.raises(ValueError, match=r"format 2.*upgrade"):
            call(store)
    assert request.read_text() == newer


def test_a_store_that_cannot_take_the_runs_is_found_first(small, tmp_path, monkeypatch, trained):
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match="file"):
        small.sweep(store=tmp_path / "file" / "runs")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: types.SimpleNamespace(free=100))
    with pytest.raises(OSError, match="the store needs about"):
        small.sweep(store=tmp_path)
    assert not trained


def test_a_disk_that_fills_up_loses_no_run(small, store, original, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    write = _files.write_records

    def write_to_full_disk(*args):
        with monkeypatch.context() as patch:
            patch.setattr(_files.os, "fsync", full)
            write(*args)

    monkeypatch.setattr(_files, "write_records", write_to_full_disk)
    with pytest.raises(OSError, match="No space") as caught:
        small.sweep(store=store, seeds=[1, 2])
    assert caught.value.result["finished"].all()
    assert not list(store.glob(".partial*"))
    xr.testing.assert_identical(op.load(store), original[1])


def test_format_1_opens_whole_and_continues(small, tmp_path, trained):
    store = shutil.copytree(Path(__file__).with_name("store_v1"), tmp_path / "store")
    xr.testing.assert_allclose(op.load(store), small.sweep(), rtol=1e-3)
    assert (
        op.models.count_parameters(op.load_model(store, model=small.model, seed=0, label_noise=0))
        == 21
    )
    trained.clear()
    continued = small.sweep(store=store, steps=50)
    assert {step for _, step in trained} == {45}
    xr.testing.assert_allclose(continued, small.sweep(steps=50), rtol=1e-3)


def test_edits_that_only_training_would_show_are_refused(small, tmp_path):
    class Dropped(eqx.Module):
        linear: op.models.Linear
        dropout: eqx.nn.Dropout

        def __call__(self, x, *, key):
            return self.linear(self.dropout(x, key=key))

    config = types.SimpleNamespace(dropout=0.0, decay=0.0, power=2)
    options = {
        "model": lambda width, *, key: Dropped(
            op.models.Linear(width), eqx.nn.Dropout(config.dropout)
        ),
        "optimizer": lambda model, *, key: optax.adamw(0.01, weight_decay=config.decay),
        "loss": lambda p, y: abs(p - y) ** config.power,
    }
    small.sweep(**options, widths=2, store=tmp_path)
    for name, value, message in (
        ("dropout", 0.1, "model"),
        ("decay", 0.1, "optimizer"),
        ("power", 1, "loss"),
    ):
        before = getattr(config, name)
        setattr(config, name, value)
        with pytest.raises(ValueError, match=f"- {message}"):
            small.sweep(**options, widths=2, store=tmp_path)
        setattr(config, name, before)


def test_an_optimiser_with_another_state_starts_over(small, store):
    later_drop = optax.adam(optax.piecewise_constant_schedule(0.03, {45: 0.1}))
    result = small.sweep(store=store, optimizer=later_drop, steps=60)
    xr.testing.assert_identical(result, small.sweep(optimizer=later_drop, steps=60))


def test_a_changed_measurement_is_refused_without_kept_models(small, tmp_path):
    small.sweep(store=tmp_path, keep_models=False, measurements={"m": lambda model, data: 1.0})
    with pytest.raises(ValueError, match="'m', which is already taken"):
        small.sweep(store=tmp_path, seeds=[5, 6], measurements={"m": lambda model, data: 2.0})


def test_a_loaded_model_has_its_recorded_loss_on_its_runs_data(small, tmp_path):
    result, at = small.sweep(store=tmp_path), {"seed": 1, "label_noise": 0.5}
    model = op.load_model(tmp_path, model=small.model, **at)
    seen = op.sweeps.run_data(small.data, **at)
    for name, split in seen.splits.items():
        loss = np.mean((op.training.predict(model, np.asarray(split.inputs)) - split.targets) ** 2)
        assert loss == pytest.approx(result["history"].sel(split=name, step=45, **at).item(), 1e-5)
    with pytest.raises(ValueError, match="pass the function"):
        op.load_model(tmp_path, **at)
    with pytest.raises(ValueError, match="n_train=31"):
        op.sweeps.run_data(small.data, seed=0, n_train=31)
