"""Harmonic free energies, and the rates that follow from them."""

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PyTree

from .. import _checks, _state
from .._status import show
from ..landscapes._critical import CriticalPoint, examine, position_of
from ._gibbs import Thermodynamics

_KINDS = "a minimum", "a saddle of index one"
_examine = eqx.filter_jit(examine)


def _harmonic(point: CriticalPoint, index: int, temperature: Array) -> Thermodynamics:
    stable = point.eigenvalues[index:]
    energy = point.value + len(stable) * temperature / 2
    entropy = jnp.sum(1 + jnp.log(2 * jnp.pi * temperature / stable)) / 2
    return Thermodynamics(energy, entropy, energy - temperature * entropy)


def _accept(name: str, point: CriticalPoint, index: int, tolerance: ArrayLike) -> Array:
    """Whether `point` is critical to within an energy of `tolerance`, and has this index."""
    rounding = jnp.finfo(point.value.dtype).eps * jnp.abs(point.value)
    right_index, critical = point.index == index, point.offset <= jnp.abs(tolerance) + rounding
    if not _checks.is_traced((right_index, critical)):
        if not right_index:
            raise ValueError(
                f"{name} must be {_KINDS[index]}, but the Hessian there has eigenvalues "
                f"{show(point.eigenvalues)}"
            )
        if not critical:
            raise ValueError(
                f"{name} must be {_KINDS[index]}, but the gradient doesn't vanish there; refine it "
                f"with landscapes.find_{('minimum', 'saddle')[index]}"
            )
    return right_index & critical


def harmonic(
    potential: _state.Potential, point: PyTree, *, temperature: ArrayLike, saddle: bool = False
) -> Thermodynamics:
    r"""$F = f + \frac\theta2 \sum_i \log\frac{\lambda_i}{2\pi\theta}$, in any dimension.

    At a minimum the sum is over all the Hessian's eigenvalues. With `saddle=True` it leaves out
    the negative one, which gives the free energy of the dividing surface.
    """
    temperature = _state.scalar("temperature", temperature, positive=True)
    found, index = _examine(potential, position_of("point", potential, point)), int(saddle)
    valid = _accept("point", found, index, 1e-3 * temperature)
    return _harmonic(found, index, jnp.where(valid, temperature, jnp.nan))


def eyring_factor(
    well: Thermodynamics | ArrayLike,
    surface: Thermodynamics | ArrayLike,
    *,
    temperature: ArrayLike,
    log: bool = False,
) -> Float[Array, ""]:
    r"""$e^{-(F_1 - F_0)/\theta}$, equation 6, or with `log=True` its logarithm.

    $F_0$ is the free energy of the `well` and $F_1$ that of the dividing `surface`, which has one
    dimension fewer. The factor is the Gibbs density on that surface: proportional to the rate,
    not equal to it.
    """
    temperature = _state.scalar("temperature", temperature, positive=True)
    low, high = (
        jnp.asarray(state.free_energy if isinstance(state, Thermodynamics) else state)
        for state in (well, surface)
    )
    return (low - high) / temperature if log else jnp.exp((low - high) / temperature)


def eyring_kramers(
    potential: _state.Potential,
    minimum: PyTree,
    saddle: PyTree,
    *,
    temperature: ArrayLike,
    log: bool = False,
) -> Float[Array, ""]:
    r"""$k = \frac{|\lambda_s|}{2\pi} \sqrt{\frac{\det H_m}{|\det H_s|}}\, e^{-\Delta f/\theta}$.

    The rate of escape from a well over one saddle. Exact as the temperature goes to zero; about
    10% off at a barrier of five temperatures. `log=True` gives $\log k$, which doesn't underflow.
    """
    temperature = _state.scalar("temperature", temperature, positive=True)
    minimum = position_of("minimum", potential, minimum)
    saddle = position_of("saddle", potential, saddle)
    _state.require_alike("saddle", saddle, "minimum", minimum)
    bottom, top = _examine(potential, minimum), _examine(potential, saddle)
    barrier = top.value - bottom.value
    valid = _accept("minimum", bottom, 0, 1e-4 * barrier) & _accept(
        "saddle", top, 1, 1e-4 * barrier
    )
    if not _checks.is_traced(barrier) and barrier <= 0:
        raise ValueError(f"saddle must lie above minimum, but the barrier is {show(barrier)}")
    # Eigenvalues are paired off first: in high dimension each determinant dwarfs their ratio.
    ratio = jnp.sum(jnp.log(bottom.eigenvalues / jnp.abs(top.eigenvalues)))
    exponent = jnp.log(-top.eigenvalues[0] / (2 * jnp.pi)) + ratio / 2 - barrier / temperature
    exponent = jnp.where(valid & (barrier > 0), exponent, jnp.nan)
    return exponent if log else jnp.exp(exponent)
