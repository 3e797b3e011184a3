import jax
import jax.numpy as jnp
import numpy as np
import pytest

from overparam_physics import kinetics, landscapes

LINE = (-np.inf, np.inf)
TILTED, UNEQUAL = landscapes.DoubleWell(tilt=0.25), landscapes.DoubleWell(width_ratio=2)
LEFT, TOP, RIGHT = np.sort(np.roots([4, 0, -4, 0.25]))


@pytest.mark.parametrize(("temperature", "weight"), [(0.5, 0.709556), (0.1, 0.992542)])
def test_weight_of_the_deeper_well(temperature, weight):
    left, both = (
        kinetics.gibbs(TILTED, b, temperature=temperature) for b in ((-np.inf, TOP), LINE)
    )
    ratio = np.exp((both.free_energy - left.free_energy) / temperature)
    assert ratio == pytest.approx(weight, rel=1e-5)
    assert both.density.sum() * np.diff(both.axes[0]).mean() == pytest.approx(1, rel=1e-5)


def test_weight_of_the_wider_well():
    def free_energy(side):
        box = [(-2.5, 2.5), (-5, 5)]
        return kinetics.gibbs(
            UNEQUAL, box, temperature=0.5, region=lambda x: side * x[0] > 0
        ).free_energy

    assert np.exp((free_energy(1) - free_energy(-1)) / 0.5) == pytest.approx(1.824771, rel=1e-4)


def test_harmonic_and_quadrature_agree_on_a_quadratic_and_on_its_dividing_surface():
    def bowl(x):
        return 7 + x[0] ** 2 + x[0] * x[1] + 3 * x[1] ** 2

    def saddle(x):
        return 7 - x[0] ** 2 + 3 * x[1] ** 2

    for potential, first, log_volume in [
        (bowl, LINE, np.log(2 * np.pi * 0.3 / 11**0.5)),
        (saddle, (0, 0), np.log(np.pi * 0.3 / 3) / 2),
    ]:
        exact = kinetics.gibbs(potential, [first, LINE], temperature=0.3)
        local = kinetics.harmonic(potential, [0, 0], temperature=0.3, saddle=potential is saddle)
        assert exact.free_energy == pytest.approx(7 - 0.3 * log_volume, abs=1e-5)
        for name in ("energy", "entropy", "free_energy"):
            assert getattr(local, name) == pytest.approx(float(getattr(exact, name)), abs=1e-4)


@pytest.mark.parametrize(
    ("potential", "minimum", "saddle", "temperature", "time", "ratio"),
    [
        (TILTED, [RIGHT], [TOP], 0.1, 2521.379, 1.053),
        (UNEQUAL, [-1, 0], [0, 0], 0.2, 256.117, 1.099),
    ],
)
def test_eyring_kramers_against_exact_times(potential, minimum, saddle, temperature, time, ratio):
    rate = kinetics.eyring_kramers(potential, minimum, saddle, temperature=temperature)
    assert time * rate == pytest.approx(ratio, abs=6e-4)


def test_logarithms_hold_when_cold_and_in_high_dimension():
    start = np.zeros(500)
    well = np.concatenate([[-1], start[1:]])
    log_rate = kinetics.eyring_kramers(UNEQUAL, well, start, temperature=1e-3, log=True)
    expected = np.log(32**0.5 / (2 * np.pi)) - 499 * np.log(2) / 2 - 1000
    assert log_rate == pytest.approx(expected, abs=1e-3)
    low = kinetics.harmonic(UNEQUAL, well, temperature=1e-3)
    high = kinetics.harmonic(UNEQUAL, start, temperature=1e-3, saddle=True)
    factor = kinetics.eyring_factor(low, high, temperature=1e-3, log=True)
    assert factor + np.log(4 * 1e-3 / (2 * np.pi)) / 2 == pytest.approx(expected, abs=1e-2)


def test_under_transformations_the_slope_is_the_barrier_and_a_wrong_point_is_nan():
    def log_rate(cold, minimum):
        return kinetics.eyring_kramers(TILTED, minimum, TOP, temperature=1 / cold, log=True)

    both = jax.jit(jax.vmap(jax.value_and_grad(log_rate), (None, 0)))
    values, slopes = both(5.0, jnp.array([RIGHT, 0.8]))
    assert slopes[0] == pytest.approx(float(TILTED(RIGHT) - TILTED(TOP)), rel=1e-5)
    assert np.isnan(values[1])


@pytest.mark.parametrize(
    ("minimum", "saddle", "message"),
    [
        ([TOP], [TOP], "minimum must be a minimum, but the Hessian"),
        ([RIGHT], [LEFT], "saddle must be a saddle of index one, but the Hessian"),
        ([1], [TOP], "minimum must be a minimum, but the gradient"),
        ([RIGHT], [0], "saddle must be a saddle of index one, but the gradient"),
        ([RIGHT], [TOP, 0], "structure and shapes of minimum"),
    ],
)
def test_a_wrong_point_is_refused(minimum, saddle, message):
    with pytest.raises(ValueError, match=message):
        kinetics.eyring_kramers(TILTED, minimum, saddle, temperature=0.2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"potential": landscapes.GaussianWells([0], 1, 100)}, "doesn't confine"),
        ({"temperature": 0}, "temperature must be a finite number above 0"),
        ({"bounds": (1, -1)}, "bounds must be a pair"),
        ({"bounds": [LINE] * 4}, "a grid allows 3"),
        ({"bounds": [LINE] * 2, "cells": 10**5}, "too large"),
        ({"bounds": (-1e4, 1e4)}, "don't resolve"),
        ({"bounds": (0, 1), "region": lambda x: x[0] < 0}, "holds no cell"),
    ],
)
def test_bad_regions(changes, message):
    with pytest.raises(ValueError, match=message):
        kinetics.gibbs(**{"potential": TILTED, "bounds": LINE, "temperature": 0.2} | changes)
