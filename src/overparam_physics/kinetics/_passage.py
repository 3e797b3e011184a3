"""First-passage times by simulation."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, ArrayLike, Float, Int32, PRNGKeyArray, PyTree

from .. import _checks, _noise, _state
from .._execution import compiled, on_cpu
from ..dynamics import _ensemble
from ..dynamics._langevin import Langevin
from ..dynamics._stepper import SCHEMES, Clock, advance, is_finite, run, select
from ..models import partition
from ._censoring import Passage, summarise

_STEPS_A_ROUND = 32
_PATHS_A_LANE = 16
_ACCELERATOR_NUMBERS = 2**18  # about the threads of a large GPU, which fewer would leave idle


@compiled
def _level(boundary: Callable[[Any], Array], x: PyTree) -> Array:
    return jnp.asarray(boundary(x))


def level_at_start(boundary: Callable[[Any], Array], x0: PyTree) -> Float[Array, ""]:
    """`boundary(x0)`. Raises if it is known not to be below zero."""
    _state.require_scalar("boundary", boundary, x0)
    level = _level(boundary, x0)
    if not _checks.is_traced(level) and not float(level) < 0:
        raise ValueError(f"x0 is already past the boundary: boundary(x0) = {level:g}, not below 0")
    return level


@jax.jit
def _horizon(level: Array, temperature: Array, dt: Array, max_time: Array) -> tuple[Array, ...]:
    """Whether the arguments are valid, and the steps and the time that a path is given."""
    valid = (level < 0) & ~jnp.isnan(temperature + dt + max_time)
    steps = jnp.where(valid, jnp.clip(jnp.round(max_time / dt), 1, _ensemble.MAX_STEPS), 0)
    return valid, steps.astype(jnp.int32), steps * dt


class _Lane(NamedTuple):
    x: PyTree
    gap: Float[Array, ""]  # the distance left to the boundary
    arrival: Int32[Array, ""]  # the step, or −1 while under way


class _Block(eqx.Module):
    """Passage times have a long tail, so a lane takes up the next path when its own has ended."""

    equation: Langevin
    boundary: Callable[[Any], Array]
    start: PyTree
    key: PRNGKeyArray
    dt: Array
    steps: Array
    scheme: str
    lanes: int

    def gap(self, x: PyTree) -> Array:
        level, normal = eqx.filter_value_and_grad(self.boundary)(eqx.combine(x, self.equation.rest))
        gap = -level / optax.tree.norm(partition(normal)[0])
        return jnp.where(jnp.isnan(gap), jnp.where(level >= 0, 0, jnp.inf), gap)  # at a kink

    def step(self, lane: _Lane, step: Array, normals: PyTree, seed: _noise.Seed) -> _Lane:
        clock = Clock(step, step * self.dt, self.dt)
        x = advance(self.equation, self.scheme, clock, lane.x, normals, seed)
        gap = self.gap(x)
        # The chance that a Brownian bridge between the two states touched the boundary.
        touched = jnp.exp(-lane.gap * gap / (self.equation.temperature * self.dt))
        crossed = (gap <= 0) | (_noise.uniform(seed, step) < touched)
        arrives = crossed & (lane.arrival < 0) & (step < self.steps)
        return _Lane(x, gap, jnp.where(arrives & is_finite(x), step, lane.arrival))

    def __call__(self, paths: Int32[Array, " paths"], _: None) -> Float[Array, " paths"]:
        count, lanes = len(paths), self.lanes
        fresh = _Lane(self.start, self.gap(self.start), jnp.int32(-1))
        fresh = jax.vmap(lambda _: fresh)(paths[:lanes])

        def round_(state: tuple[Any, ...]) -> tuple[Any, ...]:
            lane, slot, first, times = state
            seeds = _noise.seed_of(self.key, paths[jnp.minimum(slot, count - 1)])

            def update(lane: _Lane, i: Array, normals: PyTree) -> _Lane:
                return jax.vmap(self.step)(lane, first + i, normals, seeds)

            lane = run(
                update, lane, _STEPS_A_ROUND, first=first, even=True, seeds=seeds, like=self.start
            )
            time = jnp.where(jax.vmap(is_finite)(lane.x), jnp.inf, jnp.nan)
            time = jnp.where(lane.arrival < 0, time, (lane.arrival + 0.5) * self.dt)
            first = first + _STEPS_A_ROUND
            ended = (time != jnp.inf) | (first >= self.steps)
            times = times.at[slot].set(time, mode="drop")
            following = jnp.minimum(slot.max() + jnp.cumsum(ended, dtype=jnp.int32), count)
            lane = jax.vmap(select)(ended, fresh, lane)
            return lane, jnp.where(ended, following, slot), jnp.where(ended, 0, first), times

        slots = jnp.arange(lanes, dtype=jnp.int32)
        state = fresh, slots, jnp.zeros_like(slots), jnp.zeros(count, self.dt.dtype)
        return jax.lax.while_loop(lambda state: state[1].min() < count, round_, state)[-1]


def first_passage(
    potential: _state.Potential,
    x0: PyTree,
    boundary: Callable[[Any], Float[Array, ""]],
    *,
    temperature: ArrayLike,
    dt: ArrayLike,
    max_time: ArrayLike,
    n_paths: int,
    key: PRNGKeyArray,
    scheme: str = "heun",
) -> Passage:
    r"""$\tau = \inf\{t : b(x_t) \ge 0\}$ under Langevin dynamics, and its mean.

    Crossings between steps are drawn from the Brownian bridge, for which `boundary` should be
    differentiable. Paths still under way at `max_time` are censored, not dropped; see `Passage`.
    The run ends when all have arrived, so a generous `max_time` costs nothing.
    """
    x0 = _state.point("x0", x0)
    _state.require_scalar("potential", potential, x0)
    temperature = _state.scalar("temperature", temperature)
    step = _state.scalar("dt", dt, positive=True)
    max_time = _state.scalar("max_time", max_time, positive=True)
    n_paths = _checks.count("n_paths", n_paths)
    _ensemble.require_room(n_paths, "lower n_paths")
    scheme, key = _state.choice("scheme", scheme, SCHEMES), _state.typed_key(key)
    valid, steps, horizon = _horizon(level_at_start(boundary, x0), temperature, step, max_time)

    start, rest = eqx.partition(x0, eqx.is_inexact_array)
    size = _state.size_of(start)
    lanes = _ensemble.block_size(math.ceil(n_paths / _PATHS_A_LANE), size)
    count = min(n_paths, lanes * _PATHS_A_LANE)
    fewest = 32 if on_cpu() else _ACCELERATOR_NUMBERS // size
    lanes = min(count, max(1, fewest, count // _PATHS_A_LANE))
    equation = Langevin(potential, temperature, rest)
    block = _Block(equation, boundary, start, key, step, steps, scheme, lanes)
    return summarise(_ensemble.map_blocks(block, n_paths, count, None), horizon, valid)
