"""A user's points, settings and functions, checked and made ready for compiled code."""

from collections.abc import Callable
from numbers import Real
from typing import Any, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from . import _checks

Numbers = Any
"""An array, a number or nested lists of numbers."""

Potential = Callable[[Any], Float[Array, ""]]

UNROLLED = 8  # XLA doesn't fuse a sum over a tiny axis with what surrounds it, so write it out


@jax.custom_jvp
def squared_norm(x: Float[Array, " dim"]) -> Float[Array, ""]:
    if not 0 < len(x) <= UNROLLED:
        return jnp.sum(x * x)
    return sum((x[i] ** 2 for i in range(1, len(x))), x[0] ** 2)


# Differentiating the written-out sum would build the gradient by padding and adding.
squared_norm.defjvp(lambda x, dx: (squared_norm(x[0]), jnp.sum(2 * x[0] * dx[0])))


def floats(value: Any) -> Any:
    """An array of floats. Host values stay on the host, where converting compiles nothing."""
    if not isinstance(value, jax.Array):
        value = jnp.asarray(value) if _checks.is_traced(value) else np.asarray(value)
    dtype = value.dtype if jnp.issubdtype(value.dtype, jnp.floating) else float
    dtype = jax.dtypes.canonicalize_dtype(dtype)
    return value if value.dtype == dtype and not _is_weak(value) else value.astype(dtype)


def _is_weak(value: Any) -> bool:
    return getattr(value, "weak_type", False)


class Located(eqx.Module):
    """A result that can stand for its position wherever a point is asked for."""

    position: PyTree


def _is_whole(node: Any) -> bool:
    """Whether `node` is a model, or a list or tuple that spells out one array."""
    if type(node) not in (list, tuple):
        return isinstance(node, eqx.Module)
    return bool(node) and all(
        isinstance(item, Real)
        or (type(item) in (list, tuple) and _is_whole(item))
        or (type(node) is list and getattr(item, "shape", None) == ())
        for item in node
    )


def point(name: str, value: PyTree) -> PyTree:
    """`value` with its numbers, and lists of numbers, as float arrays. Models pass unchanged."""

    def convert(node: Any) -> Any:
        if isinstance(node, Located):
            return node.position
        if not isinstance(node, Real | list | tuple) and not eqx.is_array(node):
            return node
        if eqx.is_array(node) and np.iscomplexobj(cast(Array, node)):
            raise ValueError(f"{name} must be real, got complex numbers")
        try:
            return floats(node)
        except ValueError as error:
            raise ValueError(f"{name} must have rows of equal length, got {node!r}") from error

    value = jax.tree.map(convert, value, is_leaf=_is_whole)
    arrays = jax.tree.leaves(eqx.filter(value, eqx.is_inexact_array))
    if not sum(array.size for array in arrays):
        raise ValueError(f"{name} must be an array or a pytree of arrays, got {value!r}")
    if not _checks.is_traced(arrays) and not all(np.isfinite(array).all() for array in arrays):
        raise ValueError(f"{name} must be finite, but holds NaN or infinity")
    return value


def row_like(name: str, tree: PyTree, length: int | None = None) -> PyTree:
    """Zeros shaped like one of the points that `tree` stacks along its leading axis."""
    arrays, rest = eqx.partition(tree, eqx.is_inexact_array)
    lengths = {leaf.shape[:1] for leaf in jax.tree.leaves(arrays)}
    if len(lengths) > 1 or () in lengths or (length is not None and lengths != {(length,)}):
        size = "" if length is None else f" of length {length}"
        raise ValueError(f"{name} must have a leading axis{size}, got shape {shapes(tree)}")
    return eqx.combine(jax.tree.map(lambda v: np.zeros(v.shape[1:], v.dtype), arrays), rest)


def size_of(tree: PyTree) -> int:
    return sum(leaf.size for leaf in jax.tree.leaves(tree) if hasattr(leaf, "shape"))


def shapes(tree: PyTree) -> PyTree:
    """The shapes of the float arrays in `tree`, to compare and to print."""
    return jax.tree.map(lambda leaf: str(leaf.shape), eqx.filter(tree, _is_float))


