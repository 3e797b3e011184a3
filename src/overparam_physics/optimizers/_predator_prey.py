"""The predator–prey model of section 5.3: its force, and the chase as an optimiser."""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, ArrayLike, Float, Int32, PyTree

from .. import _noise, _state
from .._status import show

Force = Callable[[Float[Array, ""]], Float[Array, ""]]

_CONTACT = 1e-9  # closer than this, 1/d is held constant: its slope must fit float32
_JITTER_SEED: Any = np.uint32(0), np.uint32(0)


class PredatorForce(eqx.Module):
    r"""$V(d) = \frac{A}{1 + e^{c(d - l)}} + C\,\frac{e^{-\sigma d}}{d}$, equation 18.

    The size of the push on prey at a distance $d$: the `plateau` $A$ out to the `reach` $l$, where
    it ends with `steepness` $c$, plus a Yukawa core of `strength` $C$ and `screening` $\sigma$.
    It and its slope are finite at every distance.
    """

    plateau: Float[Array, ""]
    reach: Float[Array, ""]
    steepness: Float[Array, ""]
    strength: Float[Array, ""]
    screening: Float[Array, ""]

    def __init__(
        self,
        *,
        plateau: ArrayLike,
        reach: ArrayLike,
        steepness: ArrayLike,
        strength: ArrayLike,
        screening: ArrayLike,
    ) -> None:
        self.plateau = _state.scalar("plateau", plateau)
        self.reach = _state.scalar("reach", reach)
        self.steepness = _state.scalar("steepness", steepness)
        self.strength = _state.scalar("strength", strength)
        self.screening = _state.scalar("screening", screening)

    @classmethod
    def paper(cls, **changes: ArrayLike) -> "PredatorForce":
        """Section 5.3's constants, with any `changes`. They suit `landscapes.chase_wells` only."""
        constants = {"plateau": 0.3, "reach": 1, "steepness": 1e3, "strength": 10, "screening": 10}
        return cls(**constants | changes)

    def __call__(self, distance: ArrayLike) -> Float[Array, "..."]:
        distance = jnp.asarray(_state.floats(distance))
        core = jnp.exp(-self.screening * distance) / jnp.maximum(distance, _CONTACT)
        edge = jax.nn.sigmoid(self.steepness * (self.reach - distance))
        return self.plateau * edge + self.strength * core

    def __repr__(self) -> str:
        constants = ", ".join(f"{name}={show(value)}" for name, value in vars(self).items())
        return f"PredatorForce({constants})"


def separation(prey: PyTree, predator: PyTree) -> tuple[Float[Array, ""], PyTree]:
    """The distance, and the unit vector toward the prey. Both are zero on contact."""
    apart = optax.tree.sub(prey, predator)
    square = sum(_state.squared_norm(leaf.ravel()) for leaf in jax.tree.leaves(apart))
    distance = jnp.sqrt(jnp.where(square == 0, 1, square))
    return jnp.where(square == 0, 0, distance), optax.tree.scale(1 / distance, apart)


def push(force: Force, distance: Array, dt: Any) -> Float[Array, ""]:
    r"""The force, as it acts over a step.

    Under $C/d$ the gap grows by $\sqrt{2C\,dt}$ at most, but Euler's step is $C\,dt/d$. So a push
    that would more than triple the gap is cut to that law, and any other is left as it is.
    """
    size = force(distance)
    sudden = size * dt > 2 * distance
    return size * jnp.sqrt(jnp.where(sudden, 2 * distance / jnp.where(sudden, size * dt, 1), 1))


def jitter(distance: Array, normals: PyTree) -> PyTree:
    """A nudge for the predator, a little above rounding.

    A chase straightens until prey, predator and well are collinear to the last bit. The line is
    unstable, but nothing would leave it, and the prey would be pushed through the well.
    """
    size = 4e-9 if distance.dtype == np.float64 else 4e-5
    return optax.tree.scale(size * distance / _state.size_of(normals) ** 0.5, normals)


class ChaseState(NamedTuple):
    step: Int32[Array, ""]
    predator: PyTree


def predator_prey(
    learning_rate: optax.ScalarOrSchedule,
    *,
    force: Force,
    speed: ArrayLike,
    predator: PyTree | Callable[[PyTree], PyTree],
) -> optax.GradientTransformation:
    r"""Euler steps of $\dot x = -\nabla f + V(d)\,\hat n$, $\dot y = v\,\hat n$: equations 16–17.

    The parameters $x$ flee a predator $y$ at distance $d$, along $\hat n = (x - y)/d$.

    Args:
        force: $V$, such as a `PredatorForce`. `dynamics.constants_for` derives one for a loss.
        speed: the predator's, $v$.
        predator: its start, or a function from the initial parameters to that.
    """
    learning_rate = _state.setting("learning_rate", learning_rate, positive=True)
    speed = _state.scalar("speed", speed)
    _state.require_scalar("force", force, _state.floats(1))

    def init(params: PyTree) -> ChaseState:
        # A model is callable too, but has the structure of the parameters.
        is_function = callable(predator) and type(predator) is not type(params)
        start = _state.point("predator", predator(params) if is_function else predator)
        start = eqx.filter(start, eqx.is_inexact_array)
        if isinstance(params, list) and eqx.is_array(start):
            start = list(start)
        _state.require_alike("predator", start, "the parameters", params)
        # A copy, so that a training step may donate both.
        start = jax.tree.map(lambda y, x: jnp.array(y, x.dtype), start, params)
        return ChaseState(jnp.zeros((), jnp.int32), start)

    def update(
        grads: PyTree, state: ChaseState, params: PyTree = None
    ) -> tuple[PyTree, ChaseState]:
        if params is None:
            raise ValueError(
                "predator_prey needs the parameters: call update(grads, state, params)"
            )
        dt = _noise.at_step(learning_rate, state.step)
        distance, away = separation(params, state.predator)
        size = push(force, distance, dt)
        updates = jax.tree.map(lambda g, n: (dt * (size * n - g)).astype(g.dtype), grads, away)
        nudge = jitter(distance, _noise.normal(_JITTER_SEED, state.step, params))
        moved = optax.apply_updates(state.predator, optax.tree.add_scale(nudge, dt * speed, away))
        return updates, ChaseState(state.step + 1, moved)

    return optax.GradientTransformation(init, update)  # pyright: ignore[reportArgumentType]
