"""Operator data from a forced ordinary differential equation."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray, PyTree

from .. import _checks
from .._threads import cores
from ._dataset import Dataset, Split
from ._spaces import Chebyshev

Field = Callable[[Float[Array, ""], Float[Array, " state"], Float[Array, ""], Any], Array]

# Samples are solved in blocks of one size: memory stays flat, there is one compilation, and a
# sample doesn't depend on how many others were asked for.
_BLOCK = 256
_MAX_SOLVER_STEPS = 20_000


@eqx.filter_jit
def _solve_block(
    field: Field,
    args: PyTree,
    start: Float[Array, " state"],
    space: Chebyshev,
    sensors: int,
    horizon: Float[Array, ""],
    key: PRNGKeyArray,
    first: Array,
) -> tuple[Float[Array, "n sensors"], Float[Array, "n 1"], Float[Array, " n"], Bool[Array, " n"]]:
    def solve(index: Array) -> tuple[Array, Array, Array, Array]:
        function_key, time_key = jr.split(jr.fold_in(key, index))
        coefficients = space.draw(function_key)
        # Rounded first, so that the label belongs to the time that a float32 user sees.
        time = (horizon * jr.uniform(time_key, dtype=jnp.float32)).astype(jnp.float32).astype(float)
        solution = diffrax.diffeqsolve(
            diffrax.ODETerm(
                lambda t, s, _: field(
                    jnp.asarray(t), s, space.evaluate(coefficients, t / horizon), args
                )
            ),
            diffrax.Tsit5(),
            t0=0.0,
            t1=time,
            dt0=horizon / 100,
            y0=start,
            stepsize_controller=diffrax.PIDController(rtol=1e-9, atol=1e-9),
            max_steps=_MAX_SOLVER_STEPS,
            adjoint=diffrax.ForwardMode(),
            throw=False,
        )
        label = jnp.asarray(solution.ys)[0, 0]
        solved = (solution.result == diffrax.RESULTS.successful) & jnp.isfinite(label)
        return space.evaluate(coefficients, jnp.linspace(0, 1, sensors)), time[None], label, solved

    return jax.vmap(solve)(first + jnp.arange(_BLOCK))


def forced_ode(
    field: Field,
    start: ArrayLike | list[float],
    n_train: int,
    n_test: int = 200,
    *,
    n_validation: int = 0,
    args: PyTree = None,
    space: Chebyshev = Chebyshev(),  # noqa: B008
    sensors: int = 100,
    horizon: float = 1.0,
    key: PRNGKeyArray,
) -> Dataset:
    r"""Samples of the map from a forcing $u$ and a time $t$ to $s_1(t)$, where

    $$\dot s = \text{field}(t, s, u(t), \text{args}), \quad s(0) = \text{start}.$$

    Each sample has its own forcing and one uniform time in [0, horizon]. Growing one split leaves
    the others unchanged, and a larger split contains the smaller. The solves run in float64,
    from the host; a failed one raises.
    """
    sizes = {
        "train": _checks.count("n_train", n_train),
        "test": _checks.count("n_test", n_test),
        "validation": _checks.count("n_validation", n_validation, minimum=0),
    }
    sensors = _checks.count("sensors", sensors, minimum=2)
    horizon = _checks.number("horizon", horizon, positive=True)
    dtype = jnp.result_type(float)

    def draw(name: str, size: int, key: PRNGKeyArray) -> Split:
        u, t, labels = (np.empty((size, *shape), dtype) for shape in [(sensors,), (1,), ()])

        def fill(first: int) -> None:
            with jax.enable_x64(True):
                problem = field, args, np.asarray(start, float), space, sensors, np.asarray(horizon)
                block = _solve_block(*problem, key, np.asarray(first))  # pyright: ignore[reportArgumentType]
            *columns, solved = (np.asarray(column)[: size - first] for column in block)
            if not solved.all():
                raise RuntimeError(
                    f"the solve failed for {name} sample {first + solved.argmin()}: the solution "
                    f"blows up or needs over {_MAX_SOLVER_STEPS} steps; try a shorter horizon"
                )
            for array, column in zip((u, t, labels), columns, strict=True):
                array[first : first + _BLOCK] = column

        with ThreadPoolExecutor(cores()) as pool:
            list(pool.map(fill, range(0, size, _BLOCK)))
        return jax.device_put(Split((u, t), labels))  # pyright: ignore[reportArgumentType]

    keys = dict(zip(sizes, jr.split(key, 3), strict=True))
    splits = {name: draw(name, size, keys[name]) for name, size in sizes.items() if size}
    return Dataset(splits["train"], splits["test"], splits.get("validation"))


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
        key=key,
    )
