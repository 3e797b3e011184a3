import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.integrate import solve_ivp

from overparam_physics import landscapes
from overparam_physics.landscapes import DoubleWell, GaussianWells, muller_brown
from overparam_physics.models import Frozen

MINIMA = np.array([[-0.558224, 1.441726], [0.623499, 0.028038], [-0.050011, 0.466694]])


@pytest.mark.parametrize(("wells", "dim"), [(3, 2), (12, 20)])
def test_gaussian_wells_and_their_gradient_follow_equation_15(wells, dim):
    rng = np.random.default_rng(0)
    centers, x = rng.normal(size=(wells, dim)), rng.normal(size=dim)
    widths, depths = rng.uniform(1, 3, (2, wells))
    terms = depths * np.exp(-((x - centers) ** 2).sum(1) / (2 * widths**2))
    value, slope = jax.jit(jax.value_and_grad(GaussianWells(centers, widths, depths).__call__))(x)
    assert value == pytest.approx(-terms.sum(), rel=1e-5)
    np.testing.assert_allclose(slope, terms / widths**2 @ (x - centers), rtol=1e-4, atol=1e-7)


def test_the_origin_of_section_5_2_slopes_toward_the_narrow_well():
    slope = jax.grad(landscapes.annealing_wells())(jnp.zeros(2))
    np.testing.assert_allclose(slope, -0.008498, rtol=1e-4)


def test_minima_and_saddles_of_muller_brown():
    found = landscapes.find_minima(muller_brown, np.random.default_rng(0).uniform(-1, 1.5, (30, 2)))
    np.testing.assert_allclose([point.position for point in found], MINIMA, atol=1e-5)
    assert landscapes.basins(muller_brown, MINIMA[::-1] + 0.05, found).tolist() == [2, 1, 0]
    for a, b, at in [(0, 1, [-0.822002, 0.624313]), (1, 2, [0.212487, 0.292988])]:
        saddle = landscapes.find_saddle(muller_brown, found[a], found[b])
        np.testing.assert_allclose(saddle.position, at, atol=1e-5)
        assert saddle.index == 1 and "index 1" in repr(saddle)


def test_the_saddle_goes_round_a_maximum_on_the_straight_line():
    def ring(p):
        return (p["x"] ** 2 + p["y"] ** 2 - 1) ** 2 + 0.5 * p["y"] ** 2

    saddle = landscapes.find_saddle(ring, {"x": -1, "y": 0}, {"x": 1, "y": 0}).position
    np.testing.assert_allclose([saddle["x"], abs(saddle["y"])], [0, 0.75**0.5], atol=1e-5)


def test_a_minimum_is_found_from_itself_and_across_a_plateau_but_not_from_a_maximum():
    well = GaussianWells([[1, 2]], 1, 1)
    for start in ([1, 2], [8, 9]):  # the slope at the second is 4e-21
        np.testing.assert_allclose(landscapes.find_minimum(well, start).position, [1, 2], atol=1e-6)
    with pytest.raises(ValueError, match="no isolated minimum"):
        landscapes.find_minimum(well, [100, 100])
    traced = jax.vmap(lambda x: landscapes.find_minimum(DoubleWell(), x))(jnp.array([0.0, 0.1]))
    assert traced.converged.tolist() == [False, True]
    np.testing.assert_allclose(traced.position, [np.nan, 1], atol=1e-6)


def test_basins_agree_with_scipys_gradient_flow():
    points = np.random.default_rng(1).uniform([-1.5, -0.3], [1, 2], (20, 2))
    slope = jax.jit(jax.grad(muller_brown))
    ends = [solve_ivp(lambda t, x: -slope(x), (0, 0.2), x, rtol=1e-4).y[:, -1] for x in points]
    expected = np.linalg.norm(np.array(ends)[:, None] - MINIMA, axis=-1).argmin(1)
    assert len(set(expected)) == 3
    assert np.array_equal(landscapes.basins(muller_brown, points, MINIMA), expected)
    assert landscapes.basins(DoubleWell(), [-3, 0, 0.01], [-1, 1]).tolist() == [0, -1, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: GaussianWells([[0, 0]], -1, 1), "widths must be a finite number above 0"),
        (lambda: GaussianWells([[0, 0]], 1, [1, 2]), "depths must be one number, or 1"),
        (lambda: GaussianWells([[0, 0], [1]], 1, 1), "centers must have rows of equal length"),
        (lambda: muller_brown([1, 2, 3]), r"shape \(2,\)"),
        (lambda: landscapes.find_saddle(DoubleWell(), [1], [1]), "same point"),
        (lambda: landscapes.find_minimum(DoubleWell(), np.zeros(5000)), "dense Hessian"),
        (lambda: landscapes.basins(muller_brown, MINIMA, [0, 1]), "each of minima"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(("offset", "spread"), [(1000, 2), (0, 1000)])
def test_minima_stay_distinct_far_from_the_origin_and_from_their_starts(offset, spread):
    starts = offset + spread * np.linspace(-1, 1, 10)
    minima = landscapes.find_minima(lambda x: ((x - offset) ** 2 - 1) ** 2, starts)
    np.testing.assert_allclose(sorted(m.position - offset for m in minima), [-1, 1], atol=1e-3)


def test_frozen_arrays_are_not_coordinates():
    def potential(point):
        return jnp.sum((point["x"] - point["target"].value) ** 2)

    found = landscapes.find_minimum(potential, {"x": np.zeros(2), "target": Frozen(jnp.ones(2))})
    np.testing.assert_allclose(found.position["x"], 1, rtol=1e-6)
    np.testing.assert_allclose(found.eigenvalues, [2, 2])
