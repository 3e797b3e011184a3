import types

import jax
import numpy as np
import optax
import pytest

import overparam_physics as op


def small_network(width, *, key, depth=2):
    return op.models.MLP(3, width, depth, key=key)


@pytest.fixture(scope="session")
def small():
    """One quick experiment, whose compiled loops the tests share."""
    x = np.random.default_rng(0).normal(size=(90, 3))
    y = np.sin(x.sum(axis=1))
    data = op.data.from_arrays((x[:30], y[:30]), (x[30:60], y[30:60]), (x[60:], y[60:]))
    arguments = {
        "data": data,
        "widths": [4],
        "steps": 45,
        "label_noise": [0, 0.5],
        "seeds": 2,
        "batch_size": 7,
        "eval_every": 4,
        "model": small_network,
        "optimizer": optax.adam(0.03),
        "progress": False,
    }
    return types.SimpleNamespace(
        **arguments, sweep=lambda **changes: op.capacity_sweep(**arguments | changes)
    )


@pytest.fixture
def compilations():
    """The name of each function that XLA compiles during the test."""
    names = []

    def listen(event, _, fun_name="", **__):
        if event.endswith("backend_compile_duration"):
            names.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield names
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.fixture
def trained(monkeypatch):
    """(run, first step) for everything that a capacity sweep trains during the test."""
    from overparam_physics.sweeps._capacity._job import CapacityJob

    seen, work = [], CapacityJob.work

    def spy(job, task, saved, tick):
        seen.extend((dict(run), saved[0].step if saved else 0) for run in task.runs)
        return work(job, task, saved, tick)

    monkeypatch.setattr(CapacityJob, "work", spy)
    return seen
