"""The mean of passage times, some of which are known only to exceed a horizon."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int32

from .._status import Status, first_failure, show, tally

MIN_ARRIVALS = 30


class Passage(eqx.Module):
    r"""$\bar\tau = \overline{\min(\tau, T)} + s/\lambda$, for a share $s$ censored at time $T$.

    $\lambda$ is the rate of an exponential tail, fitted to the second half of the time, or to the
    last 30 arrivals if that is longer. `mean` is NaN, and `status` says why, if 30 or fewer
    arrived, if the tail matters but its rate hasn't settled, or if a path diverged.
    """

    mean: Float[Array, ""]
    stderr: Float[Array, ""]
    censored: Float[Array, ""]
    """The share of paths still under way at `max_time`."""
    status: Int32[Array, ""]
    """A `Status`."""
    times: Float[Array, " paths"]
    """Infinite where censored, NaN where diverged."""

    def __repr__(self) -> str:
        return (
            f"Passage(mean {show(self.mean)} ± {show(self.stderr)}, "
            f"censored share {show(self.censored)}, {tally(self.status)})"
        )


@jax.jit
def summarise(times: Float[Array, " paths"], horizon: Array, valid: Bool[Array, ""]) -> Passage:
    censored, arrived = jnp.isinf(times), jnp.isfinite(times)
    share, seen = censored.mean(dtype=times.dtype), jnp.minimum(times, horizon)
    latest = jax.lax.top_k(jnp.where(arrived, times, 0), min(len(times), MIN_ARRIVALS + 1))[0]
    onset = jnp.minimum(horizon / 2, latest[-1])
    events, exposure = (arrived & (times > onset)).astype(times.dtype), jnp.maximum(seen - onset, 0)
    lifetime = exposure.sum() / events.sum()
    tail = jnp.where(share > 0, share * lifetime, 0)
    # The delta method: each path's influence on the mean, through the fitted rate as well.
    influence = lifetime * censored + share * (exposure - lifetime * events) / events.mean()
    influence = seen + jnp.where(share > 0, influence, 0)
    stderr = influence.std(ddof=1) / len(times) ** 0.5

    # The score test for a trend: at a constant rate, arrivals are spread like the time at risk.
    first, second = (jnp.sum(exposure**k) / (k * exposure.sum()) for k in (2, 3))
    surprise = jnp.sum(events * (exposure - first)) / jnp.sqrt(events.sum() * (second - first**2))
    # Few arrivals can't show a trend, but a late first one shows that the paths had barely set out.
    settled = (jnp.abs(surprise) < 3.3) & (times.min() < horizon / 5)
    failures = {
        Status.INVALID: ~valid,
        Status.DIVERGED: jnp.isnan(times).any(),
        Status.TOO_FEW_ARRIVALS: (share > 0) & (arrived.sum() <= MIN_ARRIVALS),
        Status.TAIL_NOT_EXPONENTIAL: (tail > stderr) & ~settled,
    }
    status = first_failure(failures)
    mean, stderr = jnp.where(status == Status.OK, jnp.array([seen.mean() + tail, stderr]), jnp.nan)
    return Passage(mean, stderr, share, status, jnp.where(valid, times, jnp.nan))
