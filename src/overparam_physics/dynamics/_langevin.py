"""Overdamped Langevin dynamics, and the paper's cooling."""

from typing import Any, Unpack

import equinox as eqx
import jax
import optax
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, PyTree

from .. import _noise, _state
from ._paths import Options, Paths, integrate, one_start
from ._stepper import Clock


class Langevin(eqx.Module):
    potential: _state.Potential
    temperature: Any
    rest: PyTree

    def drift(self, clock: Clock, x: PyTree, seed: _noise.Seed) -> PyTree:
        return jax.grad(lambda x: -self.potential(eqx.combine(x, self.rest)))(x)

    def kick(self, clock: Clock, x: PyTree, normals: PyTree) -> PyTree:
        return _noise.thermal(_noise.at_step(self.temperature, clock.step), clock.dt, normals)


def langevin(
    potential: _state.Potential,
    x0: PyTree,
    *,
    temperature: optax.ScalarOrSchedule,
    dt: optax.ScalarOrSchedule,
    steps: int,
    n_paths: int = 1,
    key: PRNGKeyArray,
    scheme: str = "euler",
    **options: Unpack[Options],
) -> Paths:
    r"""$dx = -\nabla f\,dt + \sqrt{2\theta}\,dW$, equation 4.

    `temperature` and `dt` are numbers or schedules over the step count; changing a number doesn't
    recompile. Zero temperature is gradient descent. `scheme` and `options` are as in `sde`.
    """
    x0 = _state.point("x0", x0)
    _state.require_scalar("potential", potential, one_start("x0", x0, n_paths, options))
    rest = eqx.filter(x0, eqx.is_inexact_array, inverse=True)
    equation = Langevin(potential, _state.setting("temperature", temperature), rest)
    return integrate(
        equation, x0, options, dt=dt, steps=steps, n_paths=n_paths, key=key, scheme=scheme
    )


class _Annealing(eqx.Module):
    initial: Float[Array, ""]

    def __call__(self, step: ArrayLike) -> Float[Array, ""]:
        return self.initial / (1 + step) ** 0.5


def annealing(variance: ArrayLike, dt: ArrayLike) -> optax.Schedule:
    r"""$\theta_k = T / (2\alpha\sqrt{1 + k})$, the cooling of section 5.2.

    The paper's "temperature" $T$ is the `variance` of the first step's noise, and $\alpha$ is the
    step `dt`. Changing either doesn't recompile.
    """
    variance, dt = _state.scalar("variance", variance), _state.scalar("dt", dt, positive=True)
    return _Annealing(_state.floats(variance / (2 * dt)))
