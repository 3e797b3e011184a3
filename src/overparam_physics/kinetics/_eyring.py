"""Harmonic free energies, and the rates that follow from them."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, PyTree

from .. import _checks, _state
from .._execution import compiled
from .._status import show
from ..landscapes._critical import CriticalPoint, examine, position_of
from ._gibbs import Thermodynamics

_KINDS = "a minimum", "a saddle of index one"


def _tests(point: CriticalPoint, index: int, tolerance: ArrayLike) -> Bool[Array, "2"]:
    """Whether `point` has this index, and is critical to within an energy of `tolerance`."""
    rounding = jnp.finfo(point.value.dtype).eps * jnp.abs(point.value)
    return jnp.array([point.index == index, point.offset <= jnp.abs(tolerance) + rounding])


def _require(name: str, index: int, eigenvalues: Array, tests: Bool[Array, "2"]) -> None:
    if _checks.is_traced(tests):
        return
    right_index, critical = np.asarray(tests)
    if not right_index:
        raise ValueError(
            f"{name} must be {_KINDS[index]}, but the Hessian there has eigenvalues "
            f"{show(eigenvalues)}"
        )
    if not critical:
        raise ValueError(
            f"{name} must be {_KINDS[index]}, but the gradient doesn't vanish there; refine it "
            f"with landscapes.find_{('minimum', 'saddle')[index]}"
        )


@compiled
def _harmonic(
    potential: _state.Potential, point: PyTree, index: int, temperature: ArrayLike
) -> tuple[Thermodynamics, Array, Array]:
    found = examine(potential, point)
    tests, stable = _tests(found, index, 1e-3 * temperature), found.eigenvalues[index:]
    temperature = jnp.where(tests.all(), temperature, jnp.nan)
    energy = found.value + len(stable) * temperature / 2
    entropy = jnp.sum(1 + jnp.log(2 * jnp.pi * temperature / stable)) / 2
    return Thermodynamics(energy, entropy, energy - temperature * entropy), found.eigenvalues, tests


def harmonic(
    potential: _state.Potential, point: PyTree, *, temperature: ArrayLike, saddle: bool = False
) -> Thermodynamics:
    r"""$F = f + \frac\theta2 \sum_i \log\frac{\lambda_i}{2\pi\theta}$, in any dimension.

    At a minimum the sum is over all the Hessian's eigenvalues. With `saddle=True` it leaves out
    the negative one, which gives the free energy of the dividing surface.
    """
    temperature = _state.scalar("temperature", temperature, positive=True)
    point, index = position_of("point", potential, point), int(saddle)
    result, *checks = _harmonic(potential, point, index, temperature)
    _require("point", index, *checks)
    return result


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


@compiled
def _rate(
    potential: _state.Potential, minimum: PyTree, saddle: PyTree, temperature: ArrayLike, log: bool
) -> tuple[Array, Array, list[tuple[Array, Array]]]:
    bottom, top = examine(potential, minimum), examine(potential, saddle)
    barrier = top.value - bottom.value
    tests = _tests(bottom, 0, 1e-4 * barrier), _tests(top, 1, 1e-4 * barrier)
    # Eigenvalues are paired off first: in high dimension each determinant dwarfs their ratio.
    ratio = jnp.sum(jnp.log(bottom.eigenvalues / jnp.abs(top.eigenvalues)))
    exponent = jnp.log(-top.eigenvalues[0] / (2 * jnp.pi)) + ratio / 2 - barrier / temperature
    exponent = jnp.where(jnp.array(tests).all() & (barrier > 0), exponent, jnp.nan)
    checks = [(bottom.eigenvalues, tests[0]), (top.eigenvalues, tests[1])]
    return exponent if log else jnp.exp(exponent), barrier, checks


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
    rate, barrier, (bottom, top) = _rate(potential, minimum, saddle, temperature, bool(log))
    _require("minimum", 0, *bottom)
    _require("saddle", 1, *top)
    if not _checks.is_traced(barrier) and float(barrier) <= 0:
        raise ValueError(f"saddle must lie above minimum, but the barrier is {show(barrier)}")
    return rate
