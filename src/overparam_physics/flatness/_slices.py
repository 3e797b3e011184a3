"""The loss along a line, over a plane, and between two solutions."""

from collections.abc import Sequence
from typing import Literal

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from .. import _checks, _noise, _state
from .._execution import compiled
from .._status import show
from ..models import partition
from ._objective import Loss, Objective, finite, objective, ravel

Normalisation = Literal["weight", "filter"]


class Slice(eqx.Module):
    """The loss on a line or a plane; `losses[i, j]` is at `steps[i]` and `steps[j]`."""

    steps: Float[Array, " point"]
    losses: Float[Array, " point"] | Float[Array, "point point"]

    def __repr__(self) -> str:
        return (
            f"Loss from {show(jnp.nanmin(self.losses))} to {show(jnp.nanmax(self.losses))}, "
            f"on {' × '.join(map(str, self.losses.shape))} points within {show(self.steps.max())}"
        )


class Barrier(eqx.Module):
    """The loss on the straight path from one solution, at step 0, to another, at step 1."""

    steps: Float[Array, " point"]
    losses: Float[Array, " point"]
    height: Float[Array, ""]
    position: Float[Array, ""]

    def __repr__(self) -> str:
        return f"Barrier of {show(self.height)}, at {show(self.position, 2)} of the way"


def _random_direction(params: PyTree, normalise: Normalisation, key: Array, which: int) -> PyTree:
    weights = partition(params)[0]

    def scale(weight: Array, draw: Array) -> Array:
        if normalise == "weight":
            return weight * draw
        axes = tuple(range(weight.ndim > 1, weight.ndim))
        squares = [jnp.sum(x**2, axis=axes, keepdims=True) for x in (weight, draw)]
        return draw * jnp.sqrt(squares[0] / squares[1])

    return jax.tree.map(scale, weights, _noise.normal(_noise.seed_of(key), which, weights))


@compiled
def _scan(
    problem: Objective,
    directions: list[PyTree | None],
    normalise: Normalisation,
    radius: Array,
    points: int,
    key: Array | None,
) -> Slice:
    if key is not None:
        directions = [
            _random_direction(problem.params, normalise, key, i) for i in range(len(directions))
        ]
    center, rows = problem.center, jnp.stack([ravel(direction)[0] for direction in directions])
    steps = (radius * jnp.linspace(-1, 1, points)).astype(center.dtype)
    grid = jnp.stack(jnp.meshgrid(*[steps] * len(rows), indexing="ij"), axis=-1)
    losses = problem.in_blocks(
        jax.vmap(lambda at: problem(center + at @ rows)), grid.reshape(-1, len(rows))
    )
    return Slice(steps, losses.reshape(grid.shape[:-1]))


def _slice(
    loss: Loss,
    params: PyTree,
    directions: list[PyTree | None],
    normalise: Normalisation,
    radius: float,
    points: int,
    key: PRNGKeyArray | None,
) -> Slice:
    points = _checks.count("points", points, minimum=3)
    radius = _state.scalar("radius", radius, positive=True)
    _state.choice("normalise", normalise, ("weight", "filter"))
    problem = objective(loss, params)
    trainable = partition(problem.params)[0]
    if (key is None) == (directions[0] is None):
        raise ValueError("give either a key, for random directions, or your own directions")
    if key is None:
        directions = [_state.point("direction", direction) for direction in directions]
        for direction in directions:
            _state.require_alike("direction", partition(direction)[0], "params", trainable)
    else:
        key = _state.typed_key(key)
        weights = jax.tree.leaves(trainable)
        if not _checks.is_traced(weights) and not any(np.asarray(w).any() for w in weights):
            raise ValueError("params are all zero, so they give no scale; pass a direction")
    return _scan(finite(problem), directions, normalise, jnp.asarray(radius), points, key)


def loss_line(
    loss: Loss,
    params: PyTree,
    direction: PyTree | None = None,
    *,
    key: PRNGKeyArray | None = None,
    radius: float = 0.5,
    points: int = 41,
    normalise: Normalisation = "weight",
) -> Slice:
    r"""$f(w + t\,v)$ for $|t| \le$ `radius`.

    Your own `direction` is used as it is. With a `key`, $v$ is Gaussian and normalised: by
    `"weight"`, $v_i = w_i \xi_i$, which no rescaling of a ReLU net changes and whose mean
    curvature is `sharpness`; by `"filter"`, each row of a matrix has the norm of that row of $w$.
    """
    return _slice(loss, params, [direction], normalise, radius, points, key)


def loss_plane(
    loss: Loss,
    params: PyTree,
    directions: Sequence[PyTree] | None = None,
    *,
    key: PRNGKeyArray | None = None,
    radius: float = 0.5,
    points: int = 21,
    normalise: Normalisation = "weight",
) -> Slice:
    r"""$f(w + s\,u + t\,v)$ on a square, for a pair of directions as in `loss_line`."""
    if directions is not None and len(directions) != 2:
        raise ValueError(f"directions must be a pair, got {len(directions)} of them")
    pair = [None, None] if directions is None else list(directions)
    return _slice(loss, params, pair, normalise, radius, points, key)


def barrier(loss: Loss, start: PyTree, end: PyTree, *, points: int = 41) -> Barrier:
    r"""$\max_t\; f((1 - t)\,a + t\,b) - (1 - t)\,f(a) - t\,f(b)$, over `points` values of $t$.

    The path is straight, and units aren't permuted to match, so a lower path may exist.
    """
    points = _checks.count("points", points, minimum=3)
    first, second = objective(loss, start, "start"), _state.point("end", end)
    _state.require_alike("end", second, "start", first.params)
    finite(Objective(loss, second), "end")
    return _barrier(finite(first, "start"), second, points)


@compiled
def _barrier(problem: Objective, end: PyTree, points: int) -> Barrier:
    a, b = problem.center, ravel(end)[0]
    steps = jnp.linspace(0, 1, points, dtype=a.dtype)
    losses = problem.in_blocks(jax.vmap(lambda t: problem((1 - t) * a + t * b)), steps)
    above = losses - (1 - steps) * losses[0] - steps * losses[-1]
    return Barrier(steps, losses, above.max(), steps[above.argmax()])
