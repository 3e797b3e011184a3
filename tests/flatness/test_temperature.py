import jax.numpy as jnp
import jax.random as jr
import numpy as np
import pytest

from overparam_physics import flatness

KEY, N, RATE, BATCH = jr.key(0), 1001, 0.1, 20
DRAWS = np.random.default_rng(0).normal(size=(N, 6)).astype("f")


def distance(w, batch):
    return jnp.mean(jnp.sum((w - batch) ** 2, axis=1)) / 2


def measure(points, batch_size=BATCH, **settings):
    loss = flatness.BatchedLoss(distance, points)
    return flatness.effective_temperature(
        loss, points.mean(0), learning_rate=RATE, batch_size=batch_size, key=KEY, **settings
    )


@pytest.mark.parametrize("scales", [[1] * 6, [3, 1, 1, 1, 0.1, 0], [1, 0, 0, 0, 0, 0]])
def test_against_the_covariance_of_real_steps(scales):
    points = DRAWS * np.array(scales, "f")
    rng = np.random.default_rng(1)
    steps = RATE * np.array([rng.choice(points, BATCH, replace=False).mean(0) for _ in range(8000)])
    result = measure(points)
    assert result.value == pytest.approx(steps.var(0).mean() / (2 * RATE), rel=0.04)
    covariance = np.cov(points.T)
    isotropy = covariance.trace() ** 2 / (6 * np.sum(covariance**2))
    assert result.isotropy == pytest.approx(isotropy, abs=3 * float(result.isotropy_stderr) + 1e-5)
    assert result.isotropic == (min(scales) == 1)


def test_adam_evens_out_the_coordinates():
    result = measure(DRAWS * np.geomspace(1, 100, 6, dtype="f"), optimizer="adam")
    assert result.value == pytest.approx(RATE / 2, rel=1e-4)  # each step has variance RATE²
    assert result.isotropic


def test_the_full_batch_is_cold():
    assert measure(DRAWS, N).value == 0


def test_bad_input():
    with pytest.raises(ValueError, match="batch_size=2000"):
        measure(DRAWS, 2000)
    with pytest.raises(TypeError, match="use training_loss or BatchedLoss"):
        flatness.effective_temperature(jnp.sum, [1.0], learning_rate=1, batch_size=1, key=KEY)
