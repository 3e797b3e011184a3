import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jax.extend.random import threefry_2x32
from scipy import stats

from overparam_physics import _noise


def test_the_generator_is_threefry():
    key, counters = jr.key(12), np.arange(20, dtype=np.uint32) * np.uint32(123456789)
    ours = jax.jit(_noise.threefry)(_noise.seed_of(key), counters[:10], counters[10:])
    assert np.array_equal(np.concatenate(ours), threefry_2x32(jr.key_data(key), counters))


def test_normals_are_normal_and_independent_across_steps_paths_and_keys():
    @jax.jit
    def draw(key, path, step):
        return _noise.normal(_noise.seed_of(key, path), step, jnp.zeros(200_000))

    sources = (0, 0, 0), (0, 0, 1), (0, 0, 2), (0, 1, 0), (1, 0, 0)
    draws = np.array([draw(jr.key(seed), path, step) for seed, path, step in sources], float)
    assert stats.kstest(draws.ravel(), "norm").pvalue > 1e-3
    assert abs(stats.kurtosis(draws.ravel())) < 0.02
    assert 40 < (np.abs(draws) > 4).sum() < 90  # 63 expected
    for power in (1, 2):
        assert np.abs(np.corrcoef(draws**power) - np.eye(5)).max() < 0.01


def test_a_long_draw_continues_a_short_one():
    seed = _noise.seed_of(jr.key(0))
    short, long = (jax.jit(_noise.normal)(seed, 3, np.zeros(n, "f4")) for n in (4000, 9001))
    np.testing.assert_allclose(long[:4000], short, atol=1e-6)
    assert len(np.unique(long)) > 8990
