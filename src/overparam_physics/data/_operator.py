"""Samples of a solution operator: random functions, random points, and one solve a function."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from .. import _checks, _state
from .._execution import in_threads, on_cpu
from ._dataset import Dataset, Split
from ._spaces import Space

if TYPE_CHECKING:
    import diffrax

MAX_SOLVER_STEPS = 20_000
_BLOCKS_SORTED = 8

Forcing = Callable[[Array], Array]
Points = Float[Array, "points coordinates"]
# From a function on [0, 1] and points, to the labels there and whether the solve succeeded.
Solve = Callable[[Forcing, Points], tuple[Float[Array, "points ..."], Bool[Array, ""]]]


def integrate(
    field: Callable[[Array, Array], Array],
    start: Float[Array, " state"],
    times: Float[Array, " points"],
    solver: "diffrax.AbstractSolver",
    tolerance: Any,
) -> tuple[Float[Array, "points state"], Bool[Array, ""]]:
    """The solution from time 0 at each of `times`, in any order, and whether it succeeded."""
    import diffrax

    order, saveat = jnp.zeros(1, int), diffrax.SaveAt(t1=True)
    controller = diffrax.PIDController(rtol=tolerance, atol=tolerance, safety=0.8)
    if len(times) > 1:
        order = jnp.argsort(times)
        saveat = diffrax.SaveAt(ts=times[order])
        # Steps land on the times, since nothing controls the error of interpolating.
        controller = diffrax.ClipStepSizeController(controller, step_ts=times[order])
    solution = diffrax.diffeqsolve(
        diffrax.ODETerm(lambda t, state, _: field(jnp.asarray(t), state)),
        solver,
        t0=0.0,
        t1=times.max(),
        dt0=times.max() / 50,
        y0=start,
        saveat=saveat,
        stepsize_controller=controller,
        max_steps=MAX_SOLVER_STEPS + len(times),
        adjoint=diffrax.ForwardMode(),
        throw=False,
    )
    states = jnp.asarray(solution.ys)
    return states.at[order].set(states), jnp.asarray(solution.result == diffrax.RESULTS.successful)


class Operator(eqx.Module):
    """An equation, and how it is sampled. Function `index` depends on the split's key alone."""

    solve: Solve
    extent: Float[np.ndarray, " coordinates"]  # points are uniform from 0 to here; time is last
    space: Space
    sensors: int
    points: int
    shared_key: PRNGKeyArray | None  # for the points, if they are aligned
    block: int  # functions solved in one call: memory stays flat, and there is one compilation
    together: bool  # whether they are vmapped

    def draw(self, key: PRNGKeyArray, index: Array) -> tuple[Array, Points]:
        function_key, point_key = jr.split(jr.fold_in(key, index))
        point_key = point_key if self.shared_key is None else self.shared_key
        unit = jr.uniform(point_key, (self.points, len(self.extent)), jnp.float32)
        # Rounded first, so that a label belongs to the point that a float32 user sees.
        return self.space.draw(function_key), (unit * self.extent).astype("float32").astype(float)


@eqx.filter_jit
def _draw(operator: Operator, key: PRNGKeyArray, first: np.ndarray) -> tuple[Array, Array, Array]:
    """The coefficients, points and sensor values of the next few blocks of functions."""
    indices = jnp.arange(_BLOCKS_SORTED * operator.block) + first
    coefficients, points = jax.vmap(operator.draw, (None, 0))(key, indices)
    at_sensors = jax.vmap(operator.space.evaluate, (0, None))
    return coefficients, points, at_sensors(coefficients, jnp.linspace(0, 1, operator.sensors))


@eqx.filter_jit
def _solve(operator: Operator, coefficients: Array, points: Array) -> tuple[Array, Array]:
    def one(coefficients: Array, points: Points) -> tuple[Array, Array]:
        labels, solved = operator.solve(partial(operator.space.evaluate, coefficients), points)
        return labels, solved & jnp.isfinite(labels.astype("float32")).all()

    if operator.together:
        return jax.vmap(one, (-1, 0))(jnp.moveaxis(coefficients, 0, -1), points)  # 10% faster
    return jax.lax.map(lambda pair: one(*pair), (coefficients, points))


def _split(operator: Operator, name: str, size: int, key: PRNGKeyArray) -> Split:
    dtype, aligned = jnp.result_type(float), operator.shared_key is not None
    each = 1 if aligned else operator.points  # samples from one function
    count, stride = -(-size // each), _BLOCKS_SORTED * operator.block

    def solve(first: int) -> list[np.ndarray]:
        with jax.enable_x64(True):
            coefficients, points, u = jax.device_get(_draw(operator, key, np.asarray(first)))
            # A block lasts as long as its longest solve, so like goes with like.
            order = points[: count - first, :, -1].max(axis=1).argsort()
            blocks = np.pad(order, (0, -len(order) % operator.block), "edge")
            results = [
                _solve(operator, coefficients[rows], points[rows])
                for rows in blocks.reshape(-1, operator.block)
            ]
        labels, solved = (np.concatenate(x)[order.argsort()] for x in zip(*results, strict=True))
        if not solved.all():
            raise RuntimeError(
                f"the solve failed for {name} sample {(first + solved.argmin()) * each}: the "
                f"solution blows up, or is so stiff that it needs over {MAX_SOLVER_STEPS} steps"
            )
        return [u[: len(order)], points[: len(order)], labels]

    # The first few alone: they compile, and show the shapes.
    head = solve(0)
    u, points, labels = arrays = [np.empty((count, *x.shape[1:]), dtype) for x in head]

    def fill(first: int) -> None:
        for array, rows in zip(arrays, solve(first) if first else head, strict=True):
            array[first : first + stride] = rows

    in_threads(fill, range(0, count, stride))
    if aligned:
        return jax.device_put(Split((u, points[0]), labels, aligned=True))  # pyright: ignore[reportArgumentType]
    points, labels = (x.reshape(-1, *x.shape[2:])[:size] for x in (points, labels))
    u = u if each == 1 else u.repeat(each, axis=0)[:size]
    return jax.device_put(Split((u, points), labels))  # pyright: ignore[reportArgumentType]


def sample(
    solve: Solve,
    extent: list[float],
    sizes: tuple[Any, Any, Any],
    *,
    space: Space,
    sensors: int,
    points: int,
    aligned: bool,
    large_state: bool,
    key: PRNGKeyArray,
) -> Dataset:
    """Check what every equation shares, and draw the splits."""
    counts = {
        name: _checks.count(f"n_{name}", size, minimum=int(name != "validation"))
        for name, size in zip(("train", "test", "validation"), sizes, strict=True)
    }
    if not isinstance(space, Space) or isinstance(space, type):
        raise TypeError(f"space must be like Chebyshev() or GaussianRandomField(), got {space!r}")
    sensors, points = _checks.count("sensors", sensors, minimum=2), _checks.count("points", points)
    *keys, shared_key = jr.split(_state.typed_key(key), 4)
    shared_key = shared_key if aligned else None
    if on_cpu():  # a large state fills a core's vector units alone
        block, together = (2, False) if large_state else (128, True)
    else:
        block, together = 128 if large_state else 1024, True
    operator = Operator(
        solve, np.array(extent), space, sensors, points, shared_key, block, together
    )
    splits = {
        name: _split(operator, name, size, split_key)
        for (name, size), split_key in zip(counts.items(), keys, strict=True)
        if size
    }
    return Dataset(splits["train"], splits["test"], splits.get("validation"))
