import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

import overparam_physics as op
from overparam_physics.training._batches import sample_order

rng = np.random.default_rng(0)
U, T = rng.normal(size=(50, 4)), rng.uniform(size=(50, 1))
Y = np.sin(U[:, 0]) * T[:, 0]
OPERATOR = op.data.from_arrays(((U[:30], T[:30]), Y[:30]), ((U[30:], T[30:]), Y[30:]))
PLAIN = op.data.from_arrays((U[:30], Y[:30]), (U[30:], Y[30:]))
KEY = jr.key(0)
order = jax.jit(sample_order, static_argnums=(1, 4))


def train(*args, **kwargs):
    return op.train(*args, **kwargs, progress=False, key=KEY)


@pytest.mark.parametrize("batch_size", [None, 7])
def test_equals_a_plain_optax_loop(batch_size):
    model = eqx.filter_jit(op.models.DeepONet)(4, 6, 2, key=KEY)
    optimizer = optax.adam(1e-2)
    result = train(model, optimizer, OPERATOR, steps=23, batch_size=batch_size, eval_every=10)

    def loss(model, split):
        return jnp.mean((jax.vmap(model)(*split.inputs) - split.targets) ** 2)

    @eqx.filter_jit
    def step(model, state, rows):
        updates, state = optimizer.update(
            eqx.filter_grad(loss)(model, OPERATOR.train.take(rows)), state
        )
        return eqx.apply_updates(model, updates), state, loss(model, OPERATOR.test)

    seed = jr.bits(jr.split(KEY)[0], dtype="uint32")
    batches = (
        np.reshape(order(seed, 30, 0, 0, 24 * 7), (24, 7)) if batch_size else [np.arange(30)] * 24
    )
    state, losses = optimizer.init(eqx.filter(model, eqx.is_array)), []
    for rows in batches:
        final = model
        model, state, before = step(model, state, rows)
        losses.append(float(before))
    assert list(result.history.step) == [0, 10, 20, 23]
    expected = np.array(losses)[[0, 10, 20, 23]]
    np.testing.assert_allclose(result.history["loss"].sel(split="test"), expected, rtol=1e-4)
    np.testing.assert_allclose(result.model.branch.weights[0], final.branch.weights[0], atol=1e-5)


@given(st.sampled_from([1, 30]), st.integers(0, 2**32 - 1), st.integers(0, 10**6))
def test_each_epoch_uses_every_sample_once(n, seed, epoch):
    rows = np.asarray(order(np.uint32(seed), n, epoch, 0, 168))
    for first in range(0, 168 - n, n):
        assert sorted(rows[first : first + n]) == list(range(n))
    np.testing.assert_array_equal(
        order(np.uint32(seed), n, epoch + 1, n - 1, 168)[:9], rows[2 * n - 1 :][:9]
    )


def test_neighbours_in_a_shuffle_are_independent():
    rows = np.reshape(order(np.uint32(1), 10, 0, 0, 90_000), (-1, 10))
    pairs = np.bincount(10 * rows[:, 3] + rows[:, 4], minlength=100).reshape(10, 10)
    assert chisquare(pairs[~np.eye(10, dtype=bool)]).pvalue > 1e-3


def test_selection_uses_validation_else_training_and_never_test():
    # w goes from 0 to 1 as 1 - 0.8^k; each other split is best on the way.
    def split(slope):
        return np.ones((2, 1)), np.full(2, slope)

    sgd, metrics = optax.sgd(0.1), {"absolute": lambda p, y: abs(p - y)}
    for validation, step in [(split(1 - 0.8**4), 4), (None, 9)]:
        data = op.data.from_arrays(split(1.0), split(0.3), validation)
        result = train(op.models.Linear(1), sgd, data, steps=9, eval_every=2, metrics=metrics)
        assert result.selected_step == step
        np.testing.assert_allclose(result.selected_model.weight, 1 - 0.8**step, rtol=1e-5)
        np.testing.assert_allclose(
            result.history["absolute"] ** 2, result.history["loss"], atol=1e-6
        )


def test_more_evaluations_than_a_chunk_holds_and_the_pure_form():
    model, sgd = op.models.Linear(4), optax.sgd(0.01)
    result = train(model, sgd, PLAIN, steps=1500, batch_size=4, eval_every=1)
    procedure = op.training.Procedure(batch_size=4, eval_every=1)
    fit = jax.jit(lambda: op.training.fit(model, sgd, PLAIN, procedure, steps=1500, key=KEY))
    np.testing.assert_allclose(result.history["loss"], fit()[1][..., 0], rtol=1e-4)


@pytest.mark.parametrize("optimizer", [optax.lbfgs(), op.optimizers.least_squares()])
def test_optimisers_that_need_the_loss_fit_frozen_features(optimizer):
    model = op.models.RandomFeatures(4, 5, key=KEY)
    assert op.models.count_parameters(model) == 5
    projection, offset = map(np.asarray, model.features.value)
    exact = np.linalg.lstsq(np.maximum(U[:30] @ projection.T + offset, 0) / 5**0.5, Y[:30])[0]
    np.testing.assert_allclose(
        train(model, optimizer, PLAIN, steps=40).model.weight, exact, atol=3e-3
    )


def test_dropout_trains_with_fresh_keys_and_is_evaluated_without():
    class Dropped(eqx.Module):
        weight: jax.Array
        dropout: eqx.nn.Dropout

        def __call__(self, x, *, key):
            return self.weight * self.dropout(x, key=key)  # shape (1,), against targets (n,)

    ones = np.ones((200, 1)), np.ones(200)
    model = Dropped(jnp.zeros(1), eqx.nn.Dropout(0.5))
    result = train(model, optax.sgd(0.001), op.data.from_arrays(ones, ones), steps=3000)
    weight = float(result.model.weight[0])
    assert weight == pytest.approx(0.5, abs=0.002)  # minimises E(wz - 1)² for z = 0 or 2
    np.testing.assert_allclose(result.history["loss"][-1], (weight - 1) ** 2, rtol=1e-5)


def test_a_column_of_predictions_does_not_broadcast():
    model = eqx.nn.Linear(4, 1, key=KEY)
    loss = train(model, optax.sgd(0.1), PLAIN, steps=1).history["loss"].sel(step=0, split="train")
    expected = np.mean((U[:30] @ np.array(model.weight[0]) + np.array(model.bias) - Y[:30]) ** 2)
    assert float(loss) == pytest.approx(expected, rel=1e-5)
    with pytest.raises(ValueError, match=r"model gives outputs of shape \(30, 30\)"):
        train(lambda x: jnp.zeros(30), optax.sgd(0.1), PLAIN, steps=1)


def test_ctrl_c_keeps_the_run_so_far(press_ctrl_c, capsys):
    run = op.models.Linear(4), optax.sgd(0.01), PLAIN
    train(*run, steps=1)
    with press_ctrl_c(after=0.7) as caught:
        op.train(*run, steps=10**9, key=KEY)
    assert caught.value.result.history["loss"][-1, 0] < np.mean(Y[:30] ** 2)
    assert "/1000000000 steps" in capsys.readouterr().err


def test_predict_takes_new_inputs():
    model = op.models.DeepONet(3, 8, 2, key=jr.key(0))
    u, t = np.arange(12).reshape(4, 3), [0.1, 0.2, 0.3, 0.4]
    expected = [model(jnp.array(row, float), time) for row, time in zip(u, t, strict=True)]
    np.testing.assert_allclose(op.training.predict(model, (u, t)), expected, rtol=1e-5)
    with pytest.raises(ValueError, match="a row for each sample"):
        op.training.predict(model, (u, t[:3]))
