"""Langevin chains tethered to a minimum, and whether to believe them."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
from jax import lax
from jaxtyping import Array, Bool, Float, PRNGKeyArray, ScalarLike

from .. import _checks, _state, optimizers
from .._status import show
from ._estimate import Estimate, mean_of
from ._objective import Objective

_BLOCKS, _BURN_IN = 20, 4


class Diagnostics(eqx.Module):
    """Whether the chains sampled the basin that they started in."""

    r_hat: Float[Array, ""]
    """Split R̂ of the loss or of the distance from the start, whichever is worse."""
    left_basin: Bool[Array, ""]
    """A chain crossed a barrier or found a lower loss, by over one temperature, or diverged."""

    @property
    def mixed(self) -> Bool[Array, ""]:
        """R̂ is under 1.1."""
        return self.r_hat < 1.1

    @property
    def ok(self) -> Bool[Array, ""]:
        """The chains mixed and stayed."""
        return self.mixed & ~self.left_basin

    def __repr__(self) -> str:
        if _checks.is_traced(self) or jnp.shape(self.r_hat):
            return f"R̂ {show(self.r_hat, 3)}, left the basin {show(self.left_basin)}"
        if not jnp.isfinite(self.r_hat):
            return "DIVERGED: lower dt"
        mixing = "mixed" if self.mixed else "NOT MIXED: raise steps or the confinement"
        basin = "LEFT THE BASIN, or not at a minimum" if self.left_basin else "stayed in the basin"
        return f"{mixing} (R̂ {show(self.r_hat, 3)}); {basin}"


class Sampler(NamedTuple):
    temperature: Float[Array, ""]
    confinement: Float[Array, ""]
    dt: Float[Array, ""]
    steps: int
    n_paths: int


def sampler(
    temperature: ScalarLike, confinement: ScalarLike, dt: ScalarLike, steps: int, n_paths: int
) -> Sampler:
    return Sampler(
        _state.scalar("temperature", temperature, positive=True),
        _state.scalar("confinement", confinement, positive=True),
        _state.scalar("dt", dt, positive=True),
        _checks.count("steps", steps, minimum=2 * _BLOCKS),
        _checks.count("n_paths", n_paths, minimum=2),
    )


def _r_hat(means: Float[Array, "path block"], variances: Float[Array, "path block"]) -> Array:
    halves = means.reshape(2 * len(means), -1)
    within = variances.mean() + halves.var(axis=1).mean()
    between = halves.mean(axis=1).var(ddof=1)
    return jnp.sqrt(1 + between / jnp.where(between == 0, 1, within))


def mean_rise(
    problem: Objective, settings: Sampler, key: PRNGKeyArray, coupling: Array | float = 1.0
) -> tuple[Estimate, Diagnostics]:
    r"""$\mathbb{E}[f - f^*]$ in the potential $s f + \gamma|x - x^*|^2/2$; s is the coupling."""
    temperature, confinement, dt, steps, n_paths = settings
    center = problem.center
    floor = problem(center)

    def path(key: PRNGKeyArray) -> tuple[Array, Array, Array]:
        langevin = optimizers.langevin(dt, temperature, key=key)

        def step(carry: tuple, _: None) -> tuple:
            offset, _, state = carry
            kick, state = langevin.update(jnp.zeros_like(offset), state)
            # Taking the gradient halfway through the kick (Leimkuhler and Matthews) costs
            # nothing, and samples a quadratic well exactly at any stable step.
            sample = offset + kick / 2  # pyright: ignore[reportOperatorIssue]
            value, gradient = jax.value_and_grad(problem)(center + sample)
            offset += kick - dt * (coupling * gradient + confinement * sample)
            seen = jnp.stack([value - floor, jnp.sum(sample**2)])
            return (offset.astype(center.dtype), sample, state), seen

        def block(carry: tuple, _: None) -> tuple:
            carry, seen = lax.scan(step, carry, length=-(-steps // _BLOCKS))
            # Within one convex basin the loss lies under the chord from the start to the chain.
            shares = jnp.linspace(0, 1, 9, dtype=center.dtype)[1:-1]
            along = lax.map(lambda share: problem(center + share * carry[1]), shares)
            bump = jnp.max(along - floor - shares * seen[-1, 0])
            return carry, (seen.mean(0), seen.var(0), bump)

        zero = jnp.zeros_like(center)
        return lax.scan(block, (zero, zero, langevin.init(zero)), length=_BLOCKS)[1]

    means, variances, bumps = jax.vmap(path)(jr.split(key, n_paths))
    stayed = (bumps.max() < temperature) & (means[..., 0].min() > -temperature)
    means, variances = means[:, _BURN_IN:], variances[:, _BURN_IN:]
    r_hat = jax.vmap(_r_hat, in_axes=-1)(means, variances).max()
    return mean_of(means[..., 0].mean(1)), Diagnostics(r_hat, ~stayed)
