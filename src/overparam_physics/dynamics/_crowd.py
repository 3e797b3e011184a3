"""The forces within a population: equations 11–14."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array, Float, Int32, PyTree

from .. import _noise, _state
from .._execution import on_cpu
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
        value, (likelihood, interaction) = self.value, _terms(self.value)

        def living(kind: int, function: Callable[[PyTree], Any]) -> tuple[PyTree, PyTree]:
            def whole(particle: PyTree) -> Any:
                return function(eqx.combine(particle, self.rest[kind]))

            return _over_living(whole, particles[kind], self.counts[kind], self.coupling)

        def climb(x: PyTree, danger: Callable[[PyTree], tuple[Array, Any]]) -> tuple[PyTree, Any]:
            def height(x: PyTree) -> tuple[Array, Any]:
                first, (second, shared) = jnp.asarray(likelihood(x)), danger(x)
                return first + second, (first, second, shared)

            up, (*terms, shared) = eqx.filter_grad(height, has_aux=True)(x)
            return (up, *terms), shared

        if isinstance(value, GANValue) and value.cell_volume is not None:
            # The quadrature factorises, so each kind feels only the sum of the other.
            mass = living(1, lambda y: (None, value.weights(y)))[1]

            def danger(x: PyTree) -> tuple[Array, Any]:
                own = value._rejection(x)
                return own @ mass, own

            def food(y: PyTree) -> Array:
                return value.weights(y) @ rejection
        else:
            xs, ys = eqx.combine(particles, self.rest)
            slots = jnp.arange(len(jax.tree.leaves(particles)[0]))
            weights = self.coupling * (slots < self.counts[:, None])

            def danger(x: PyTree) -> tuple[Array, Any]:
                return weights[1] @ eqx.filter_vmap(lambda y: interaction(x, y))(ys), None

            def food(y: PyTree) -> Array:
                return weights[0] @ eqx.filter_vmap(lambda x: interaction(x, y))(xs)

        (up, *terms), rejection = living(0, lambda x: climb(x, danger))
        fed, down = living(1, lambda y: (eqx.filter_value_and_grad(food)(y), None))[0]
        return (up, optax.tree.scale(-1, down)), (*terms, fed)

    def drift(self, clock: Clock, x: PyTree, seed: _noise.Seed) -> PyTree:
        return self.field(x)[0]

    def kick(self, clock: Clock, x: PyTree, normals: PyTree) -> PyTree:
        return heat(self.temperatures, (1, 1), clock, normals)


def _over_living(
    function: Callable[[PyTree], tuple[PyTree, PyTree]], slots: PyTree, count: Array, weight: Array
) -> tuple[PyTree, PyTree]:
    """`function`'s first result for each slot, and its second summed over the first `count`.

    It goes by batches and stops after the last living particle, so spare capacity costs little.
    """
    capacity = len(jax.tree.leaves(slots)[0])
    size = min(capacity, (128 if capacity < 1024 else 256) if on_cpu() else 4096)
    batched = jax.jit(jax.vmap(function))

    def take(first: Any) -> PyTree:
        return jax.tree.map(lambda leaf: lax.dynamic_slice_in_dim(leaf, first, size), slots)

    def batch(number: Any, results: tuple[PyTree, PyTree]) -> tuple[PyTree, PyTree]:
        first = jnp.minimum(number * size, capacity - size)  # the last may overlap
        own, shared = batched(take(first))
        index = first + jnp.arange(size)
        weights = weight * ((index >= number * size) & (index < count))
        return (
            jax.tree.map(
                lambda a, b: lax.dynamic_update_slice_in_dim(a, b, first, 0), results[0], own
            ),
            jax.tree.map(lambda a, b: a + (weights @ b).astype(a.dtype), results[1], shared),
        )

    own, shared = jax.eval_shape(batched, take(0))
    zeros = (
        jax.tree.map(lambda leaf: jnp.zeros((capacity, *leaf.shape[1:]), leaf.dtype), own),
        jax.tree.map(lambda leaf: jnp.zeros(leaf.shape[1:], leaf.dtype), shared),
    )
    return (
        batch(0, zeros) if size == capacity else lax.fori_loop(0, -(-count // size), batch, zeros)
    )


def _terms(value: GANValue | Terms) -> Terms:
    return (value.likelihood, value.interaction) if isinstance(value, GANValue) else value
