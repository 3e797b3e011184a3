"""The user's values as finite numbers, or an error that says where they aren't."""

from numbers import Real
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array


def as_numbers(name: str, values: Any) -> np.ndarray:
    """A float array of at least one axis, no coarser than the input."""
    try:
        array = np.asarray(values)
        if array.dtype.kind in "US":  # one string has turned a list's numbers into text too
            array = np.asarray(values, object)
    except ValueError as error:
        raise ValueError(f"{name} has rows of different lengths") from error
    if array.ndim == 0:
        raise ValueError(f"{name} must be a dense array of samples, got {type(values).__name__}")
    if array.size == 0:
        raise ValueError(f"{name} is empty: its shape is {array.shape}")

    def refuse(wrong: np.ndarray, advice: str) -> None:
        if wrong.any():
            index = tuple(int(i) for i in np.unravel_index(wrong.argmax(), wrong.shape))
            place = f"row {index[0]}"
            if len(index) > 1:
                column = values.columns[index[1]] if hasattr(values, "columns") else index[1]
                place += f", column {column!r}"
            raise ValueError(f"{name}: {array.item(index)!r} at {place} {advice}")

    if np.ma.isMaskedArray(values):
        refuse(np.ma.getmaskarray(values), "is masked; drop or fill it")
    if array.dtype == object:
        is_real = np.vectorize(lambda value: isinstance(value, Real | np.bool_), otypes=[bool])
        refuse(~is_real(array), "is not a number; encode text, and drop or fill missing values")
    elif array.dtype.kind in "cmM":
        raise ValueError(f"{name} must hold real numbers, got {array.dtype}")
    if array.dtype != np.float32:
        array = array.astype(np.float64, copy=False)
    refuse(~np.isfinite(array), "is not finite; drop or fill it")
    largest = float(jnp.finfo(jnp.result_type(float)).max)
    if max(float(array.max()), -float(array.min())) > largest:
        refuse(abs(array) > largest, "overflows float32; rescale it, or enable float64 in JAX")
    return np.ascontiguousarray(array)


def as_inputs(name: str, inputs: Any) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
    """One array or the pair `(u, t)`, with a row for each sample."""

    def rows(part: str, values: Any) -> np.ndarray:
        array = as_numbers(f"{name} {part}", values)
        return array[:, None] if array.ndim == 1 else array

    if not isinstance(inputs, tuple):
        return rows("inputs", inputs)
    if len(inputs) != 2:
        raise ValueError(f"{name} inputs must be one array or (u, t), got a tuple of {len(inputs)}")
    return rows("functions u", inputs[0]), rows("points t", inputs[1])


def check_resolved(name: str, array: np.ndarray) -> None:
    """Refuse a column, such as timestamps, whose variation the working precision would erase."""
    if array.dtype == np.float64 and jnp.result_type(float) == np.float32:
        columns = array.reshape(len(array), -1)
        spread, size = np.ptp(columns, axis=0), abs(columns[0])
        if (lost := (size > 1e3) & (spread > 1e-12 * size) & (spread < 1e-6 * size)).any():
            raise ValueError(
                f"{name}: column {lost.argmax()} varies too little for float32 to tell its values "
                "apart; pass standardize=True, or subtract its offset"
            )


def to_device(array: np.ndarray) -> Array:
    """Floats in JAX's working precision. A copy, since the user may go on changing theirs."""
    dtype = jnp.result_type(float) if array.dtype.kind == "f" else array.dtype
    return jax.device_put(np.array(array, dtype))
