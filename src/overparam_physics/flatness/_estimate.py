"""A mean with its standard error."""

import math
from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float

from .. import _checks


def show(value: Any, digits: int = 4) -> str:
    """A number or an array in few digits; a traced one as JAX prints it."""
    if _checks.is_traced(value) or not eqx.is_array_like(value):
        return repr(value)
    return np.array2string(np.asarray(value), formatter={"float": lambda x: f"{x:.{digits}g}"})


class Estimate(eqx.Module):
    """A number measured by sampling, and its standard error."""

    value: Float[Array, "*shape"]
    stderr: Float[Array, "*shape"]

    def __repr__(self) -> str:
        return f"{show(self.value)} ± {show(self.stderr, 2)}"


def mean_of(samples: Float[Array, "sample *shape"]) -> Estimate:
    """The mean of independent samples."""
    return Estimate(samples.mean(0), samples.std(0, ddof=1) / math.sqrt(len(samples)))
