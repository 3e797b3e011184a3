"""Populations of discriminators and generators that move, replicate and die."""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, ArrayLike, Bool, Float, Int32, PRNGKeyArray, PyTree

from .. import _checks, _noise, _state
from .._execution import on_cpu
from .._status import Status, first_failure, show, tally
from . import _ensemble
from ._crowd import Crowd, Terms
from ._gan import for_both
from ._offspring import Rates, descendants, parents
from ._paths import check_keeping
from ._stepper import SCHEMES, Clock, advance, is_finite, select
from ._value import GANValue

MAX_CAPACITY = 2**15  # so that all descendants of a step can be counted in an int32


class Populations(eqx.Module):
    """The runs of `branching`. Pairs, and axes of length 2, are (discriminators, generators)."""

    final: tuple[PyTree, PyTree]
    """With leading axes (paths, capacity). Only the slots marked `alive` hold particles."""
    alive: tuple[Bool[Array, "paths capacity"], Bool[Array, "paths capacity"]]
    """Which slots of `final` hold particles."""
    counts: Int32[Array, "paths kept 2"]
    """The size of each population at `times`."""
    observed: tuple[PyTree, PyTree] | None
    """The mean of `observe` over the living, with leading axes (paths, kept)."""
    status: Int32[Array, " paths"]
    """Each run's `Status`."""
    stopped_at: Float[Array, " paths"]
    """When a run stopped, or infinity. Later records repeat its last state."""
    times: Float[Array, " kept"]
    """Of the records."""

    def __repr__(self) -> str:
        last = show(self.counts[..., -1, :].mean(axis=-2))
        return f"Populations({tally(self.status)}; mean final counts {last})"


class _State(NamedTuple):
    particles: tuple[PyTree, PyTree]
    counts: Int32[Array, "2"]
    status: Int32[Array, ""]
    step: Int32[Array, ""]


class _Runs(eqx.Module):
    crowd: Crowd
    start: tuple[PyTree, PyTree]
    rates: Rates
    key: PRNGKeyArray
    dt: Array
    observe: Any
    scheme: str
    capacity: int
    steps: int
    every: int

    def step(self, state: _State, seed: _noise.Seed) -> _State:
        slots, rates = jnp.arange(self.capacity), self.rates
        crowd = self.crowd.with_counts(state.counts)
        like = jax.tree.map(lambda leaf: leaf[0], state.particles)
        normals = jax.vmap(lambda slot: _noise.normal(seed, state.step, like, slot))(slots)
        clock = Clock(state.step, state.step * self.dt, self.dt)
        drift, (likelihood, danger, food) = crowd.field(state.particles)
        moved = advance(crowd, self.scheme, clock, state.particles, normals, seed, drift)

        births = rates.discriminator_birth * jnp.exp(likelihood), rates.generator_birth * -food
        deaths = rates.discriminator_death * -danger, jnp.full_like(food, rates.generator_death)
        alive = slots < state.counts[:, None]
        births, deaths = jnp.where(alive, jnp.array([births, deaths]) * self.dt, 0)
        uniform = _noise.uniform(seed, state.step, 2 * slots + jnp.arange(2)[:, None])
        numbers = alive * descendants(births, deaths, uniform, self.capacity + 1)
        counts = numbers.sum(axis=1, dtype=jnp.int32)
        particles = tuple(
            jax.tree.map(lambda leaf, own=own: leaf[own], kind)
            for kind, own in zip(moved, jax.vmap(parents)(numbers), strict=True)
        )
        failures = {
            Status.DIVERGED: ~is_finite((moved, births, deaths)),
            Status.INVALID: jnp.minimum(births, deaths).min() < 0,
            Status.AT_CAPACITY: counts.max() > self.capacity,
            Status.EXTINCT: counts.min() == 0,
        }
        status = first_failure(failures)
        taken = (status == Status.OK) | (status == Status.EXTINCT)
        particles, counts = select(taken, (particles, counts), state[:2])
        return _State(particles, counts, status, state.step + 1)

    def snapshot(self, state: _State) -> tuple[Array, PyTree]:
        def mean(observe: Any, particles: PyTree, rest: PyTree, count: Array) -> PyTree:
            values = jax.vmap(lambda one: observe(eqx.combine(one, rest)))(particles)
            alive = jnp.arange(self.capacity) < count
            return jax.tree.map(lambda v: jnp.moveaxis(v, 0, -1).mean(-1, where=alive), values)

        if self.observe is None:
            return state.counts, None
        parts = self.observe, state.particles, self.crowd.rest, state.counts
        return state.counts, tuple(map(mean, *parts))

    def run(self, path: Array) -> tuple[PyTree, ...]:
        seed = _noise.seed_of(self.key, path)

        def until(state: _State, end: Array) -> tuple[_State, PyTree]:
            state = jax.lax.while_loop(
                lambda state: (state.step < end) & (state.status == Status.OK),
                lambda state: self.step(state, seed),
                state,
            )
            return state, self.snapshot(state)

        invalid = ~is_finite(eqx.filter((self.crowd, self.rates, self.dt), eqx.is_inexact_array))
        status = jnp.where(invalid, Status.INVALID, Status.OK).astype(jnp.int32)
        state = _State(self.start, self.crowd.counts, status, jnp.int32(0))
        state, kept = jax.lax.scan(until, state, _records(self.steps, self.every))
        alive = tuple(jnp.arange(self.capacity) < state.counts[:, None])
        stopped_at = jnp.where(state.status == Status.OK, jnp.inf, state.step * self.dt)
        return state.particles, alive, *kept, state.status, stopped_at

    def __call__(self, paths: Int32[Array, " paths"], _: None) -> tuple[PyTree, ...]:
        if len(paths) == 1:  # under vmap every step would pay for selecting among stopped runs
            return jax.tree.map(lambda leaf: leaf[None], self.run(paths[0]))
        return jax.vmap(self.run)(paths)


