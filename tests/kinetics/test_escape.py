"""Fokker–Planck and simulation, against passage times that are known exactly."""

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from overparam_physics import kinetics, landscapes
from overparam_physics.kinetics import FokkerPlanck, Status
from overparam_physics.kinetics._censoring import summarise

TILTED, UNEQUAL = landscapes.DoubleWell(tilt=0.25), landscapes.DoubleWell(width_ratio=2)
LEFT, TOP, RIGHT = np.sort(np.roots([4, 0, -4, 0.25]))
ONE = TILTED, [RIGHT], lambda x: LEFT - x[0]
TWO = UNEQUAL, [-1, 0], lambda x: x[0] - 1
TABLE = [
    (ONE, 0.5, 6.778363, 0.2454654),
    (ONE, 0.2, 60.02828, 0.01859401),
    (ONE, 0.1, 2521.379, 3.998196e-4),
    (TWO, 0.5, 14.2684, 0.233261),
    (TWO, 0.2, 256.117, 0.0116029),
]


def simulate(problem=ONE, **changes):
    settings = {"temperature": 0.5, "dt": 0.01, "max_time": 400, "n_paths": 2000, "key": jr.key(0)}
    return kinetics.first_passage(*problem, **settings | changes)


@pytest.mark.parametrize(("problem", "temperature", "time", "gap"), TABLE)
def test_the_table(problem, temperature, time, gap):
    potential, start, boundary = problem
    equation = FokkerPlanck(potential, [(-np.inf, np.inf)] * len(start), temperature=temperature)
    for estimate, exact in (
        (equation.mean_passage_time(start, boundary), time),
        (equation.spectral_gap(), gap),
    ):
        assert estimate.value == pytest.approx(exact, rel=0.005)
        assert abs(estimate.value - exact) < estimate.error
    passage = simulate(problem, temperature=temperature)
    assert abs(passage.mean - time) < 3 * passage.stderr < 0.4 * time
    assert passage.censored == pytest.approx(np.exp(-400 / time), abs=0.03)


def test_fokker_planck_meets_eyring_kramers_at_a_barrier_of_150_temperatures():
    equation = FokkerPlanck(TILTED, (-1.5, 1.5), temperature=0.005)
    log_rate = float(kinetics.eyring_kramers(TILTED, RIGHT, TOP, temperature=0.005, log=True))
    assert np.log(equation.mean_passage_time(*ONE[1:]).value) == pytest.approx(-log_rate, abs=0.01)
    assert np.log(equation.spectral_gap().value) == pytest.approx(log_rate, abs=0.01)


def test_evolution_follows_ornstein_uhlenbeck():
    equation = FokkerPlanck(lambda x: x**2 / 2, (-6, 6), temperature=0.5, cells=600)
    times, (x,) = np.array([[0], [0.5], [1]]), equation.axes
    densities = equation.evolve(lambda x: jnp.exp(-((x[0] - 2) ** 2) / 0.2), times[:, 0])
    exact = stats.norm.pdf(x, 2 * np.exp(-times), np.sqrt(0.5 - 0.4 * np.exp(-2 * times)))
    np.testing.assert_allclose(densities, exact, atol=4e-3)
    assert float(equation.spectral_gap()) == pytest.approx(1, rel=1e-3)


@given(st.floats(0.02, 5), st.floats(-3, 9), st.integers(0, 12 * 9 - 1))
def test_mass_positivity_and_gibbs_hold_on_any_coarse_grid(temperature, log_time, cell):
    equation = FokkerPlanck(UNEQUAL, [(-2, 2), (-1, 3)], temperature=temperature, cells=(12, 9))
    spike = np.eye(12 * 9)[cell].reshape(12, 9)
    density = equation.evolve(spike, 10**log_time, steps=3)
    assert density.min() >= 0
    assert density.sum() * equation.cell_volume == pytest.approx(1, rel=1e-10)
    steady = equation.evolve(equation.gibbs, 10**log_time, steps=3)
    np.testing.assert_allclose(steady, equation.gibbs, rtol=1e-9, atol=1e-200)


def test_crossings_between_steps_are_counted():
    # Checking only at the steps would give 0.585.
    brownian = lambda x: 0 * x, 0, lambda x: jnp.abs(x) - 1
    passage = simulate(brownian, temperature=1, n_paths=40_000, max_time=1e30)
    assert abs(passage.mean - 0.5) < 3 * passage.stderr < 0.007


def test_error_bars_of_a_censored_mean_are_honest():
    times = 1 + 50 * np.random.default_rng(0).exponential(size=(1000, 400))
    times = np.where(times < 40, times, np.inf)
    fits = jax.vmap(summarise, (0, None, None))(times, 40.0, True)
    assert (fits.status == Status.OK).mean() > 0.995
    assert np.nanmean(fits.mean) == pytest.approx(51, rel=0.015)
    assert np.nanmean(fits.stderr) == pytest.approx(np.nanstd(fits.mean), rel=0.08)


def test_no_estimate_is_made_up():
    for status, passage in {
        Status.TOO_FEW_ARRIVALS: simulate(temperature=0.1, max_time=5),
        Status.TAIL_NOT_EXPONENTIAL: simulate(temperature=1, max_time=0.4),
        Status.DIVERGED: simulate((TILTED, [5], ONE[2]), dt=0.5),
    }.items():
        assert passage.status == status and np.isnan(passage.mean), passage


def test_under_vmap_a_start_past_the_boundary_is_flagged_alone():
    passages = jax.vmap(lambda x: simulate((TILTED, x, ONE[2])))(np.array([[RIGHT], [-2]]))
    assert passages.status.tolist() == [Status.OK, Status.INVALID]
    assert passages.mean[0] == pytest.approx(float(simulate().mean), rel=0.01)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: simulate((TILTED, [-2], ONE[2])), "already past the boundary"),
        (lambda: simulate((TILTED, [1], lambda x: x[0] < 0)), "boundary must return one real"),
        (lambda: simulate(max_time=0), "max_time must be"),
        (lambda: FokkerPlanck(UNEQUAL, [(-2, 2)] * 2, temperature=1, cells=2000), "too large"),
        (lambda: FokkerPlanck(UNEQUAL, [(-2, 2)] * 3, temperature=1), "a grid allows 2"),
        (lambda: FokkerPlanck(TILTED, (0, 2), temperature=1).mean_passage_time(*ONE[1:]), "inside"),
        (lambda: FokkerPlanck(TILTED, (-2, 0), temperature=1).mean_passage_time(*ONE[1:]), "x0"),
        (lambda: FokkerPlanck(TILTED, (-2, 2), temperature=1e-4).spectral_gap(), "overflows"),
        (lambda: FokkerPlanck(TILTED, (-2, 2), temperature=1).evolve([1], 1), "density must"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
