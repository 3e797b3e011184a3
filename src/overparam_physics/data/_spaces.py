"""Spaces of random functions on [0, 1]."""

import math
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from .. import _checks

_TAIL = 7.0  # a Gaussian is 2e-11 of its height this many widths out


@runtime_checkable
class Space(Protocol):
    """Random functions on [0, 1]: any hashable object, or equinox module, with these methods."""

    def draw(self, key: PRNGKeyArray, /) -> Array: ...

    def evaluate(self, coefficients: Array, x: Array, /) -> Array: ...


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
        """The function with these coefficients, at `x`."""
        # Clenshaw's recurrence: monomials lose every float32 digit at degree 19.
        z = 2 * x - 1

        def lower(sums: tuple[Array, Array], coefficient: Array) -> tuple[Any, None]:
            return (coefficient + 2 * z * sums[0] - sums[1], sums[0]), None

        zero = jnp.zeros_like(z)
        (last, before_last), _ = jax.lax.scan(
            lower, (zero, zero), coefficients[1:], reverse=True, unroll=20
        )
        return coefficients[0] + z * last - before_last


@dataclass(frozen=True)
class GaussianRandomField:
    r"""Mean zero, and $\mathbb{E}[u(x)\,u(y)] = \exp(-(x - y)^2 / (2\,\text{length}^2))$.

    A Fourier series whose period reaches well past the interval, so the covariance is right to
    1e-10. It is exact at any point, and needs no Cholesky factor, which float32 turns to NaN.
    `length` is at least 0.001.
    """

    length: float = 0.2

    def __post_init__(self) -> None:
        length = _checks.number("length", self.length, positive=True)
        if length < 1e-3:
            raise ValueError(f"length must be at least 0.001, got {length!r}")
        object.__setattr__(self, "length", length)

    @property
    def _fundamental(self) -> float:
        return 2 * math.pi / (1 + _TAIL * self.length)

    def draw(self, key: PRNGKeyArray) -> Float[Array, "modes 2"]:
        """The coefficients of cosines and sines, from the same normals in either precision."""
        spacing = self._fundamental * self.length
        modes = np.arange(math.ceil(_TAIL / spacing) + 1)
        power = np.exp(-((modes * spacing) ** 2) / 2) * np.where(modes == 0, 1, 2)
        draws = jr.normal(key, (len(modes), 2), jnp.float32).astype(float)
        return draws * np.sqrt(power / power.sum())[:, None]

    def evaluate(
        self, coefficients: Float[Array, "modes 2"], x: Float[Array, "*points"]
    ) -> Float[Array, "*points"]:
        """The function with these coefficients, at `x`."""
        # Horner's rule on the unit circle: one sine and one cosine serve every mode.
        cos, sin = jnp.cos(self._fundamental * x), jnp.sin(self._fundamental * x)

        def add(total: tuple[Array, Array], mode: Array) -> tuple[tuple[Array, Array], None]:
            real, imag = total
            return (real * cos - imag * sin + mode[0], real * sin + imag * cos - mode[1]), None

        zero = jnp.zeros(cos.shape, jnp.result_type(cos, coefficients))
        return jax.lax.scan(add, (zero, zero), coefficients, reverse=True, unroll=32)[0][0]
