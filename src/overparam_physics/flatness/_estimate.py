"""A mean with its standard error."""

import math

import equinox as eqx
from jaxtyping import Array, Float

from .._status import show


class Estimate(eqx.Module):
    """A number measured by sampling, and its standard error."""

    value: Float[Array, "*shape"]
    stderr: Float[Array, "*shape"]

    def __repr__(self) -> str:
        return f"{show(self.value)} ± {show(self.stderr, 2)}"


def mean_of(samples: Float[Array, "sample *shape"]) -> Estimate:
    """The mean of independent samples."""
    return Estimate(samples.mean(0), samples.std(0, ddof=1) / math.sqrt(len(samples)))
