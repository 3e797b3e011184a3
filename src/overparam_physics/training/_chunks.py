"""Driving the compiled loop from the host, in chunks short enough to interrupt."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jaxtyping import Bool, Float

from ._core import Clock, Evaluations, State, count_evaluations

CAPACITY = 256  # evaluations that one chunk can hold
_CHUNK_SECONDS = 0.25
_BLOW_UP = 1e6


# (state, clock, until, last), for one run or for runs along a first axis.
Chunk = Callable[[State, Clock, np.ndarray, np.ndarray], tuple[State, Clock, Evaluations]]


def chunks(
    chunk: Chunk, state: State, clock: Clock, steps: int, eval_every: int
) -> Iterator[tuple[State, Clock, Evaluations]]:
    """Advance to `steps`, giving after each chunk the state, the clock and the new evaluations."""
    length = 1
    clock = Clock(*(np.asarray(value, np.int32) for value in clock))
    while True:
        step, made = int(clock.step), int(clock.evaluations)  # pyright: ignore[reportArgumentType]
        until = min(step + length, (made + CAPACITY - 1) * eval_every, steps)
        began = time.perf_counter()
        state, clock, log = chunk(
            state, clock, np.asarray(until, np.int32), np.asarray(steps, np.int32)
        )
        clock, log = jax.device_get((clock, log))
        elapsed = time.perf_counter() - began
        now_made = count_evaluations(steps, eval_every) if until == steps else clock.evaluations
        rows = slice(now_made - made)
        yield state, clock, Evaluations(log.scores[..., rows, :, :], log.constant[..., rows])
        if until == steps:
            return
        length = max(int((until - step) * min(_CHUNK_SECONDS / elapsed, 8)), 1)


def evaluation_steps(steps: int, eval_every: int) -> np.ndarray:
    return np.append(np.arange(0, steps, eval_every), steps)


def has_diverged(losses: Float[np.ndarray, " evaluation"]) -> Bool[np.ndarray, ""]:
    """Whether a training loss was ever not finite, or ended a million times above its start."""
    first, last = abs(float(losses[0])), float(losses[-1])
    return np.asarray(not np.isfinite(losses).all() or 0 < _BLOW_UP * first < last)


def selected_params(state: State, selection_losses: Float[np.ndarray, " evaluation"]) -> Any:
    """The parameters at the least loss; the last evaluation may have been off the grid."""
    ended_best = selection_losses.argmin() == len(selection_losses) - 1
    return state.params if ended_best else state.selected
