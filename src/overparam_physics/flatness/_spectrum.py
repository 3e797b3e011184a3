"""Sums over the whole spectrum, from random probes."""

import math
from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, PyTree

from .. import _checks, _noise, _state
from .._execution import compiled
from .._status import show
from ._estimate import Estimate, mean_of
from ._objective import Loss, Objective, Vector, Vectors, finite, objective


def signs(key: PRNGKeyArray, probes: Array, like: Vector) -> Vectors:
    """A row of random signs for each probe's number."""
    draws = jax.vmap(lambda probe: _noise.normal(_noise.seed_of(key), probe, like))(probes)
    return jnp.where(draws < 0, -1, 1).astype(like.dtype)


@compiled
def _hutchinson(problem: Objective, weighted: bool, probes: int, key: PRNGKeyArray) -> Estimate:
    center, multiply = problem.center, problem.hessian()

    def curvatures(numbers: Array) -> Array:
        rows = signs(key, numbers, center) * (center if weighted else 1)
        return jnp.sum(rows * multiply(rows), axis=1)

    return mean_of(problem.in_blocks(curvatures, jnp.arange(probes)))


def hessian_trace(loss: Loss, params: PyTree, *, key: PRNGKeyArray, probes: int = 64) -> Estimate:
    r"""$\operatorname{tr} H = \mathbb{E}\,[s^\top H s]$ over random signs $s$.

    Rescaling a ReLU net moves it at will; to compare networks, use `sharpness`.
    """
    probes, key = _checks.count("probes", probes, minimum=2), _state.typed_key(key)
    return _hutchinson(finite(objective(loss, params)), False, probes, key)


def sharpness(loss: Loss, params: PyTree, *, key: PRNGKeyArray, probes: int = 64) -> Estimate:
    r"""$\sum_i w_i^2 H_{ii} = \mathbb{E}\,[v^\top H v]$, with $v = w \odot$ random signs.

    Changing every weight by a random share $\epsilon$ adds $\epsilon^2/2$ times this to the
    loss. No rescaling of weights that leaves the function alone moves it, so it is the measure
    to compare across widths.
    """
    probes, key = _checks.count("probes", probes, minimum=2), _state.typed_key(key)
    return _hutchinson(finite(objective(loss, params)), True, probes, key)


def tridiagonal(
    multiply: Callable[[Vectors], Vectors], rows: Vectors, steps: int
) -> tuple[Float[Array, "k step"], Float[Array, "k step"]]:
    """The diagonal and off-diagonal of Lanczos from each row.

    Quadrature stays accurate as the basis loses orthogonality, so no basis is kept.
    """

    def step(carry: tuple, _: None) -> tuple:
        current, previous, link, norm = carry
        image = multiply(current) - link[:, None] * previous
        diagonal = jnp.sum(image * current, axis=1)
        image -= diagonal[:, None] * current
        link = jnp.linalg.norm(image, axis=1)
        norm = jnp.maximum(norm, jnp.abs(diagonal) + link)
        # On a repeated spectrum the space runs out, and what is left is rounding.
        link = jnp.where(link <= 10 * jnp.finfo(link.dtype).eps * norm, 0, link)
        following = image / jnp.where(link == 0, jnp.inf, link)[:, None]
        return (following, current, link, norm), (diagonal, link)

    lengths = jnp.linalg.norm(rows, axis=1, keepdims=True)
    zero = jnp.zeros(len(rows), rows.dtype)
    start = rows / jnp.where(lengths > 0, lengths, 1), jnp.zeros_like(rows), zero, zero
    diagonals, links = lax.scan(step, start, length=steps)[1]
    return diagonals.T, links.T


@jax.vmap
def quadrature(
    diagonal: Float[Array, " step"], links: Float[Array, " step"]
) -> tuple[Float[Array, " step"], Float[Array, " step"]]:
    """Nodes and weights of Gauss's rule for the spectrum, as one probe sees it."""
    links = links[:-1]
    ended = jnp.concatenate([jnp.zeros(1, bool), jnp.cumsum(links == 0) > 0])
    diagonal = jnp.where(ended, diagonal[0], diagonal)  # weightless, and inside the spectrum
    nodes, axes = jnp.linalg.eigh(jnp.diag(diagonal) + jnp.diag(links, 1) + jnp.diag(links, -1))
    return nodes, axes[0] ** 2


class Density(eqx.Module):
    """The share of eigenvalues at each value: one set of weighted nodes for each probe."""

    nodes: Float[Array, "probe step"]
    weights: Float[Array, "probe step"]

    def mean(self, function: Callable[[Array], Array]) -> Estimate:
        """The mean over all eigenvalues of an elementwise function."""
        return mean_of(jnp.sum(self.weights * function(self.nodes), axis=-1))

    def __call__(self, x: ArrayLike, bandwidth: float) -> Estimate:
        """The density at `x`, smoothed by a Gaussian of this standard deviation."""
        bandwidth = _checks.number("bandwidth", bandwidth, positive=True)
        distances = (jnp.asarray(x)[..., None, None] - self.nodes) / bandwidth
        kernels = jnp.exp(-(distances**2) / 2) / (bandwidth * math.sqrt(2 * math.pi))
        return mean_of(jnp.moveaxis(jnp.sum(self.weights * kernels, axis=-1), -1, 0))

    def __repr__(self) -> str:
        if not eqx.is_array(self.nodes) or self.nodes.ndim != 2:
            return super().__repr__()
        return (
            f"Density of eigenvalues from {show(self.nodes.min())} to {show(self.nodes.max())}, "
            f"with mean {self.mean(lambda x: x)}"
        )


def spectral_density(
    loss: Loss, params: PyTree, *, key: PRNGKeyArray, probes: int = 8, steps: int = 64
) -> Density:
    r"""$\rho(\lambda) = \frac{1}{d}\sum_i \delta(\lambda - \lambda_i)$, by Lanczos quadrature.

    Takes `probes * steps` products. Error bars are over the probes; the resolution is about
    the spectrum's range over `steps`.
    """
    probes, steps = _checks.count("probes", probes, minimum=2), _checks.count("steps", steps)
    key = _state.typed_key(key)
    return _density(finite(objective(loss, params)), probes, steps, key)


@compiled
def _density(problem: Objective, probes: int, steps: int, key: PRNGKeyArray) -> Density:
    center, multiply = problem.center, problem.hessian()

    def run(numbers: Array) -> tuple[Array, Array]:
        return tridiagonal(multiply, signs(key, numbers, center), steps)

    return Density(*quadrature(*problem.in_blocks(run, jnp.arange(probes))))
