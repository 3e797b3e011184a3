"""The faster routes through a step must give what the plain one does."""

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import optax
import pytest

import overparam_physics as op
from overparam_physics.training import _subspace


def smooth(width, *, key):
    """Without the kinks of a ReLU, at which rounding can flip a gradient."""
    return op.models.DeepONet(24, width, 2, activation=jnp.tanh, key=key)


def low_rank(n=80, rank=3, size=24, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=(n, rank)) @ rng.normal(size=(rank, size))).astype(np.float32)


def operator_data(n_train=80, *, key):
    u = low_rank(n_train + 20, seed=int(jr.bits(key)))
    t = np.linspace(0, 1, len(u))[:, None]
    return op.data.from_arrays(((u, t), np.sin(u[:, 0]) * t[:, 0]), 20 / len(u), key=key)


def test_training_in_the_subspace_follows_plain_gradient_descent():
    data = operator_data(key=jr.key(0))
    model = expected = smooth(6, key=jr.key(1))
    assert _subspace.could_pay(model, data.train, None)
    assert _subspace.find_basis(data.train).shape == (4, 24)

    @eqx.filter_jit
    def step(model):
        def loss(model):
            return jnp.mean((jax.vmap(model)(*data.train.inputs) - data.train.targets) ** 2)

        return eqx.apply_updates(
            model, jax.tree.map(lambda g: -0.02 * g, eqx.filter_grad(loss)(model))
        )

    for _ in range(30):
        expected = step(expected)
    trained = op.train(model, optax.sgd(0.02), data, steps=30, progress=False, key=jr.key(0))
    assert eqx.tree_equal(trained.model, expected, rtol=1e-4, atol=1e-6)
    assert not eqx.tree_equal(trained.model, model, atol=1e-3)


def test_each_seed_trains_in_the_subspace_of_its_own_data(monkeypatch):
    def sweep():
        settings = {"n_train": 80, "widths": 6, "steps": 30, "seeds": 4, "batch_size": None}
        settings |= {"model": smooth, "optimizer": op.optimizers.adam(0.01)}
        return op.capacity_sweep(operator_data, **settings, progress=False)["history"]

    found, find = [], _subspace.find_basis
    name = "overparam_physics.sweeps._capacity._study.find_basis"
    monkeypatch.setattr(name, lambda split: found.append(find(split)) or found[-1])
    reduced = sweep()
    assert [basis.shape for basis in found] == [(4, 24)] * 4
    monkeypatch.setattr(name, lambda split: None)
    np.testing.assert_allclose(reduced, sweep(), rtol=1e-3)


@pytest.mark.parametrize("flaw", ["faint input", "faint sample", "one stray sample", "nan"])
def test_no_basis_loses_part_of_the_data(flaw):
    u, rng = low_rank(n=1000), np.random.default_rng(1)
    assert _subspace.find_basis(op.data.Split(u, u[:, 0])) is not None
    if flaw == "faint input":
        u[:, 5] = 1e-9 * rng.normal(size=len(u))
    else:
        u[7] = rng.normal(size=24) * {"faint sample": 1e-9, "one stray sample": 1}.get(flaw, np.nan)
    assert _subspace.find_basis(op.data.Split(u, u[:, 0])) is None
