"""Integrate an equation for an ensemble, and keep what the user asks for."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypedDict

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int32, PRNGKeyArray, PyTree

from .. import _checks, _noise, _state
from .._status import Status, tally
from . import _ensemble
from ._stepper import SCHEMES, Clock, Equation, Sum, advance, is_finite, run, select


class Options(TypedDict, total=False):
    """The keywords that say what an integrator keeps, and when it stops.

    Memory grows only with `steps // every`.
    """

    every: int | None
    """Keep the start and every k-th state, as `.trajectory` at `.times`."""
    record: Callable[[Any], PyTree] | None
    """With `every`, keep `record(x)` in place of `x`."""
    observe: Callable[[Any], PyTree] | None
    """Average `observe(x)` over each path's time, as `.average`."""
    burn_in: int
    """Steps left out of that average."""
    until: Callable[[Any], Bool[Array, ""]] | None
    """A path stays at its first state where `until(x)` holds."""
    per_path: bool
    """The start has a leading axis of `n_paths`, so each path has its own."""


class Paths(eqx.Module):
    """An ensemble. All but `times` have a leading axis of `n_paths`; what wasn't asked is None."""

    final: PyTree
    """The last state."""
    status: Int32[Array, " paths"]
    """Each path's `Status`."""
    trajectory: PyTree
    """With `every`: the states, or their `record`, with leading axes (paths, kept)."""
    times: Float[Array, " kept"] | None
    """Of the trajectory."""
    average: PyTree
    """With `observe`: its mean over each path's time."""
    stopped_at: Float[Array, " paths"] | None
    """The time at which `until` first held, or infinity."""

    @property
    def diverged(self) -> Bool[Array, " paths"]:
        """Which paths overflowed."""
        return self.status == Status.DIVERGED

    def __repr__(self) -> str:
        kept = [
            f"{name}={_state.brief(getattr(self, name))}"
            for name in ("final", "trajectory", "average", "stopped_at")
            if getattr(self, name) is not None
        ]
        return f"Paths({tally(self.status)}; {', '.join(kept)})"


class _Carry(NamedTuple):
    x: PyTree
    time: Sum
    observed: Sum  # of the weight and the weighted observable
    stopped_at: Array | None


class _Block(eqx.Module):
    equation: Equation
    start: PyTree
    rest: PyTree  # what isn't a float array, such as a network's activation
    key: PRNGKeyArray
    dt: Any
    burn_in: Array
    record: Any
    observe: Any
    until: Any
    brownian: PyTree
    scheme: str
    steps: int
    every: int | None

    def over_paths(self, function: Any, x: PyTree) -> PyTree:
        def one(x: PyTree) -> PyTree:
            return jax.tree.map(jnp.asarray, function(eqx.combine(x, self.rest)))

        return x if function is None else jax.vmap(one)(x)

    def stop(self, stopped_at: Any, x: PyTree, time: Array) -> Array:
        return jnp.minimum(stopped_at, jnp.where(self.over_paths(self.until, x), time, jnp.inf))

    def update(self, carry: _Carry, step: Array, normals: PyTree, seeds: _noise.Seed) -> _Carry:
        dt = jnp.asarray(_noise.at_step(self.dt, step), float)
        clock = Clock(step, carry.time.total, dt)
        x = jax.vmap(lambda *own: advance(self.equation, self.scheme, clock, *own))(
            carry.x, normals, seeds
        )
        time, observed, stopped_at = carry.time.add(dt), carry.observed, carry.stopped_at
        if stopped_at is not None:
            x = jax.vmap(select)(jnp.isinf(stopped_at), x, carry.x)
            stopped_at = self.stop(stopped_at, x, time.total)
        if self.observe is not None:
            terms = jax.tree.map(lambda v: dt * v, (1.0, self.over_paths(self.observe, x)))
            observed = select(step >= self.burn_in, observed.add(terms), observed)
        return _Carry(x, time, observed, stopped_at)

    def __call__(self, paths: Int32[Array, " paths"], starts: PyTree) -> tuple[PyTree, ...]:
        x = starts if self.start is None else jax.vmap(lambda _: self.start)(paths)
        seeds = _noise.seed_of(self.key, paths)
        like = jax.tree.map(lambda leaf: leaf[0], x) if self.brownian is None else self.brownian
        zero = jnp.zeros(())
        sums = self.observe and (zero, self.over_paths(self.observe, x))
        sums = jax.tree.map(lambda v: jnp.zeros_like(zero * v), sums)
        carry = _Carry(
            x, Sum(zero, zero), Sum(sums, sums), self.until and self.stop(np.inf, x, zero)
        )

        def segment(carry: _Carry, first: Any, steps: int) -> _Carry:
            def update(carry: _Carry, i: Array, normals: PyTree) -> _Carry:
                return self.update(carry, first + i, normals, seeds)

            even = not (self.every or 0) % 2
            return run(update, carry, steps, first=first, even=even, seeds=seeds, like=like)

        def snapshot(carry: _Carry) -> PyTree:
            return self.over_paths(self.record, carry.x), carry.time.total[None]

        kept, done = (None, None), 0
        if every := self.every:
            done = self.steps - self.steps % every
            carry, kept = lax.scan(
                lambda carry, first: (segment(carry, first, every), snapshot(carry)),
                carry,
                jnp.arange(0, done, every, dtype=jnp.int32),
            )
            kept = jax.tree.map(
                lambda early, last: jnp.concatenate([early, last[None]]).swapaxes(0, 1),
                kept,
                snapshot(carry),
            )
        if done < self.steps:
            carry = segment(carry, done, self.steps - done)

        weight, total = carry.observed.total or (1, None)
        status = jnp.where(jax.vmap(is_finite)(carry.x), Status.OK, Status.DIVERGED)
        settings = eqx.filter((self.equation, self.dt), eqx.is_inexact_array)
        invalid = jnp.any(jnp.array([jnp.isnan(v).any() for v in jax.tree.leaves(settings)]))
        status = jnp.where(invalid, Status.INVALID, status).astype(jnp.int32)
        average = jax.tree.map(lambda v: v / weight, total)
        return carry.x, status, *kept, average, carry.stopped_at


