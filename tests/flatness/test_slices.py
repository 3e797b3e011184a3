import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import pytest

from overparam_physics import flatness, plot

KEY = jr.key(0)


def wells(w):
    return (w[0] ** 2 - 1) ** 2 + w[1] ** 2 + w[0] / 4


def test_line_and_plane_along_given_directions():
    line = flatness.loss_line(wells, [1.0, 0.0], [2.0, 1.0], radius=1, points=5)
    t = np.linspace(-1, 1, 5)
    np.testing.assert_allclose(line.losses, wells([1 + 2 * t, t]), rtol=1e-6)
    np.testing.assert_allclose(plot.loss_line(line).lines[0].get_ydata(), line.losses)

    plane = flatness.loss_plane(wells, [1.0, 0.0], np.eye(2), radius=1, points=5)
    np.testing.assert_allclose(plane.losses, wells([1 + t[:, None], t]), rtol=1e-6)
    (filled,) = plot.loss_plane(plane).collections
    assert (filled.zmin, filled.zmax) == pytest.approx((0.25, 10.5))


def test_a_random_line_ignores_the_rescaling_of_a_relu_net(net):
    loss, model, _ = net
    rescaled = eqx.tree_at(lambda m: m.weights, model, [9 * model.weights[0], model.weights[1] / 9])
    lines = [flatness.loss_line(loss, m, key=KEY).losses for m in (model, rescaled)]
    np.testing.assert_allclose(*lines, rtol=1e-5)
    assert np.ptp(lines[0]) > 0.01


def test_filter_directions_have_the_norm_of_each_row_and_differ():
    weights = np.array([[3.0, 4.0, 0.0], [0.0, 0.0, 0.1]], "f")

    def first_row(w):
        return jnp.sum((w - weights)[0] ** 2)

    plane = flatness.loss_plane(first_row, weights, key=KEY, normalise="filter", radius=1, points=3)
    np.testing.assert_allclose([plane.losses[1, 0], plane.losses[2, 1]], 25, rtol=1e-5)
    assert plane.losses[0, 2] > 1


def test_barrier_is_measured_from_the_chord():
    result = jax.jit(lambda a, b: flatness.barrier(wells, a, b))([-1.0, 0.0], [1.0, 0.0])
    assert (result.height, result.position) == pytest.approx((1, 0.5))
    ax = plot.barrier(result, label="$5 and $6")
    np.testing.assert_allclose(ax.lines[-1].get_xydata(), [[0.5, 0], [0.5, 1]], atol=1e-6)
    assert ax.get_legend().texts[0].get_text() == r"\$5 and \$6"


def test_the_plotted_density_has_unit_area_and_shows_the_outlier(quadratic):
    spectrum = np.r_[10, np.linspace(0, 1, 199)]
    ax = plot.spectral_density(flatness.spectral_density(*quadratic(spectrum), key=KEY, probes=32))
    x, y = ax.lines[0].get_data()
    assert np.trapezoid(y, x) == pytest.approx(1, abs=1e-3)
    assert ax.get_ylim()[0] < np.interp(10, x, y) < y.max() < ax.get_ylim()[1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: flatness.loss_line(wells, [1.0, 0.0]), "either a key"),
        (lambda: flatness.loss_line(wells, [1.0, 0.0], [1.0]), "direction must have the structure"),
        (lambda: flatness.loss_line(wells, [0.0, 0.0], key=KEY), "all zero"),
        (lambda: flatness.loss_plane(wells, [1.0, 0.0], np.eye(3)), "must be a pair"),
        (lambda: flatness.barrier(wells, [1.0, 0.0], [1.0]), "end must have the structure"),
        (lambda: plot.loss_plane(np.eye(2)), "flatness.loss_plane"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