def brief(tree: PyTree) -> str:
    """`shapes` in a line, even for a network."""
    tree = jax.tree.map(lambda leaf: str(leaf.shape), eqx.filter(tree, eqx.is_array))
    arrays, text = jax.tree.leaves(tree), " ".join(str(tree).replace("'", "").split())
    return text if len(text) < 60 else f"{len(arrays)} arrays, the first {arrays[0]}"


def _is_float(leaf: Any) -> bool:
    return hasattr(leaf, "shape") and jnp.issubdtype(leaf.dtype, jnp.inexact)


def require_alike(name: str, tree: PyTree, other_name: str, other: PyTree) -> None:
    if jax.tree.flatten(shapes(tree)) != jax.tree.flatten(shapes(other)):
        raise ValueError(
            f"{name} must have the structure and shapes of {other_name}, "
            f"{shapes(other)}, got {shapes(tree)}"
        )


def output_of(name: str, function: Callable[..., Any], *arguments: Any) -> PyTree:
    """The shapes that `function` returns, found without computing or compiling."""
    if not callable(function):
        raise TypeError(f"{name} must be a function, got {function!r}")
    try:
        return eqx.filter_eval_shape(_call, function, *arguments)
    except jax.errors.JAXTypeError:
        raise  # about tracing, not shapes, and JAX explains it best
    except (TypeError, ValueError, IndexError) as error:
        given = ", ".join(str(shapes(argument)) for argument in arguments)
        raise ValueError(f"{name} fails on arguments of shape {given}: {error}") from error


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def require_scalar(name: str, function: Callable[..., Any], *arguments: Any) -> None:
    output = output_of(name, function, *arguments)
    if not isinstance(output, float) and not (_is_float(output) and output.shape == ()):
        raise ValueError(f"{name} must return one real number, got {output}")


def require_boolean(name: str, function: Callable[..., Any], *arguments: Any) -> None:
    output = output_of(name, function, *arguments)
    if getattr(output, "shape", None) != () or output.dtype != bool:
        raise ValueError(f"{name} must return one boolean, got {output}")


def scalar(name: str, value: Any, *, positive: bool = False) -> Any:
    """A number that isn't negative, as an array so that changing it doesn't recompile.

    A wrong traced value becomes NaN.
    """
    value = floats(_checks.number(name, value, positive=positive))
    if value.shape != ():
        raise ValueError(f"{name} must be one number, got shape {value.shape}; use jax.vmap")
    if _checks.is_traced(value):
        return jnp.where(value > 0 if positive else value >= 0, value, jnp.nan)
    return value


def rows_of(name: str, points: Any) -> Float[Array, "rows dim"]:
    """Vectors as the rows of a matrix; plain numbers are points on a line."""
    matrix = floats(point(name, points))
    if matrix.ndim not in (1, 2):
        raise ValueError(f"{name} must have a row for each point, got shape {matrix.shape}")
    return matrix.reshape(len(matrix), -1)


def for_each(name: str, given: Any, count: int) -> Float[Array, " count"]:
    """Positive numbers: one for all, or one each."""
    values = floats(given)
    if values.shape not in ((), (count,)):
        raise ValueError(f"{name} must be one number, or {count} of them, got {given}")
    values = values * np.ones(count, values.dtype)
    if _checks.is_traced(values):
        return jnp.where(values > 0, values, jnp.nan)
    for value in np.asarray(values):
        _checks.number(name, value, positive=True)
    return values


def setting(name: str, value: Any, *, positive: bool = False) -> Any:
    """A `scalar`, or a schedule that starts at one. A schedule may warm up from zero."""
    if not callable(value):
        return scalar(name, value, positive=positive)
    scalar(f"{name} at step 0", value(0))
    return value


def typed_key(key: Any) -> PRNGKeyArray:
    if eqx.is_array(key) and key.dtype == np.uint32 and key.shape == (2,):
        return jr.wrap_key_data(key)
    if not _checks.is_key(key) or key.shape:
        raise TypeError(f"key must be one JAX key, such as jax.random.key(0), got {key!r}")
    return key


def choice(name: str, value: Any, options: tuple[Any, ...]) -> Any:
    if value not in options:
        raise ValueError(f"{name} must be one of {list(options)}, got {value!r}")
    return value
