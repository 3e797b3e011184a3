import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import pytest
from scipy import special, stats

from overparam_physics import dynamics
from overparam_physics.dynamics import GANValue

DATA = np.array([-0.5, 0.1, 0.8])


def rotation(x, y):
    return x * y


def run(value=rotation, x0=0, y0=1, **changes):
    settings = {"temperature": 0, "dt": 0.05, "steps": 1000, "n_paths": 4000, "key": jr.key(0)}
    return dynamics.gan(value, x0, y0, **settings | changes)


def logit(z, x):
    return 1 - (z - x) ** 2


def probability(z, x):
    return jax.nn.sigmoid(logit(z, x))


def log_density(z, y):
    return jax.scipy.stats.norm.logpdf(z, y, 0.5)


def test_example_1_stays_on_its_circle_and_spreads_at_the_exact_rate():
    x, y = run().final
    np.testing.assert_allclose(np.hypot(x, y), 1, atol=1e-3)
    np.testing.assert_allclose([x[0], y[0]], [np.sin(50), np.cos(50)], atol=0.025)
    for temperature in (0.1, (0.2, 0), (0, 0.2)):
        squares = np.sum(np.square(run(temperature=temperature).final), axis=0)
        assert abs(squares.mean() - (1 + 4 * 0.1 * 50)) < 3 * stats.sem(squares)


def test_each_player_has_its_own_temperature_and_time_scale():
    def apart(x, y):
        return (y["b"] @ y["b"] - x**2) / 2

    x, y = run(apart, 3, {"b": [3]}, temperature=(0.1, 2), time_scale=(10, 100)).final
    for final, temperature, time in ((x, 0.1, 5), (y["b"], 2, 0.5)):
        assert final.mean() == pytest.approx(3 * np.exp(-time), abs=0.05)
        assert final.var() == pytest.approx(temperature * (1 - np.exp(-2 * time)), rel=0.07)


def test_a_stochastic_value_gets_a_new_key_at_each_step_and_path():
    x, _ = run(lambda x, y, key: x * jr.normal(key), steps=100, stochastic=True).final
    assert x.var() == pytest.approx(100 * 0.05**2, rel=0.07)


@pytest.mark.parametrize("logits", [False, True])
def test_the_value_and_its_gradient_match_scipy(logits):
    def second(y):
        return stats.norm(y, 0.5).expect(lambda z: special.log_expit(-logit(z, 0.3)))

    discriminator = logit if logits else probability
    latents = stats.norm.ppf((np.arange(4000) + 0.5) / 4000)
    for value in (
        GANValue.by_quadrature(discriminator, log_density, DATA, bounds=(-4, 4), logits=logits),
        GANValue.by_sampling(
            discriminator, lambda e, y: y + e / 2, DATA, latents=latents, logits=logits
        ),
    ):
        total, slope = jax.jit(jax.value_and_grad(value.__call__, 1))(0.3, -0.2)
        first = special.log_expit(logit(DATA, 0.3)).mean()
        assert value.likelihood(0.3) == pytest.approx(first, rel=1e-5)
        assert total == pytest.approx(first + second(-0.2), rel=1e-4)
        assert slope == pytest.approx((second(-0.199) - second(-0.201)) / 0.002, rel=1e-3)


def test_a_certain_discriminator_is_finite_in_logits():
    value = GANValue.by_quadrature(lambda z, x: x, log_density, DATA, bounds=(-4, 4), logits=True)
    assert value(1e4, 0.0) == pytest.approx(-1e4, rel=1e-4)


def test_kl_between_gaussians():
    def bump(z, x):
        return 0.9 * jnp.exp(-((z - x) ** 2) / 2)

    value = GANValue.by_quadrature(bump, log_density, DATA, bounds=(-8, 8))
    assert value.kl(0.3, -0.2) == pytest.approx(np.log(0.5) + (1 + 0.25) / 0.5 - 0.5, rel=1e-4)


def test_a_discriminator_that_leaves_the_unit_interval_is_refused_or_flagged():
    value = GANValue.by_quadrature(lambda z, x: x + 0 * z, log_density, DATA, bounds=(-4, 4))
    for call in (lambda: run(value, 1.5), lambda: value(-0.1, 0.0)):
        with pytest.raises(ValueError, match="strictly between 0 and 1"):
            call()
    assert run(value, 0.1, dt=1, steps=2, n_paths=1).diverged.all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"temperature": (1, -1)}, "temperature must be a finite number"),
        ({"temperature": (1, 1, 1)}, "one for each player"),
        ({"time_scale": 0}, "time_scale must be a finite number above 0"),
        ({"x0": [0, 0]}, "value must return one real number"),
    ],
)
def test_bad_input(changes, message):
    with pytest.raises(ValueError, match=message):
        run(**changes)
