"""How hot mini-batch noise is, and whether it is anything like a heat bath."""

from collections.abc import Callable
from typing import Literal

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
from jax import lax
from jaxtyping import Array, Bool, Float, PRNGKeyArray, PyTree

from .. import _checks, _state
from .._execution import compiled
from .._status import show
from ._batched import BatchedLoss
from ._estimate import Estimate, mean_of
from ._objective import Objective, Vectors, at_once, finite, objective


class EffectiveTemperature(eqx.Module):
    """The temperature at which Langevin noise has the power of mini-batch noise."""

    value: Float[Array, ""]
    stderr: Float[Array, ""]
    """Over draws of the training set; for this one the value is exact."""
    isotropy: Float[Array, ""]
    """(tr C)² / (d tr C²), the share of directions that the noise fills. Langevin's is 1."""
    isotropy_stderr: Float[Array, ""]
    isotropic: Bool[Array, ""]
    """False once the isotropy is two standard errors below 0.9."""

    def __repr__(self) -> str:
        return (
            f"Effective temperature {Estimate(self.value, self.stderr)}\n"
            f"  isotropy {Estimate(self.isotropy, self.isotropy_stderr)}; "
            f"like Langevin noise: {show(self.isotropic)}"
        )


def effective_temperature(
    loss: BatchedLoss,
    params: PyTree,
    *,
    learning_rate: float,
    batch_size: int,
    optimizer: Literal["sgd", "adam"] = "sgd",
    probes: int = 32,
    key: PRNGKeyArray,
) -> EffectiveTemperature:
    r"""The temperature of the noise in one mini-batch step, averaged over directions.

    $$\theta = \frac{\alpha}{2d} \operatorname{tr} C, \qquad
    C = \frac{n - B}{B\,(n - 1)} \operatorname{Cov}_i \nabla \ell_i$$

    With `optimizer="adam"` each gradient is first divided by its root mean square over batches,
    and θ is that of `optimizers.thermal_noise` chained after Adam. Reshuffling makes the steps
    of one epoch cancel in part, which one step's noise doesn't show.

    Args:
        loss: from `training_loss`, or a `BatchedLoss`.
        learning_rate: $\alpha$, of the training in question.
        batch_size: $B$, likewise.
        probes: samples drawn to estimate the isotropy.
    """
    if not isinstance(loss, BatchedLoss):
        raise TypeError(
            f"loss must know its samples: use training_loss or BatchedLoss, got {loss!r}"
        )
    rate = _state.scalar("learning_rate", learning_rate, positive=True)
    batch_size, n = _checks.count("batch_size", batch_size), loss.n_samples
    if batch_size > n or n < 2:
        raise ValueError(f"batch_size={batch_size} needs as many samples, and two; loss has {n}")
    adam = _state.choice("optimizer", optimizer, ("sgd", "adam")) == "adam"
    probes, key = _checks.count("probes", probes, minimum=2), _state.typed_key(key)
    share = _state.floats((n - batch_size) / (batch_size * (n - 1)))
    return _measure(loss, finite(objective(loss, params)), rate, share, adam, probes, key)


@compiled
def _measure(
    loss: BatchedLoss,
    problem: Objective,
    rate: Array,
    share: Array,
    adam: bool,
    probes: int,
    key: PRNGKeyArray,
) -> EffectiveTemperature:
    n, center = loss.n_samples, problem.center
    mean = jax.grad(problem)(center)
    size = at_once(problem.size, on_a_core=16)
    rows = jnp.arange(-(-n // size) * size).reshape(-1, size)

    @jax.vmap
    def deviations(row: Array) -> Array:
        gradient = jax.grad(lambda x: loss.on(problem.params_at(x), row[None] % n))(center)
        return jnp.where(row < n, gradient - mean, 0)

    def average(function: Callable[[Vectors], Array], like: Array) -> Array:
        def add(total: Array, block: Array) -> tuple[Array, None]:
            return total + jnp.sum(function(deviations(block)) ** 2, axis=0), None

        return lax.scan(add, jnp.zeros_like(like), rows)[0] / n

    scale = 1.0
    if adam:
        scale = 1 / (jnp.sqrt(mean**2 + share * average(lambda d: d, center)) + 1e-8)
    powers = lax.map(lambda block: jnp.sum((scale * deviations(block)) ** 2, axis=1), rows)
    powers = powers.ravel()[:n]
    # tr C² is tr C times the variance along a sample's own deviation, for samples drawn by their
    # power. Unlike random probes, this is exact both for isotropic noise and for rank one.
    drawn = jr.choice(key, n, (probes,), p=powers / powers.sum())
    directions = scale**2 * deviations(drawn) / jnp.sqrt(powers[drawn, None])
    along = mean_of(average(lambda d: d @ directions.T, directions[:, 0]))
    isotropy = powers.mean() / (problem.size * along.value)
    theta = mean_of(rate * share * powers / (2 * problem.size))
    spread = isotropy * along.stderr / along.value
    isotropic = isotropy + 2 * spread >= 0.9
    return EffectiveTemperature(theta.value, theta.stderr, isotropy, spread, isotropic)
