import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import optax
import pytest

from overparam_physics import dynamics, optimizers

KEY = jr.key(0)


def minimise(optimizer, loss, params, steps):
    def step(_, carry):
        updates, state = optimizer.update(jax.grad(loss)(carry[0]), carry[1], carry[0])
        return optax.apply_updates(carry[0], updates), state

    return jax.jit(lambda p: jax.lax.fori_loop(0, steps, step, (p, optimizer.init(p)))[0])(params)


def test_it_takes_the_steps_of_the_dynamics():
    def loss(p):
        return jnp.sum(p["w"] ** 4) + p["b"] ** 2

    params, cooling = (
        {"w": jnp.ones((2, 3)), "b": jnp.ones(()), "no": None},
        dynamics.annealing(0.01, 0.02),
    )
    ours = minimise(optimizers.langevin(0.02, cooling, key=KEY), loss, params, 25)
    paths = dynamics.langevin(loss, params, temperature=cooling, dt=0.02, steps=25, key=KEY)
    for name in "wb":
        np.testing.assert_allclose(ours[name], paths.final[name][0], atol=1e-5)


def test_traced_temperatures_reach_their_variance_and_keys_differ():
    def final(temperature, key):
        optimizer = optimizers.langevin(0.2, temperature, key=key)
        return minimise(optimizer, lambda x: x @ x / 2, jnp.zeros(20_000), 60)

    ends = jax.vmap(final)(jnp.array([0, 0.5, 2]), jr.split(KEY, 3))
    np.testing.assert_allclose(ends.var(1), np.array([0, 0.5, 2]) / 0.9, rtol=0.04)
    assert abs(np.corrcoef(ends[1:])[0, 1]) < 0.03


def test_after_adam_the_spread_is_the_temperature_whatever_the_curvature():
    optimizer = optax.chain(
        optax.adam(0.002, b1=0.5), optimizers.thermal_noise(0.002, 0.2, key=KEY)
    )
    curvatures = jnp.array([[0.01], [100]])
    end = minimise(optimizer, lambda x: jnp.sum(curvatures * x**2), jnp.zeros((2, 1000)), 4000)
    np.testing.assert_allclose(end.std(1), 0.2, rtol=0.1)


def test_bad_input():
    with pytest.raises(ValueError, match="temperature must be"):
        optimizers.langevin(0.1, -1, key=KEY)
    with pytest.raises(ValueError, match="learning_rate must be"):
        optimizers.langevin(0, 1, key=KEY)
