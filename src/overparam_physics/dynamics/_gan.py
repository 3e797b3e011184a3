"""The GAN as two coupled Langevin equations."""

from collections.abc import Callable
from typing import Any, Unpack

import equinox as eqx
import jax
import optax
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, PyTree

from .. import _noise, _state
from ._paths import Options, Paths, integrate, one_start
from ._stepper import Clock
from ._value import GANValue


class _Game(eqx.Module):
    """The first player climbs `value`, and the second descends it."""

    value: Callable[..., Float[Array, ""]]
    temperatures: tuple[Any, Any]
    time_scales: tuple[Any, Any]
    rest: PyTree
    stochastic: bool

    def drift(self, clock: Clock, x: PyTree, seed: _noise.Seed) -> PyTree:
        key = [_noise.key_at(seed, clock.step)] if self.stochastic else []
        up, down = jax.grad(lambda x: self.value(*eqx.combine(x, self.rest), *key))(x)
        first, second = self.time_scales
        return optax.tree.scale(1 / first, up), optax.tree.scale(-1 / second, down)

    def kick(self, clock: Clock, x: PyTree, normals: PyTree) -> PyTree:
        return heat(self.temperatures, self.time_scales, clock, normals)


def heat(
    temperatures: tuple[Any, Any], time_scales: tuple[Any, Any], clock: Clock, normals: PyTree
) -> PyTree:
    """Each player's thermal noise."""
    return tuple(
        _noise.thermal(_noise.at_step(temperature, clock.step), clock.dt / scale, own)
        for temperature, scale, own in zip(temperatures, time_scales, normals, strict=True)
    )


def for_both(name: str, value: Any, check: Callable[..., Any], **rules: bool) -> tuple[Any, Any]:
    """One setting for both players, or a pair."""
    pair = value if isinstance(value, tuple | list) or getattr(value, "ndim", 0) else [value] * 2
    if len(pair) != 2:
        raise ValueError(f"{name} must be one value, or one for each player, got {value!r}")
    return check(name, pair[0], **rules), check(name, pair[1], **rules)


def gan(
    value: Callable[..., Float[Array, ""]],
    x0: PyTree,
    y0: PyTree,
    *,
    temperature: optax.ScalarOrSchedule | tuple[optax.ScalarOrSchedule, optax.ScalarOrSchedule],
    dt: optax.ScalarOrSchedule,
    steps: int,
    n_paths: int = 1,
    key: PRNGKeyArray,
    time_scale: ArrayLike | tuple[ArrayLike, ArrayLike] = 1.0,
    stochastic: bool = False,
    scheme: str = "heun",
    **options: Unpack[Options],
) -> Paths:
    r"""$dx = \nabla_x V\,dt + \sqrt{2\theta}\,dW$, $dy = -\nabla_y V\,dt + \sqrt{2\theta}\,dW'$.

    Equations 9–10, for the state `(x, y)`: the discriminator and the generator.

    Args:
        value: `value(x, y)` is $V$; `GANValue` is that of equation 8.
        temperature: one for both players, or a pair.
        time_scale: likewise. A player with time scale $\tau$ moves by $dt/\tau$ in each step.
        stochastic: call `value(x, y, key)`, with a new key for each step and path.
        scheme: as in `sde`. Heun's is the default because Euler's spirals out of a rotation.
        **options: what to keep; see `Options`.
    """
    start = _state.point("x0", x0), _state.point("y0", y0)
    single = one_start("x0 and y0", start, n_paths, options)
    _state.require_scalar("value", value, *single, *([_state.typed_key(key)] if stochastic else []))
    if isinstance(value, GANValue):
        value._check_outputs(start[0], stacked=options.get("per_path", False))
    equation = _Game(
        value,
        for_both("temperature", temperature, _state.setting),
        for_both("time_scale", time_scale, _state.scalar, positive=True),
        eqx.filter(start, eqx.is_inexact_array, inverse=True),
        bool(stochastic),
    )
    return integrate(
        equation, start, options, dt=dt, steps=steps, n_paths=n_paths, key=key, scheme=scheme
    )
