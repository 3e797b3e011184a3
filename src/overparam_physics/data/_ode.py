"""Operator data from a forced ordinary differential equation."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, PyTree

from .. import _checks, _state
from ._dataset import Dataset
from ._operator import Forcing, Points, integrate, sample
from ._spaces import Chebyshev, GaussianRandomField, Space

if TYPE_CHECKING:
    import diffrax

Field = Callable[[Float[Array, ""], Float[Array, " state"], Float[Array, ""], Any], Any]


class _Equation(eqx.Module):
    field: Field
    args: PyTree
    start: Float[np.ndarray, " state"]
    horizon: Float[np.ndarray, ""]
    observe: Callable[[Array], Array]
    solver: "diffrax.AbstractSolver"
    tolerance: Float[np.ndarray, ""]

    def __call__(self, forcing: Forcing, points: Points) -> tuple[Array, Array]:
        def field(t: Array, state: Array) -> Array:
            return jnp.asarray(self.field(t, state, forcing(t / self.horizon), self.args), float)

        start = jnp.asarray(self.start)
        slope = _state.output_of("field", field, jnp.zeros(()), start)
        if slope.shape != start.shape:
            raise ValueError(
                f"field must return the shape of start, {start.shape}, got {slope.shape}"
            )
        states, solved = integrate(field, start, points[:, 0], self.solver, self.tolerance)
        return jax.vmap(lambda state: jnp.asarray(self.observe(state)))(states), solved


def _first(state: Float[Array, " state"]) -> Float[Array, ""]:
    return state.ravel()[0]


def forced_ode(
    field: Field,
    start: ArrayLike | list[float],
    n_train: int,
    n_test: int = 200,
    *,
    n_validation: int = 0,
    args: PyTree = None,
    observe: Callable[[Array], Array] = _first,
    space: Space = Chebyshev(),  # noqa: B008
    sensors: int = 100,
    horizon: float = 1.0,
    points: int = 1,
    aligned: bool = False,
    solver: "diffrax.AbstractSolver | None" = None,
    tolerance: float = 1e-9,
    key: PRNGKeyArray,
) -> Dataset:
    r"""Samples of the map from a forcing $u$ and a time $t$ to $\text{observe}(s(t))$, where

    $$\dot s = \text{field}(t, s, u(t), \text{args}), \quad s(0) = \text{start}.$$

    Times are uniform in [0, horizon]. Growing one split leaves the others unchanged, a larger
    split contains the smaller, and no forcing is in two. The solves run in float64, from the
    host; a failed one raises.

    Args:
        field: gives the derivative of the state, as an array or a tuple of numbers.
        n_train: the number of training samples; `n_test` and `n_validation` likewise.
        args: constants for `field`. As arrays, they can change without a new compilation.
        observe: the label, a number or a vector; by default the state's first component.
        space: of the forcings, stretched over [0, horizon].
        sensors: the number of evenly spaced times, both ends included, at which $u$ is given.
        points: the number of times for each forcing; that many samples in a row share one.
        aligned: all forcings share their times instead, and a sample is a whole forcing.
        solver: an adaptive diffrax solver, `Dopri8()` by default; `Kvaerno5()` if stiff.
        tolerance: of each step, relative and absolute.
    """
    import diffrax

    for name, function in (("field", field), ("observe", observe)):
        if not callable(function):
            raise TypeError(f"{name} must be a function, got {function!r}")
    with jax.enable_x64(True):
        initial = _state.point("start", start)
    if not eqx.is_array(initial):
        raise ValueError(f"start must be a number or an array of numbers, got {start!r}")
    solver = diffrax.Dopri8() if solver is None else solver
    if not isinstance(solver, diffrax.AbstractAdaptiveSolver):
        raise TypeError(f"solver must be an adaptive diffrax solver, got {solver!r}")
    horizon = _checks.number("horizon", horizon, positive=True)
    accuracy = np.asarray(_checks.number("tolerance", tolerance, positive=True))
    initial = np.asarray(initial, float)
    return sample(
        _Equation(field, args, initial, np.asarray(horizon), observe, solver, accuracy),
        [horizon],
        (n_train, n_test, n_validation),
        space=space,
        sensors=sensors,
        points=points,
        aligned=aligned,
        large_state=False,
        key=key,
    )


def _pendulum_field(t: Array, state: Float[Array, "2"], u: Array, spring: Array) -> Array:
    return jnp.stack([state[1], u - spring * jnp.sin(state[0])])


def pendulum(
    n_train: int,
    n_test: int = 200,
    *,
    n_validation: int = 0,
    spring: float = 1.0,
    terms: int = 20,
    sensors: int = 100,
    horizon: float = 1.0,
    key: PRNGKeyArray,
) -> Dataset:
    r"""Paper 1's data: the angle $s(t)$ of a pendulum that starts at rest at 0.

    $$\ddot s = -\text{spring} \cdot \sin s + u(t)$$

    The forcing is a random sum of `terms` Chebyshev polynomials on [0, horizon]. Inputs are
    `(u, t)`, of shapes (n, sensors) and (n, 1); targets have shape (n,). See `forced_ode`.
    """
    # Labels err by 1% of the tolerance up to time 1; later the swings amplify every error.
    tolerance = 1e-7 / min(max(_checks.number("horizon", horizon, positive=True), 1), 10) ** 5
    return forced_ode(
        _pendulum_field,
        [0.0, 0.0],
        n_train,
        n_test,
        n_validation=n_validation,
        args=np.asarray(_checks.number("spring", spring)),
        space=Chebyshev(terms),
        sensors=sensors,
        horizon=horizon,
        tolerance=tolerance,
        key=key,
    )


def _forcing_alone(t: Array, state: Array, u: Array, args: None) -> Array:
    return u


def antiderivative(
    n_train: int,
    n_test: int = 200,
    *,
    n_validation: int = 0,
    space: Space = GaussianRandomField(),  # noqa: B008
    sensors: int = 100,
    points: int = 1,
    aligned: bool = False,
    key: PRNGKeyArray,
) -> Dataset:
    r"""$s(t) = \int_0^t u$ on [0, 1], the first example of the DeepONet paper. See `forced_ode`."""
    return forced_ode(
        _forcing_alone,
        0.0,
        n_train,
        n_test,
        n_validation=n_validation,
        space=space,
        sensors=sensors,
        points=points,
        aligned=aligned,
        tolerance=1e-8,
        key=key,
    )
