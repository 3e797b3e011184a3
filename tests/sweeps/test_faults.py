import os
import random
import runpy
import subprocess
import sys
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr

import overparam_physics as op

CHILD = Path(__file__).with_name("child.py")
KILLS = int(os.environ.get("KILLS", 2))
STEPS = 15_000 * KILLS
child_sweep = runpy.run_path(str(CHILD))["sweep"]


@pytest.fixture(scope="module")
def expected():
    return child_sweep(STEPS)


def spawn(store, **environment):
    return subprocess.Popen(
        [sys.executable, CHILD, store, str(STEPS)], env=os.environ | environment
    )


def test_sigkill_at_random_moments_then_resume(expected, tmp_path):
    moments, finished = random.Random(0), 0
    for _ in range(KILLS):
        before, process = set(tmp_path.glob("*.nc")), spawn(tmp_path)
        while set(tmp_path.glob("*.nc")) <= before:
            assert process.poll() is None
            time.sleep(0.01)
        op.load(tmp_path)  # while it runs
        time.sleep(moments.uniform(0, 0.3))
        process.kill()
        assert process.wait() != 0
        partial = op.load(tmp_path)
        xr.testing.assert_equal(partial["history"], expected["history"].where(partial["finished"]))
        assert partial["finished"].sum() >= finished
        finished = partial["finished"].sum()
    assert list(tmp_path.glob("checkpoint*"))
    xr.testing.assert_identical(child_sweep(STEPS, store=tmp_path), expected)


def test_two_processes_on_one_store(expected, tmp_path):
    other = spawn(tmp_path)
    while not list(tmp_path.glob("*.nc")):
        assert other.poll() is None
        time.sleep(0.01)
    xr.testing.assert_identical(child_sweep(STEPS, store=tmp_path), expected)
    assert other.wait() == 0
    xr.testing.assert_identical(op.load(tmp_path), expected)


def test_ctrl_c_leaves_checkpoints(small, tmp_path, press_ctrl_c, trained):
    options = {"steps": 400_000, "store": tmp_path}
    small.sweep()
    trained.clear()
    with press_ctrl_c(when=lambda: trained) as caught:
        small.sweep(**options)
    assert not caught.value.result["finished"].any()
    assert not op.load(tmp_path)["finished"].any()
    assert list(tmp_path.glob("checkpoint*"))


def test_every_local_device_is_used():
    code = """
import time, jax, overparam_physics as op
def where(key, x):
    time.sleep(0.05)
    return jax.random.normal(key).device.id
assert set(op.sweep(where, {"x": range(12)}, progress=False)["value"].values.flat) == {0, 1, 2}
data = op.data.gaussian_linear(8, 8, features=2, key=jax.random.key(0))
options = dict(widths=2, steps=9, batch_size=3, model=op.models.Linear, progress=False)
op.sweeps._workers.SLICE_SECONDS = 0  # so that runs move between devices
spread = op.capacity_sweep(data, **options)
with jax.default_device(jax.devices()[1]):
    assert abs(op.capacity_sweep(data, **options)["history"] / spread["history"] - 1).max() < 1e-5
"""
    subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | {"JAX_NUM_CPU_DEVICES": "3", "JAX_PLATFORMS": "cpu"},
        check=True,
    )


@pytest.fixture(scope="module")
def client():
    from dask.distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": True}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_a_cluster_gives_the_local_result_and_survives_a_killed_worker(client, tmp_path):
    import equinox as eqx

    class Gain(eqx.Module):
        value: jax.Array
        power: int = eqx.field(static=True, default=3)

    class FromNotebook(eqx.Module):
        weight: jax.Array
        gain: Gain

        def __init__(self, width, *, key):
            self.weight, self.gain = jax.random.normal(key, (width,)), Gain(jnp.ones(()))

        def __call__(self, x):
            return self.gain.value * jnp.tanh(self.weight @ x) ** self.gain.power

    with jax.enable_x64(True):
        x = np.random.default_rng(0).normal(size=(20, 2))
        data = op.data.from_arrays((x, x[:, 0]), (x, x[:, 1]))
        options = {
            "widths": 2,
            "steps": 20,
            "seeds": 2,
            "batch_size": 6,
            "model": FromNotebook,
            "progress": False,
        }
        remote = op.capacity_sweep(data, **options, executor=client, store=tmp_path / "store")
        xr.testing.assert_identical(remote, op.capacity_sweep(data, **options))
    assert remote["history"].dtype == np.float64

    marker = tmp_path / "killed"

    def kills_once(key, x):
        if x == 3 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), 9)
        return {"square": x**2, "process": os.getpid()}

    result = op.sweep(kills_once, {"x": range(8)}, executor=client, progress=False).squeeze()
    assert marker.exists() and os.getpid() not in result["process"]
    np.testing.assert_array_equal(result["square"], np.arange(8) ** 2)
