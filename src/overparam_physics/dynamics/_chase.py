"""The predator–prey model as a dynamical system."""

from typing import Unpack

import equinox as eqx
import jax
import jax.random as jr
import optax
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, PyTree

from .. import _noise, _state
from ..optimizers._predator_prey import Force, jitter, push, separation
from ._paths import Options, Paths, integrate, one_start
from ._stepper import Clock


class _Chase(eqx.Module):
    potential: _state.Potential
    force: Force
    speed: Float[Array, ""]
    rest: PyTree

    def drift(self, clock: Clock, x: PyTree, seed: _noise.Seed) -> PyTree:
        distance, away = separation(*x)
        descent = jax.grad(lambda prey: -self.potential(eqx.combine(prey, self.rest)))(x[0])
        flight = optax.tree.add_scale(descent, push(self.force, distance, clock.dt), away)
        return flight, optax.tree.scale(self.speed, away)

    def kick(self, clock: Clock, x: PyTree, normals: PyTree) -> PyTree:
        return optax.tree.zeros_like(x[0]), jitter(separation(*x)[0], normals)


def chase(
    potential: _state.Potential,
    prey: PyTree,
    predator: PyTree,
    *,
    force: Force,
    speed: ArrayLike,
    dt: optax.ScalarOrSchedule,
    steps: int,
    n_paths: int = 1,
    key: PRNGKeyArray | None = None,
    scheme: str = "euler",
    **options: Unpack[Options],
) -> Paths:
    r"""$\dot x = -\nabla f + V(d)\,\hat n$, $\dot y = v\,\hat n$: equations 16–17.

    The state is `(prey, predator)`, at distance $d$, with $\hat n = (x - y)/d$; $V$ is the `force`
    and $v$ the `speed`. With Euler's scheme this is `optimizers.predator_prey`. `key` changes only
    a jitter, just above rounding, that keeps the two from becoming exactly collinear with a well.
    `scheme` and `options` are as in `sde`.
    """
    prey, predator = _state.point("prey", prey), _state.point("predator", predator)
    _state.require_alike("predator", predator, "prey", prey)
    single = one_start("prey", prey, n_paths, options)
    _state.require_scalar("potential", potential, single)
    _state.require_scalar("force", force, _state.floats(1))
    arrays, rest = eqx.partition(single, eqx.is_inexact_array)
    return integrate(
        _Chase(potential, force, _state.scalar("speed", speed), rest),
        (prey, predator),
        options,
        dt=dt,
        steps=steps,
        n_paths=n_paths,
        key=jr.key(0) if key is None else key,
        scheme=scheme,
        brownian=arrays,
    )
