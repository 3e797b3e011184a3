"""Paths in blocks that fit the cache, a block to a core."""

import functools
import math
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from .. import _checks
from .._execution import in_threads, on_cpu
from .._precision import full_precision

MAX_NUMBERS = 2**31
MAX_STEPS = 2**31 - 2**10
_BLOCK_NUMBERS = 2**13  # a block's state and noise stay in the cache
_MAX_BLOCK = 496  # beyond it XLA hands a point's tiny sums to a library, which is ten times slower
_MIN_SPLIT = 64
_MAX_CALLS = 16


def require_room(numbers: int, remedy: str) -> None:
    if numbers > MAX_NUMBERS:
        raise ValueError(f"the result would hold {numbers:.3g} numbers, above 2^31; {remedy}")


def step_count(name: str, steps: Any) -> int:
    steps = _checks.count(name, steps)
    if steps > MAX_STEPS:
        raise ValueError(f"{name} must be below 2^31, got {steps:.3g}")
    return steps


def block_size(n_paths: int, numbers_a_path: int) -> int:
    """It doesn't depend on the number of cores, so neither does any rounding."""
    if not on_cpu():
        return n_paths
    largest = min(_MAX_BLOCK, max(16, _BLOCK_NUMBERS // numbers_a_path))
    blocks = 2 ** math.ceil(math.log2(max(n_paths / largest, 2 if n_paths >= _MIN_SPLIT else 1)))
    size = math.ceil(n_paths / blocks)
    return size if size < 16 else 16 * math.ceil(size / 16)  # whole vectors


@functools.partial(jax.jit, static_argnums=0)
def _run_blocks(static: Any, arrays: list[Any], paths: Any, own: PyTree) -> PyTree:
    structure, others = static
    # Under an outer `jit` these are constants, and folding them would change the rounding.
    arrays, paths, own = jax.lax.optimization_barrier((arrays, paths, own))
    function = structure.unflatten(
        other if array is None else array for array, other in zip(arrays, others, strict=True)
    )
    with full_precision():
        blocks = jax.lax.map(lambda block: function(*block), (paths, own))
    return _flatten(blocks, paths.size)


def _flatten(stacked: PyTree, length: int) -> PyTree:
    return jax.tree.map(lambda v: v.reshape(len(v) * v.shape[1], *v.shape[2:])[:length], stacked)


def map_blocks(function: Callable[..., PyTree], n_paths: int, size: int, own: PyTree) -> PyTree:
    """`function(paths, own[paths])` for blocks of `size` path numbers, joined along axis 0.

    `function` is a pytree whose arrays are traced. A plain call runs a thread for each core; under
    a transformation the same blocks run in turn. The last block is filled by repeating a path.
    """
    leaves, structure = jax.tree.flatten(function)
    arrays = [leaf if eqx.is_array(leaf) else None for leaf in leaves]
    others = tuple(None if eqx.is_array(leaf) else leaf for leaf in leaves)
    compiled = functools.partial(_run_blocks, (structure, others), arrays)
    blocks = math.ceil(n_paths / size)
    each = math.ceil(blocks / _MAX_CALLS)
    calls = np.arange(math.ceil(blocks / each) * each * size, dtype=np.int32)
    calls = np.minimum(calls, n_paths - 1).reshape(-1, each, size)
    own = own if _checks.is_traced(own) else jax.device_get(own)

    def call(paths: Any) -> PyTree:
        return compiled(paths, jax.tree.map(lambda leaf: leaf[paths], own))

    # Only a result shows tracing for sure: the function may close over traced values. Dispatch is
    # asynchronous, so this call runs beside the others.
    first = call(calls[0])
    if calls.shape == (1, 1, n_paths):
        return first
    if _checks.is_traced(first):
        inputs = calls, jax.tree.map(lambda leaf: leaf[calls], own)
        return _flatten(jax.lax.map(lambda inputs: compiled(*inputs), inputs), n_paths)
    return _join(in_threads(lambda i: call(calls[i]) if i else first, range(len(calls))), n_paths)


@functools.partial(jax.jit, static_argnums=1)
def _join(results: list[PyTree], length: int) -> PyTree:
    return jax.tree.map(lambda *parts: jnp.concatenate(parts)[:length], *results)
