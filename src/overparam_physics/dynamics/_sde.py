"""The general equation of paper 2's appendix."""

from collections.abc import Callable
from typing import Any, Unpack

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from .. import _noise, _state
from ._paths import Options, Paths, integrate, one_start
from ._stepper import Clock


class _General(eqx.Module):
    velocity: Any
    noise: Any
    rest: PyTree

    def drift(self, clock: Clock, x: PyTree, seed: _noise.Seed) -> PyTree:
        velocity = self.velocity(clock.time, eqx.combine(x, self.rest))
        return eqx.filter(velocity, eqx.is_inexact_array)

    def kick(self, clock: Clock, x: PyTree, normals: PyTree) -> PyTree:
        dw = jax.tree.map(lambda leaf: jnp.sqrt(clock.dt).astype(leaf.dtype) * leaf, normals)
        kick = self.noise(clock.time, eqx.combine(x, self.rest), dw)
        return eqx.filter(kick, eqx.is_inexact_array)


def sde(
    drift: Callable[[Float[Array, ""], Any], PyTree],
    noise: Callable[[Float[Array, ""], Any, Any], PyTree],
    x0: PyTree,
    *,
    dt: optax.ScalarOrSchedule,
    steps: int,
    n_paths: int = 1,
    key: PRNGKeyArray,
    scheme: str = "euler",
    brownian: PyTree = None,
    **options: Unpack[Options],
) -> Paths:
    r"""$dx = b(t, x)\,dt + \sigma(t, x)\,dW$, in Itô's sense: equation A3.

    Args:
        drift: `drift(t, x)` is $b$, shaped like `x`.
        noise: `noise(t, x, dw)` is the product $\sigma\,dW$, shaped like `x`: `s * x * dw` for
            diagonal noise, `S @ dw` for a matrix.
        x0: an array or any pytree, a network included.
        dt: a number, or a schedule over the step count.
        scheme: `"euler"` (Euler–Maruyama, weak order 1) or `"heun"` (weak order 2 for additive
            noise, and still Itô's for any other).
        brownian: an array or pytree shaped like `dw`, where that isn't shaped like `x`.
        **options: what to keep; see `Options`.
    """
    x0 = _state.point("x0", x0)
    x = one_start("x0", x0, n_paths, options)
    arrays, rest = eqx.partition(x, eqx.is_inexact_array)
    brownian = None if brownian is None else _state.point("brownian", brownian)
    time, dw = _state.floats(0), arrays if brownian is None else brownian
    _state.require_alike("the result of drift", _state.output_of("drift", drift, time, x), "x0", x)
    kick = _state.output_of("noise", noise, time, x, dw)
    _state.require_alike("the result of noise", kick, "x0", x)
    return integrate(
        _General(drift, noise, rest),
        x0,
        options,
        dt=dt,
        steps=steps,
        n_paths=n_paths,
        key=key,
        scheme=scheme,
        brownian=brownian,
    )
