import jax
import jax.numpy as jnp
import jax.random as jr
import pytest

from overparam_physics import flatness

LOSS = flatness.BatchedLoss(lambda w, z: jnp.mean((w - z) ** 4), jnp.eye(3), 2)
CHAINS = {"temperature": 1, "confinement": 1, "dt": 0.1}


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("sharpness", {}),
        ("spectral_density", {}),
        ("sampled_free_energy", CHAINS),
        ("learning_coefficient", CHAINS),
        ("effective_temperature", {"learning_rate": 0.1, "batch_size": 2}),
        ("loss_plane", {}),
    ],
)
def test_traces_under_vmap(name, settings):
    def measure(params, key):
        return getattr(flatness, name)(LOSS, params, **settings, key=key)

    result = jax.eval_shape(jax.vmap(measure), jnp.ones((5, 3)), jr.split(jr.key(0), 5))
    assert {leaf.shape[0] for leaf in jax.tree.leaves(result)} == {5}
