"""A pytree as one vector for each dtype, which any netCDF reader can hold."""

from collections import defaultdict
from typing import Any

import jax
import jax.random as jr
import numpy as np
from jaxtyping import PyTree

from ..._checks import is_key
from .._job import Arrays


def stack(trees: list[PyTree]) -> PyTree:
    """One tree whose leaves have a first axis over these."""
    return jax.tree.map(lambda *rows: np.stack(rows), *trees)


def to_host(tree: PyTree) -> PyTree:
    """NumPy arrays, with keys as their bits."""
    return jax.device_get(jax.tree.map(lambda x: jr.key_data(x) if is_key(x) else x, tree))


def to_device(tree: PyTree, like: PyTree) -> PyTree:
    """The inverse of `to_host`."""

    def put(array: np.ndarray, leaf: Any) -> Any:
        placed = jax.device_put(array, leaf.sharding)
        return jr.wrap_key_data(placed, impl=jr.key_impl(leaf)) if is_key(leaf) else placed

    return jax.tree.map(put, tree, like)


def pack(name: str, tree: PyTree) -> Arrays:
    vectors = defaultdict(list)
    for leaf in jax.tree.leaves(tree):
        # netCDF has no bfloat16 or complex numbers, so those are stored as their bytes.
        flat = np.ravel(leaf)
        vectors[f"{name}_{leaf.dtype}"].append(
            flat if leaf.dtype.kind in "biuf" else flat.view("u1")
        )
    return {key: np.concatenate(parts) for key, parts in vectors.items()}


def unpack(name: str, arrays: Arrays, like: PyTree) -> PyTree:
    rest = dict(arrays)

    def take(leaf: Any) -> np.ndarray:
        key = f"{name}_{leaf.dtype}"
        taken, rest[key] = np.split(rest[key].view(leaf.dtype), [leaf.size])
        return taken.reshape(leaf.shape)

    return jax.tree.map(take, like)
