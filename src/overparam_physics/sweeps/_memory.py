"""How much memory there is, and refusing what can't fit."""

import math

import jax
import psutil
from jaxtyping import PyTree

from .._threads import platform

_BOOKKEEPING = 1500  # bytes that Python needs for each run of a grid


def readable(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e8 else f"{size / 1e6:.2g} MB"


def device_memory() -> int:
    """Bytes that a sweep may use on one device. Not what is free now, so that plans repeat."""
    limit = (jax.local_devices(backend=platform())[0].memory_stats() or {}).get("bytes_limit")
    return int(0.8 * (limit or psutil.virtual_memory().total))


def check_run(what: str, size: int) -> None:
    if size > (limit := device_memory()):
        raise MemoryError(
            f"{what} needs about {readable(size)}, and the device has {readable(limit)}"
        )


def check_result(runs: int, bytes_per_run: int) -> None:
    # Twice: the records, and the Dataset that is made of them.
    size, limit = runs * (2 * bytes_per_run + _BOOKKEEPING), 0.8 * psutil.virtual_memory().total
    if size > limit:
        raise MemoryError(
            f"the result of {runs:,} runs needs about {readable(size)}, and this machine has "
            f"{readable(limit)}; use a smaller grid, or keep less of each run"
        )


def nbytes(tree: PyTree) -> int:
    """Of arrays, or of their outlines."""
    shaped = [leaf for leaf in jax.tree.leaves(tree) if hasattr(leaf, "dtype")]
    return sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in shaped)
