import equinox as eqx
import jax
import jax.random as jr
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from scipy import stats

from overparam_physics import flatness, models
from overparam_physics.data import Dataset, Split

KEY = jr.key(0)


def test_trace_and_its_error_bar(net):
    loss, model, hessian = net
    trace = flatness.hessian_trace(loss, model, key=KEY, probes=400)
    stderr = np.sqrt(2 * (np.sum(hessian**2) - np.sum(hessian.diagonal() ** 2)) / 400)
    assert trace.stderr == pytest.approx(stderr, rel=0.2)
    assert trace.value == pytest.approx(np.trace(hessian), abs=3 * stderr)


def test_rescaling_a_relu_net_moves_the_trace_but_not_the_sharpness(net):
    loss, model, hessian = net
    weights = np.asarray(ravel_pytree(eqx.filter(model, eqx.is_array))[0])
    sharpness = flatness.sharpness(loss, model, key=KEY, probes=400)
    expected = weights**2 @ hessian.diagonal()
    assert sharpness.value == pytest.approx(expected, abs=3 * float(sharpness.stderr))

    factors = np.geomspace(0.1, 30, 12, dtype="f")  # one for each hidden unit
    scaled = [model.weights[0] * factors[:, None], model.weights[1] / factors]
    rescaled = eqx.tree_at(lambda m: m.weights, model, scaled)
    again = flatness.sharpness(loss, rescaled, key=KEY, probes=400)
    assert again.value == pytest.approx(float(sharpness.value), rel=1e-4)
    assert flatness.hessian_trace(loss, rescaled, key=KEY, probes=400).value > 10 * hessian.trace()


def test_density_against_the_true_spectrum(quadratic):
    spectrum = np.r_[10, np.random.default_rng(0).normal(size=199)]
    density = flatness.spectral_density(*quadratic(spectrum), key=KEY, probes=32)
    x = np.array([-2, -1, 0, 1, 2, 10])
    estimate = density(x, 0.3)
    exact = stats.norm.pdf(x[:, None], spectrum, 0.3).mean(axis=1)
    assert np.all(np.abs(estimate.value - exact) < 3.5 * estimate.stderr)
    assert np.all(estimate.stderr < 0.4 * exact)


@pytest.mark.parametrize("spectrum", [np.ones(200), np.zeros(200), np.r_[[5] * 50, [1] * 150]])
def test_density_of_a_repeated_spectrum(quadratic, spectrum):
    density = flatness.spectral_density(*quadratic(spectrum, False), key=KEY, probes=32)
    assert density.mean(lambda x: x**2).value == pytest.approx(np.mean(spectrum**2), rel=1e-5)
    assert density.nodes.max() == pytest.approx(spectrum.max(), abs=1e-4)
    assert density.nodes.min() == pytest.approx(spectrum.min(), abs=1e-4)


def test_batches_that_do_not_divide_the_data():
    x = np.arange(10, dtype="f")
    loss = flatness.BatchedLoss(lambda w, batch: (w * batch["x"]).mean(), {"x": x}, 4)
    assert jax.jit(jax.value_and_grad(loss))(2.0) == pytest.approx((9, 4.5))


def test_bad_input(net):
    loss, model, _ = net
    with pytest.raises(ValueError, match="one number of samples"):
        flatness.BatchedLoss(loss, (np.ones(3), np.ones(4)))
    with pytest.raises(ValueError, match="probes must be a whole number of at least 2"):
        flatness.sharpness(loss, model, key=KEY, probes=1)
    columns = Split(np.ones((4, 4), "f"), np.ones((4, 4), "f"))
    with pytest.raises(ValueError, match="but the targets need"):
        flatness.sharpness(
            flatness.training_loss(Dataset(columns, columns)), models.Linear(4), key=KEY
        )
