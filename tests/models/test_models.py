import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import pytest

import overparam_physics as op
from overparam_physics.models import DeepONet

rng = np.random.default_rng(0)
predict = eqx.filter_jit(op.training.predict)


def build(**options):
    model = eqx.filter_jit(DeepONet)(**options, key=jr.key(0))
    params, rest = op.models.partition(model)
    return eqx.combine(jax.tree.map(lambda x: np.asarray(x) + np.float32(0.1), params), rest)


def by_hand(model, u, t):
    for layer, (w, b) in enumerate(zip(model.branch.weights, model.branch.biases, strict=True)):
        u = (np.maximum(u, 0) if layer else u) @ w.T + b
    for w, b in zip(model.trunk.weights, model.trunk.biases, strict=True):
        t = np.maximum(t @ w.T + b, 0)
    return u, t


@pytest.mark.parametrize("width", [1, 7, 400])
def test_parameter_count_is_the_papers(width):
    model = eqx.filter_eval_shape(DeepONet, width=width, key=jr.key(0))
    assert op.models.count_parameters(model) == 6 * width**2 + 109 * width + 1


def test_widths_for_counts():
    assert [op.models.width_for(n) for n in (1, 1000, 5000, 1e6)] == [1, 7, 21, 399]
    widths = np.array(op.models.log_spaced_widths(1e4, 1e6, 3))
    np.testing.assert_allclose(6 * widths**2 + 109 * widths + 1, [1e4, 1e5, 1e6], rtol=0.03)


def test_initialisation_is_glorot():
    mlp = eqx.filter_jit(op.models.MLP)(300, 100, 2, outputs=50, key=jr.key(0))
    assert [np.var(w) for w in mlp.weights] == pytest.approx([2 / 400, 2 / 150], rel=0.05)
    assert not any(np.any(bias) for bias in mlp.biases)


def test_an_asymmetric_deeponet_with_two_outputs_in_every_layout():
    model = build(sensors=6, width=5, coordinates=2, outputs=2, trunk_width=3, trunk_depth=2)
    assert [w.shape for w in model.trunk.weights] == [(3, 2), (5, 3)]
    u, t = rng.normal(size=(9, 6)), rng.normal(size=(9, 2))
    branch, trunk = by_hand(model, u, t)
    expected = np.einsum("nkw,pw->npk", branch.reshape(9, 2, 5), trunk) + model.bias
    aligned = op.data.Split((u, t), expected, aligned=True)
    paired = op.data.Split((u, t), expected[range(9), range(9)])
    for split in aligned, paired:
        np.testing.assert_allclose(predict(model, split), split.targets, atol=1e-5)
    np.testing.assert_allclose(eqx.filter_jit(model)(u[2], t[3]), expected[2, 3], atol=1e-5)


def test_aligned_data_is_never_expanded():
    model = eqx.filter_eval_shape(DeepONet, sensors=6, width=5, key=jr.key(0))
    split = op.data.Split((np.ones((70, 6)), np.ones((90, 1))), np.ones((70, 90)), aligned=True)
    jaxpr = eqx.filter_make_jaxpr(op.training.predict)(model, split)[0]
    assert max(v.aval.size for eqn in jaxpr.eqns for v in eqn.outvars) == 70 * 90


def test_a_subclass_keeps_its_own_call_also_past_one_block():
    class Doubled(op.models.MLP):
        def __call__(self, x):
            return jnp.sum(2 * x)

    x = rng.normal(size=(8195, 2))
    model = eqx.filter_jit(Doubled)(2, 2, 1, key=jr.key(0))
    np.testing.assert_allclose(predict(model, op.data.Split(x, x[:, 0])), 2 * x.sum(1), atol=1e-5)
