import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import pytest

import overparam_physics as op
from overparam_physics import _execution

KEY = jr.key(0)


def passage():
    settings = {"temperature": 1, "dt": 0.01, "max_time": 5, "n_paths": 100, "key": KEY}
    return op.kinetics.first_passage(lambda x: x**2, 0, lambda x: x - 0.5, **settings).times


def line():
    return op.flatness.loss_line(
        lambda x: jnp.sum(x**4), np.ones(3), np.arange(3), points=67
    ).losses


@pytest.mark.parametrize("compute", [passage, line])
def test_an_accelerators_batches_give_the_same_result(compute, monkeypatch):
    expected = compute()
    monkeypatch.setattr(_execution, "platform", lambda: "gpu")
    np.testing.assert_allclose(compute(), expected, rtol=1e-5)


def test_threads_find_the_code_that_their_caller_compiled():
    traces = []
    double = jax.jit(lambda x: traces.append(x) or 2 * x)
    with jax.default_device(jax.devices()[0]), jax.default_matmul_precision("highest"):
        double(0)
        assert _execution.in_threads(double, range(3)) == [0, 2, 4]
    assert len(traces) == 1
