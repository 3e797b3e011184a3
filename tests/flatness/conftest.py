import equinox as eqx
import jax
import jax.random as jr
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

from overparam_physics import flatness, models
from overparam_physics.data import Dataset, Split


@pytest.fixture(scope="session")
def net():
    """A ReLU net of 145 parameters, its loss, and its dense Hessian from `jax.hessian`."""
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(50, 10)).astype("f"), rng.normal(size=50).astype("f")
    model = eqx.filter_jit(models.MLP)(10, 12, 2, key=jr.key(0))
    weights, unravel = ravel_pytree(eqx.filter(model, eqx.is_array))

    def plain(weights):
        return ((jax.vmap(eqx.combine(unravel(weights), model))(x) - y) ** 2).mean()

    loss = flatness.training_loss(Dataset(Split(x, y), Split(x, y)), batch_size=16)
    return loss, model, np.asarray(jax.jit(jax.hessian(plain))(weights), float)


def _quadratic(matrix, x):
    return x @ matrix @ x / 2


@pytest.fixture(scope="session")
def quadratic():
    """The loss with a given spectrum; all of one size share their compilations."""

    def build(spectrum, rotate=True):
        size = len(spectrum)
        axes = np.linalg.qr(np.random.default_rng(0).normal(size=(size, size)))[0]
        axes = axes if rotate else np.eye(size)
        matrix = (axes * np.asarray(spectrum, float)) @ axes.T
        return jax.tree_util.Partial(_quadratic, jax.numpy.asarray(matrix)), np.zeros(size)

    return build
