"""Paths in blocks that fit the cache, a block to a core."""

import functools
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from .. import _checks
from .._precision import full_precision
from .._threads import cores, with_caller_config

MAX_NUMBERS = 2**31
MAX_STEPS = 2**31 - 2**10
_BLOCK_NUMBERS = 2**12
_MIN_BLOCK = 32


def size_of(tree: PyTree) -> int:
    return sum(math.prod(leaf.shape) for leaf in jax.tree.leaves(tree) if hasattr(leaf, "shape"))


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
    if jax.default_backend() != "cpu":
        return n_paths
    largest = max(_MIN_BLOCK, _BLOCK_NUMBERS // numbers_a_path)
    blocks = 2 ** math.ceil(math.log2(max(n_paths / largest, min(16, n_paths / 512), 1)))
    if n_paths >= 2 * _MIN_BLOCK:
        blocks = max(blocks, 2)
    size = math.ceil(n_paths / blocks)
    return size if size < 16 else 16 * math.ceil(size / 16)  # whole vectors


@functools.partial(jax.jit, static_argnums=0)
def _run_block(static: Any, arrays: list[Any], paths: Any, own: PyTree) -> PyTree:
    structure, others = static
    function = structure.unflatten(
        other if array is None else array for array, other in zip(arrays, others, strict=True)
    )
    with full_precision():
        return function(paths, own)


def map_blocks(function: Callable[..., PyTree], n_paths: int, size: int, own: PyTree) -> PyTree:
    """`function(paths, own[paths])` for blocks of `size` path numbers, joined along axis 0.

    `function` is a pytree whose arrays are traced. A plain call runs a thread for each core; under
    a transformation the same blocks run in turn. The last block is filled by repeating a path.
    """
    leaves, structure = jax.tree.flatten(function)
    arrays = [leaf if eqx.is_array(leaf) else None for leaf in leaves]
    others = tuple(None if eqx.is_array(leaf) else leaf for leaf in leaves)
    compiled = functools.partial(_run_block, (structure, others), arrays)
    blocks = np.arange(size * math.ceil(n_paths / size), dtype=np.int32).reshape(-1, size)
    blocks = np.minimum(blocks, n_paths - 1)
    own = own if _checks.is_traced(own) else jax.device_get(own)

    def block(paths: Any) -> PyTree:
        return compiled(paths, jax.tree.map(lambda leaf: leaf[paths], own))

    # Only a result shows tracing for sure: the function may close over traced values. Dispatch is
    # asynchronous, so this block runs beside the others.
    first = block(blocks[0])
    if size == n_paths:
        return first
    if _checks.is_traced(first):
        inputs = blocks, jax.tree.map(lambda leaf: leaf[blocks], own)
        stacked = jax.lax.map(lambda inputs: compiled(*inputs), inputs)
        return jax.tree.map(lambda leaf: jnp.concatenate(leaf)[:n_paths], stacked)

    @with_caller_config
    def finish(index: int) -> PyTree:
        return jax.device_get(block(blocks[index]) if index else first)

    with ThreadPoolExecutor(cores()) as pool:
        results = list(pool.map(finish, range(len(blocks))))
    return jax.device_put(jax.tree.map(lambda *parts: np.concatenate(parts)[:n_paths], *results))
