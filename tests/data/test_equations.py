from dataclasses import dataclass

import diffrax
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_bvp
from scipy.interpolate import CubicSpline

from overparam_physics import data

KEY, SENSORS = jr.key(0), np.linspace(0, 1, 100)


def splines(functions):
    return [CubicSpline(SENSORS, u) for u in np.asarray(functions, float)]


@pytest.mark.parametrize("length", [0.02, 5.0])
def test_a_random_field_has_the_rbf_covariance_in_float32(length):
    field, x = data.GaussianRandomField(length), np.array([0, 0.01, 0.03, 0.2, 0.5, 1], "f")
    draw = jax.jit(jax.vmap(lambda key: field.evaluate(field.draw(key), x)))
    u = np.asarray(draw(jr.split(KEY, 20_000)))
    assert u.dtype == np.float32
    exact = np.exp(-((x[:, None] - x) ** 2) / (2 * length**2))
    np.testing.assert_allclose(u.T @ u / len(u), exact, atol=0.035)


_evaluate = jax.jit(data.GaussianRandomField(0.02).evaluate)


@given(st.integers(0, 1000))
def test_a_random_field_in_float32_is_its_fourier_series(seed):
    coefficients = np.asarray(data.GaussianRandomField(0.02).draw(jr.key(seed)))
    angles = np.outer(SENSORS, np.arange(len(coefficients))) * 2 * np.pi / 1.14
    exact = np.cos(angles) @ coefficients[:, 0] + np.sin(angles) @ coefficients[:, 1]
    np.testing.assert_allclose(_evaluate(coefficients, SENSORS), exact, atol=1e-4)


def test_antiderivative_against_the_integral_of_its_sensors():
    split = data.antiderivative(20, 1, key=KEY).train
    exact = [
        u.integrate(0, t)
        for u, (t,) in zip(splines(split.inputs[0]), np.asarray(split.inputs[1]), strict=True)
    ]
    np.testing.assert_allclose(split.targets, exact, atol=3e-7)


@dataclass(frozen=True)
class Sine:
    def draw(self, key):
        return jr.uniform(key, minval=1, maxval=2)

    def evaluate(self, amplitude, x):
        return amplitude * jnp.sin(jnp.pi * x)


def test_a_stiff_equation_with_the_users_space_solver_and_outputs():
    rates, horizon = np.array([1e6, 0.5]), 2.0
    drawn = data.forced_ode(
        lambda t, s, u, rates: rates * (u - s),
        [0, 0],
        3,
        2,
        args=rates,
        observe=lambda s: s,
        space=Sine(),
        sensors=3,
        horizon=horizon,
        points=7,
        aligned=True,
        solver=diffrax.Kvaerno5(),
        key=KEY,
    )
    (u, t), w = jax.device_get(drawn.train.inputs), np.pi / horizon
    np.testing.assert_array_equal(t, drawn.test.inputs[1])
    response = rates * np.sin(w * t) - w * np.cos(w * t) + w * np.exp(-rates * t)
    exact = u[:, 1, None, None] * response * rates / (rates**2 + w**2)
    np.testing.assert_allclose(drawn.train.targets, exact, atol=1e-6)


def heat_error(cells):
    """Against the sine series of the equation without its reaction."""
    split = data.diffusion_reaction(250, 1, reaction=0, cells=cells, key=KEY).train
    u, (x, t) = np.asarray(split.inputs[0]), np.asarray(split.inputs[1], float).T
    fine, k = (np.arange(4000) + 0.5) / 4000, np.pi * np.arange(1, 801)
    modes = np.array([spline(fine) for spline in splines(u[::100])]) @ np.sin(np.outer(fine, k))
    growth = -np.expm1(-0.01 * k**2 * t[:, None]) / (0.01 * k**2)
    exact = np.sum(modes.repeat(100, 0)[:250] / 2000 * growth * np.sin(k * x[:, None]), axis=1)
    return np.sqrt(np.mean((split.targets - exact) ** 2))


def test_diffusion_converges_to_the_exact_solution_at_second_order():
    coarse, fine = heat_error(70), heat_error(200)
    assert fine < 5e-5
    assert coarse / fine == pytest.approx((200 / 70) ** 2, rel=0.25)


def test_reaction_alone_and_at_the_steady_state():
    settings = {"cells": 70, "key": KEY}
    split = data.diffusion_reaction(100, 1, diffusion=0, reaction=0.3, **settings).train
    (source,), (x, t) = splines(split.inputs[0][:1]), np.asarray(split.inputs[1], float).T
    root, inside = np.sqrt(0.3 * source(x) + 0j), abs(x - 0.5) < 0.47
    riccati = (root * np.tan(root * t)).real / 0.3
    np.testing.assert_allclose(split.targets[inside], riccati[inside], atol=1e-5)

    def steady(x, y):
        return np.stack([y[1], 5 * y[0] ** 2 - source(x)])

    split = data.diffusion_reaction(100, 1, diffusion=1, reaction=-5, **settings).train
    exact = solve_bvp(steady, lambda a, b: [a[0], b[0]], SENSORS, np.zeros((2, 100)), tol=1e-8)
    late = t > 0.8
    np.testing.assert_allclose(split.targets[late], exact.sol(x[late])[0], rtol=0.003, atol=2e-5)


def test_samples_in_a_row_share_a_source_and_splits_nest():
    small, large = (data.diffusion_reaction(n, 100, key=KEY) for n in (150, 1000))
    u, points = large.train.inputs
    assert (u.shape, points.shape, large.train.targets.shape) == ((1000, 100), (1000, 2), (1000,))
    assert len(np.unique(np.vstack([u, large.test.inputs[0]]), axis=0)) == 11
    assert len(np.unique(points, axis=0)) == 1000
    jax.tree.map(np.testing.assert_array_equal, small.train, large.train.take(slice(150)))
    with pytest.raises(RuntimeError, match=r"train sample \d+00"):
        data.diffusion_reaction(1000, 100, reaction=1000, key=KEY)


def ode(field=lambda t, s, u, args: s, start=(0.0, 0.0), **settings):
    return data.forced_ode(field, start, 5, **settings, key=KEY)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ode(lambda t, s, u, args: u), r"field must return the shape of start, \(2,\)"),
        (lambda: ode(lambda s, u: s), "field fails"),
        (lambda: ode(start=[0, np.nan]), "start must be finite"),
        (lambda: ode(space="rbf"), "space must be"),
        (lambda: ode(solver=diffrax.Euler()), "solver must be an adaptive"),
        (lambda: ode(points=0), "points must be"),
        (lambda: data.GaussianRandomField(1e-9), "length must be at least"),
        (lambda: data.diffusion_reaction(5, diffusion=1, key=KEY), "cells=70 or fewer"),
        (lambda: data.diffusion_reaction(5, reaction=np.nan, key=KEY), "reaction must be"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
