"""Argument checks whose errors name the argument, what was given and what would work."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def is_traced(tree: Any) -> bool:
    """Whether any value is unknown until run time, and so can't be checked now."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))  # pyright: ignore[reportAttributeAccessIssue]


def is_key(value: Any) -> bool:
    """Whether `value` is a typed random key, or an array of them."""
    return isinstance(value, jax.Array) and jnp.issubdtype(value.dtype, jax.dtypes.prng_key)


def plain(value: Any) -> Any:
    """A NumPy or JAX scalar as a Python one; anything else unchanged."""
    if getattr(value, "shape", None) != ():
        return value
    # Through its shortest text, so that a float32 0.1 labels a run as 0.1.
    return float(str(np.float32(value))) if value.dtype == np.float32 else value.item()


def _is_finite_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def count(name: str, value: Any, minimum: int = 1) -> int:
    """`value` as an int; whole floats such as `1e4` pass."""
    value = plain(value)
    if not _is_finite_number(value) or value != int(value) or value < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, got {value!r}")
    return int(value)


def number(name: str, value: Any, *, positive: bool = False) -> Any:
    """`value` as a float that isn't negative. A traced value passes unchecked."""
    if is_traced(value):
        return value
    value = plain(value)
    if not _is_finite_number(value) or value < 0 or (positive and value == 0):
        bound = "above 0" if positive else "of at least 0"
        raise ValueError(f"{name} must be a finite number {bound}, got {value!r}")
    return float(value)


def is_many(values: Any) -> bool:
    """Whether `values` is a list, range or array of values, rather than a single one."""
    return isinstance(plain(values), Iterable) and not isinstance(values, str | Mapping)


def axis(name: str, values: Any) -> list[Any]:
    """One value, or a list, range or array of them, as a list without repeats."""
    if isinstance(values, jax.Array):
        values = np.asarray(values)
    listed = [plain(value) for value in values] if is_many(values) else [plain(values)]
    if not listed:
        raise ValueError(f"{name} is empty; give at least one value")
    seen = set()
    for value in listed:
        if not isinstance(value, Real | str | None) or value != value:
            raise ValueError(f"{name} must hold numbers or strings, got {value!r}")
        if value in seen:
            raise ValueError(f"{name} holds {value!r} twice; give each value once")
        seen.add(value)
    return listed


def accepts(function: Callable[..., Any], name: str) -> bool:
    """Whether `function` has a parameter of this name."""
    return name in inspect.signature(function).parameters


def takes(function: Callable[..., Any], positional: int, *keywords: str) -> bool:
    """Whether `function` can be called with just these arguments."""
    try:
        inspect.signature(function).bind(*range(positional), **dict.fromkeys(keywords))
    except TypeError:
        return False
    return True


def named_functions(
    name: str, functions: Mapping[str, Any] | None, taken: Iterable[str]
) -> dict[str, Any]:
    """A dictionary of functions whose names are free to become variables."""
    functions = {} if functions is None else functions
    if not isinstance(functions, Mapping) or not all(map(callable, functions.values())):
        raise TypeError(f"{name} must be a dictionary of functions by name, got {functions!r}")
    free_names(name, functions, taken)
    return dict(functions)


def free_names(argument: str, names: Iterable[Any], taken: Iterable[str]) -> None:
    """Raise unless each name can label a new axis or variable, in memory and in netCDF."""
    taken = set(taken)
    for name in names:
        if not isinstance(name, str) or not name or "/" in name or not name.isprintable():
            raise ValueError(f"{argument} needs names that are text without '/', got {name!r}")
        if name in taken:
            raise ValueError(f"{argument} uses the name {name!r}, which is already taken")
        taken.add(name)
