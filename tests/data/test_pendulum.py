import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import pytest
from numpy.polynomial import Chebyshev
from scipy.integrate import solve_ivp

import overparam_physics as op


@pytest.mark.parametrize(("spring", "horizon"), [(1.0, 1.0), (9.0, 3.0)])
def test_labels_match_an_independent_solver(spring, horizon):
    data = op.data.pendulum(20, 5, spring=spring, horizon=horizon, key=jr.key(0))
    u, t = (np.asarray(x, float) for x in data.train.inputs)
    assert (u.shape, t.shape, data.train.targets.shape) == ((20, 100), (20, 1), (20,))
    for sensors, time, label in zip(u, t[:, 0], data.train.targets, strict=True):
        forcing = Chebyshev.fit(np.linspace(0, horizon, 100), sensors, 19)
        assert abs(forcing.coef).max() <= 1

        def field(t, s, forcing=forcing):
            return s[1], forcing(t) - spring * np.sin(s[0])

        exact = solve_ivp(field, (0, time), [0, 0], method="DOP853", rtol=1e-11, atol=1e-12)
        assert abs(exact.y[0, -1] - float(label)) < 1e-6


def test_splits_grow_independently_and_nest():
    small = op.data.pendulum(10, 300, key=jr.key(1))
    large = op.data.pendulum(700, 300, n_validation=10, key=jr.key(1))
    assert small.validation is None
    jax.tree.map(np.testing.assert_array_equal, small.test, large.test)
    jax.tree.map(np.testing.assert_array_equal, small.train, large.train.take(slice(10)))
    functions = np.concatenate([split.inputs[0] for split in large.splits.values()])
    assert len(np.unique(functions, axis=0)) == 1010
    assert np.mean(large.train.targets**2) == pytest.approx(0.02, rel=0.3)


def test_a_failed_solve_names_its_sample():
    with pytest.raises(RuntimeError, match=r"train sample \d+"):
        op.data.pendulum(5, 5, spring=1e30, key=jr.key(0))


@pytest.mark.parametrize(
    "bad", [{"n_train": 0}, {"n_test": 2.5}, {"terms": 0}, {"sensors": 1}, {"horizon": -1}]
)
def test_bad_arguments_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        op.data.pendulum(**{"n_train": 5, "n_test": 5} | bad, key=jr.key(0))


def test_label_noise_is_independent_and_spares_the_test_split():
    zeros = op.data.Split(jnp.zeros((4000, 1)), jnp.zeros(4000))
    noisy = op.data.Dataset(zeros, zeros, zeros).with_label_noise(0.3, key=jr.key(0))
    assert not np.any(noisy.test.targets)
    covariance = np.cov(noisy.train.targets, noisy.validation.targets)
    np.testing.assert_allclose(covariance, 0.09 * np.eye(2), atol=0.006)


def test_label_flips_go_evenly_to_the_other_classes():
    zeros = op.data.Split(jnp.zeros((4000, 1)), jnp.zeros(4000, int))
    noisy = op.data.Dataset(zeros, zeros, classes=3).with_label_noise(0.4, key=jr.key(0))
    np.testing.assert_allclose(np.bincount(noisy.train.targets) / 4000, [0.6, 0.2, 0.2], atol=0.025)
