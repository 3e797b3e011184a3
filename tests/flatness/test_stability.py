import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import optax
import pytest

from overparam_physics import optimizers
from overparam_physics.data import Dataset, Split
from overparam_physics.flatness import replace_one_stability

N, D, SIGMA = 10, 3, 0.7


class Mean(eqx.Module):
    value: jax.Array

    def __call__(self, *inputs):
        return self.value


def squared_distance(predictions, targets):
    return jnp.sum((predictions - targets) ** 2, axis=-1)


def data_of(train, test):
    return Dataset(*(Split(jnp.zeros((len(z), 1)), z) for z in (train, test)))


def test_stability_is_the_gap_of_a_gaussian_mean():
    def measure(key):  # all the randomness of the data is the label noise
        data = data_of(jnp.zeros((N, D)), jnp.zeros((40, D)))
        settings = {"steps": 1, "replacements": 3, "label_noise": SIGMA, "loss": squared_distance}
        return replace_one_stability(Mean(jnp.zeros(D)), optax.sgd(0.5), data, **settings, key=key)

    results = jax.jit(jax.vmap(measure))(jr.split(jr.key(0), 4000))
    for values in (results.signed.value, results.gap.value):
        stderr = float(np.std(values)) / np.sqrt(4000)
        assert np.mean(values) == pytest.approx(2 * D * SIGMA**2 / N, abs=3 * stderr)
        assert stderr < 0.01


def test_paired_runs_share_their_batches_and_their_noise():
    # A replacement differs from what it replaces only by a shift of 1 in its labels.
    points = np.zeros((2, 1), "f")
    train, test = (
        Split((np.zeros((N, 1), "f"), points), np.full((N, 2), shift, "f"), aligned=True)
        for shift in (0, 1)
    )
    hot = optimizers.langevin(1e-3, temperature=10.0, key=jr.key(1))
    settings = {"steps": 5, "batch_size": 2, "replacements": 3, "key": jr.key(0)}
    result = replace_one_stability(Mean(jnp.zeros(())), hot, Dataset(train, test), **settings)
    # In one epoch the sample is seen once, and moves the mean by 2 × rate / batch_size.
    assert result.distance.value == pytest.approx(1e-3, rel=0.02)
    assert "Replace-one stability" in repr(result)


def test_bad_input():
    data, model = data_of(jnp.zeros((N, D)), jnp.zeros((5, D))), Mean(jnp.zeros(D))
    with pytest.raises(ValueError, match="replacements must be at most 4"):
        replace_one_stability(model, optax.sgd(1), data, steps=1, key=jr.key(0))
    with pytest.raises(TypeError, match="optimizer must be"):
        replace_one_stability(model, "sgd", data, steps=1, replacements=2, key=jr.key(0))
