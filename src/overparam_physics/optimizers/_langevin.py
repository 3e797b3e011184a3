"""Langevin dynamics as an optimiser."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
import optax
from jaxtyping import Array, Int32, PRNGKeyArray, PyTree

from .. import _noise, _state


class ThermalState(NamedTuple):
    step: Int32[Array, ""]
    key: PRNGKeyArray


def thermal_noise(
    learning_rate: optax.ScalarOrSchedule, temperature: optax.ScalarOrSchedule, *, key: PRNGKeyArray
) -> optax.GradientTransformation:
    r"""$u \mapsto u + \sqrt{2\theta\alpha}\,\xi$: heat for any optimiser. Chain it last.

    After Adam, $dx = -\nabla f/\sqrt{v}\,dt + \sqrt{2\theta}\,dW$. There $\theta$ sets how fast
    parameters diffuse, and is not the temperature of a Gibbs measure: a coordinate feels
    $\theta\sqrt{v}$, with $\sqrt{v}$ its root-mean-square gradient. In a quadratic well with exact
    gradients its standard deviation tends to $\theta$ as $\alpha \to 0$, whatever the curvature.
    """
    learning_rate = _state.setting("learning_rate", learning_rate, positive=True)
    temperature = _state.setting("temperature", temperature)
    key = _state.typed_key(key)

    def init(params: PyTree) -> ThermalState:
        # A copy, so that a training step may donate its state.
        own = jr.wrap_key_data(jnp.array(jr.key_data(key)), impl=jr.key_impl(key))
        return ThermalState(jnp.zeros((), jnp.int32), own)

    def update(
        updates: PyTree, state: ThermalState, params: PyTree = None
    ) -> tuple[PyTree, ThermalState]:
        kick = _noise.thermal(
            _noise.at_step(temperature, state.step),
            _noise.at_step(learning_rate, state.step),
            _noise.normal(_noise.seed_of(state.key), state.step, updates),
        )
        return jax.tree.map(jnp.add, updates, kick), ThermalState(state.step + 1, state.key)

    return optax.GradientTransformation(init, update)  # pyright: ignore[reportArgumentType]


def langevin(
    learning_rate: optax.ScalarOrSchedule, temperature: optax.ScalarOrSchedule, *, key: PRNGKeyArray
) -> optax.GradientTransformation:
    r"""$x_{k+1} = x_k - \alpha\nabla f + \sqrt{2\theta\alpha}\,\xi_k$, equations 3 and 4.

    Samples $e^{-f/\theta}$ as $\alpha \to 0$; zero temperature is `optax.sgd`. The key lives in
    the state, so replicas under `vmap` each need their own; a sweep sees to that.
    """
    noise = thermal_noise(learning_rate, temperature, key=key)
    return optax.chain(optax.sgd(learning_rate), noise)
