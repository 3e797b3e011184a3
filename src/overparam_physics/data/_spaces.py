"""Spaces of random functions on [0, 1]."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Float, PRNGKeyArray

from .. import _checks


@dataclass(frozen=True)
class Chebyshev:
    r"""$u(x) = \sum_{i < \text{terms}} a_i T_i(2x - 1)$, with each $a_i$ uniform on $[-1, 1]$."""

    terms: int = 20

    def __post_init__(self) -> None:
        object.__setattr__(self, "terms", _checks.count("terms", self.terms))

    def draw(self, key: PRNGKeyArray) -> Float[Array, " terms"]:
        """The coefficients of one function, the same in either precision."""
        return jr.uniform(key, (self.terms,), jnp.float32, -1, 1).astype(float)

    def evaluate(
        self, coefficients: Float[Array, " terms"], x: Float[Array, "*points"]
    ) -> Float[Array, "*points"]:
        """Clenshaw's recurrence: monomials lose every float32 digit at degree 19."""
        z = 2 * x - 1

        def lower(sums: tuple[Array, Array], coefficient: Array) -> tuple[Any, None]:
            return (coefficient + 2 * z * sums[0] - sums[1], sums[0]), None

        zero = jnp.zeros_like(z)
        (last, before_last), _ = jax.lax.scan(
            lower, (zero, zero), coefficients[1:], reverse=True, unroll=20
        )
        return coefficients[0] + z * last - before_last
