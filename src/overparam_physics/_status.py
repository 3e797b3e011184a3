"""How a run ended."""

import enum
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int32

from . import _checks


class Status(enum.IntEnum):
    """How a run ended. Results hold these as integers: `paths.status == Status.DIVERGED`."""

    OK = 0
    """Nothing went wrong."""
    DIVERGED = 1
    """The state overflowed, or became NaN."""
    INVALID = 2
    """An argument was wrong, but traced, so it couldn't be refused."""
    TOO_FEW_ARRIVALS = 3
    """Some passages were censored, and too few ended to extrapolate from."""
    TAIL_NOT_EXPONENTIAL = 4
    """The rate of arrivals hadn't settled when the passages were censored."""
    EXTINCT = 5
    """One kind of particle died out."""
    AT_CAPACITY = 6
    """The next step's births wouldn't have fitted."""


def first_failure(failures: dict[Status, Bool[Array, ""]]) -> Int32[Array, ""]:
    """The first status whose condition holds, else OK."""
    return jnp.select(list(failures.values()), list(failures), Status.OK).astype(jnp.int32)


def tally(status: ArrayLike) -> str:
    """Such as "98 ok, 2 diverged"."""
    if _checks.is_traced(status):
        return "traced"
    codes, counts = np.unique(np.asarray(status), return_counts=True)
    names = [Status(code).name.lower().replace("_", " ") for code in codes]
    if np.size(status) == 1:
        return names[0]
    return ", ".join(f"{count} {name}" for count, name in zip(counts, names, strict=True))


def show(value: Any, digits: int = 6) -> str:
    """A number or a few, for a result's summary."""
    if _checks.is_traced(value):
        return "traced"
    if not eqx.is_array_like(value):
        return repr(value)
    return np.array2string(
        np.asarray(value), formatter={"float": lambda x: f"{x:.{digits}g}"}, threshold=16
    )
