"""The forces within a population: equations 11–14."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int32, PyTree

from .. import _noise, _state
from . import _ensemble
from ._gan import heat
from ._stepper import Clock
from ._value import GANValue

Terms = tuple[Callable[[Any], Array], Callable[[Any, Any], Array]]


class Crowd(eqx.Module):
    """An equation for the stepper, whose state is the slots of both kinds."""

    value: GANValue | Terms
    coupling: Float[Array, ""]
    temperatures: tuple[Any, Any]
    rest: tuple[PyTree, PyTree]
    counts: Int32[Array, "2"]

    @staticmethod
    def checked(value: Any, x: PyTree, y: PyTree, capacity: int) -> GANValue | Terms:
        if not isinstance(value, GANValue) and not (isinstance(value, tuple) and len(value) == 2):
            raise TypeError(f"value must be a GANValue or a pair of functions, got {value!r}")
        likelihood, interaction = _terms(value)
        _state.require_scalar("the likelihood in value", likelihood, x)
        _state.require_scalar("the interaction in value", interaction, x, y)
        if isinstance(value, GANValue):
            pairs = capacity if value.cell_volume is None else 1
            _ensemble.require_room(capacity * pairs * len(value.nodes), "lower capacity")
        return value

    def with_counts(self, counts: Array) -> "Crowd":
        return eqx.tree_at(lambda crowd: crowd.counts, self, counts)

    def field(self, particles: tuple[PyTree, PyTree]) -> tuple[PyTree, tuple[Array, Array, Array]]:
        r"""Both drifts, and each slot's $V_1$, $g\sum_b V_2$ and $g\sum_a V_2$."""
        capacity = len(jax.tree.leaves(particles)[0])
        weights = self.coupling * (jnp.arange(capacity) < self.counts[:, None])
        xs, ys = eqx.combine(particles, self.rest)
        likelihood, interaction = _terms(self.value)
        value = self.value

        if isinstance(value, GANValue) and value.cell_volume is not None:
            # The quadrature factorises, so each kind feels only the sum of the other.
            rejection = weights[0] @ eqx.filter_vmap(value.rejection)(xs)
            mass = weights[1] @ eqx.filter_vmap(value.weights)(ys)

            def danger(x: PyTree) -> Array:
                return jnp.sum(value.rejection(x) * mass)

            def food(y: PyTree) -> Array:
                return jnp.sum(value.weights(y) * rejection)
        else:

            def danger(x: PyTree) -> Array:
                return weights[1] @ eqx.filter_vmap(lambda y: interaction(x, y))(ys)

            def food(y: PyTree) -> Array:
                return weights[0] @ eqx.filter_vmap(lambda x: interaction(x, y))(xs)

        def climbed(x: PyTree) -> tuple[Array, tuple[Array, Array]]:
            terms = jnp.asarray(likelihood(x)), danger(x)
            return terms[0] + terms[1], terms

        up, terms = eqx.filter_vmap(eqx.filter_grad(climbed, has_aux=True))(xs)
        fed, down = eqx.filter_vmap(eqx.filter_value_and_grad(food))(ys)
        return (up, optax.tree.scale(-1, down)), (*terms, fed)

    def drift(self, clock: Clock, x: PyTree, seed: _noise.Seed) -> PyTree:
        return self.field(x)[0]

    def kick(self, clock: Clock, x: PyTree, normals: PyTree) -> PyTree:
        return heat(self.temperatures, (1, 1), clock, normals)


def _terms(value: GANValue | Terms) -> Terms:
    return (value.likelihood, value.interaction) if isinstance(value, GANValue) else value