def one_start(name: str, start: PyTree, n_paths: Any, options: Options) -> PyTree:
    """The start of a single path, for checking the user's functions on."""
    return _state.row_like(name, start, n_paths) if options.get("per_path") else start


def check_keeping(steps: int, every: Any, burn_in: Any) -> tuple[int | None, int]:
    every = None if every is None else _checks.count("every", every)
    burn_in = _checks.count("burn_in", burn_in, minimum=0)
    if (every or 1) > steps:
        raise ValueError(f"every must be at most steps={steps}, got {every}")
    if burn_in >= steps:
        raise ValueError(f"burn_in must be below steps={steps}, got {burn_in}")
    return every, burn_in


def integrate(
    equation: Equation,
    start: PyTree,
    options: Options,
    *,
    dt: Any,
    steps: int,
    n_paths: int,
    key: PRNGKeyArray,
    scheme: str,
    brownian: PyTree = None,
) -> Paths:
    """The equation sees only the float arrays of `start`; the user's functions see all of it."""
    for name in options.keys() - Options.__optional_keys__:
        raise TypeError(f"unknown argument {name!r}; options are {sorted(Options.__annotations__)}")
    steps, n_paths = _ensemble.step_count("steps", steps), _checks.count("n_paths", n_paths)
    every, burn_in = check_keeping(steps, options.get("every"), options.get("burn_in", 0))
    record, observe, until = options.get("record"), options.get("observe"), options.get("until")
    single = one_start("the start", start, n_paths, options)
    if record is not None and every is None:
        raise ValueError("record needs every: how many steps apart should the records be?")
    if observe is not None:
        _state.output_of("observe", observe, single)
    if until is not None:
        _state.require_boolean("until", until, single)
    size = _state.size_of(single)
    kept = _state.size_of(_state.output_of("record", record, single)) if record else size
    _ensemble.require_room(
        n_paths * (size + (kept * (steps // every + 1) if every else 0)),
        "lower n_paths, raise every, or use observe",
    )

    arrays, rest = eqx.partition(start, eqx.is_inexact_array)
    shared, own = (None, arrays) if options.get("per_path") else (arrays, None)
    block = _Block(
        equation,
        shared,
        rest,
        _state.typed_key(key),
        _state.setting("dt", dt, positive=True),
        np.int32(burn_in),  # pyright: ignore[reportArgumentType]
        record,
        observe,
        until,
        brownian,
        _state.choice("scheme", scheme, SCHEMES),
        steps,
        every,
    )
    final, status, trajectory, times, average, stopped_at = _ensemble.map_blocks(
        block, n_paths, _ensemble.block_size(n_paths, size), own
    )
    if every and record is None:
        trajectory = eqx.combine(trajectory, rest)
    times = None if times is None else times[0]
    return Paths(eqx.combine(final, rest), status, trajectory, times, average, stopped_at)