def _records(steps: int, every: int) -> Any:
    return np.append(np.arange(0, steps, every), steps).astype(np.int32)


def branching(
    value: GANValue | Terms,
    x0: PyTree,
    y0: PyTree,
    *,
    rates: Rates,
    capacity: int,
    temperature: optax.ScalarOrSchedule | tuple[optax.ScalarOrSchedule, optax.ScalarOrSchedule],
    dt: ArrayLike,
    steps: int,
    n_paths: int = 1,
    key: PRNGKeyArray,
    coupling: ArrayLike | None = None,
    every: int | None = None,
    observe: Callable[[Any], PyTree] | tuple[Callable[[Any], PyTree], ...] | None = None,
    scheme: str = "heun",
) -> Populations:
    r"""Populations of discriminators and generators that move, replicate and die.

    $$dx_a = \nabla\Big(V_1 + g\sum_b V_2\Big)\,dt + \sqrt{2\theta}\,dW, \qquad
    dy_b = -g\nabla\sum_a V_2\,dt + \sqrt{2\theta}\,dW'$$

    Equations 11–14, with births and deaths at `rates`. A run stops when either kind dies out
    (`Status.EXTINCT`), or before a step whose births wouldn't fit (`Status.AT_CAPACITY`). A
    positive $V_2$ makes a rate negative, and the run `Status.INVALID`.

    Args:
        value: a `GANValue`, or the pair of functions $V_1(x)$ and $V_2(x, y) \le 0$. By quadrature
            a step costs in proportion to the capacity, and otherwise to its square.
        x0: the discriminators, along a leading axis.
        y0: the generators, likewise.
        capacity: the most particles of each kind, up to 2^15.
        coupling: $g$; by default one over the mean initial count. At the paper's 1, forces and
            rates grow with the population, and runs blow up or die out.
        every: steps between records; by default about a hundred records are kept.
        observe: a function of one particle, or one for each kind, to average in each record.
    """
    start = _state.point("x0", x0), _state.point("y0", y0)
    x, y = _state.row_like("x0", start[0]), _state.row_like("y0", start[1])
    arrays, rest = eqx.partition(start, eqx.is_inexact_array)
    counts = np.array([len(jax.tree.leaves(kind)[0]) for kind in arrays], np.int32)
    capacity, n_paths = _checks.count("capacity", capacity), _checks.count("n_paths", n_paths)
    if not counts.max() <= capacity <= MAX_CAPACITY:
        raise ValueError(
            f"capacity must be between the initial population, {counts.max()}, and {MAX_CAPACITY}, "
            f"got {capacity}"
        )
    if not isinstance(rates, Rates):
        raise TypeError(f"rates must be a dynamics.Rates, got {rates!r}")
    steps = _ensemble.step_count("steps", steps)
    every = check_keeping(steps, every, 0)[0] or max(1, steps // 100)
    size, kept = capacity * _state.size_of((x, y)), 2
    if observe is not None:
        observe = for_both("observe", observe, lambda _, function: function)
        kept += _state.size_of(list(map(_state.output_of, ["observe"] * 2, observe, (x, y))))
    _ensemble.require_room(
        n_paths * (size + kept * steps // every), "lower n_paths, or raise every"
    )
    crowd = Crowd(
        Crowd.checked(value, x, y, capacity),
        _state.scalar("coupling", 1 / counts.mean() if coupling is None else coupling),
        for_both("temperature", temperature, _state.setting),
        rest,
        counts,  # pyright: ignore[reportArgumentType]
    )
    step, key = _state.scalar("dt", dt, positive=True), _state.typed_key(key)
    scheme = _state.choice("scheme", scheme, SCHEMES)
    if isinstance(value, GANValue):
        value._check_outputs(start[0], stacked=True)

    # Empty slots hold copies of the living, so the user's functions never see a made-up point.
    padded = jax.tree.map(lambda leaf: leaf[np.arange(capacity) % len(leaf)], arrays)
    runs = _Runs(crowd, padded, rates, key, step, observe, scheme, capacity, steps, every)
    fills_a_core = on_cpu() and capacity >= 64
    block = 1 if fills_a_core else _ensemble.block_size(n_paths, size)
    final, *results = _ensemble.map_blocks(runs, n_paths, block, None)
    return Populations(eqx.combine(final, rest), *results, times=_records(steps, every) * step)
