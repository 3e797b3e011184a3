"""The mean of passage times, some of which are known only to exceed a horizon."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int32

from .._status import Status, show, tally

MIN_ARRIVALS = 30


class Passage(eqx.Module):
    r"""$\bar\tau = \overline{\min(\tau, T)} + s/\lambda$, for a share $s$ censored at time $T$.

    $\lambda$ is the rate of an exponential tail, fitted to the second half of the time, or to the
    last 30 arrivals if that is longer. `mean` is NaN, and `status` says why, if 30 or fewer
    arrived, if that rate visibly drifts and the tail matters, or if a path diverged.
    """

    mean: Float[Array, ""]
    stderr: Float[Array, ""]
    censored: Float[Array, ""]
    """The share of paths still under way at `max_time`."""
    status: Int32[Array, ""]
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

    def since(time: Array) -> tuple[Array, Array]:
        """For each path, whether it arrived after `time`, and how long it was at risk."""
        return (arrived & (times > time)).astype(times.dtype), jnp.maximum(seen - time, 0)

    events, exposure = since(onset)
    lifetime = exposure.sum() / events.sum()
    tail = jnp.where(share > 0, share * lifetime, 0)
    # The delta method: each path's influence on the mean, through the fitted rate as well.
    influence = lifetime * censored + share * (exposure - lifetime * events) / events.mean()
    influence = seen + jnp.where(share > 0, influence, 0)
    stderr = influence.std(ddof=1) / len(times) ** 0.5

    # At a constant rate, arrivals fall in the window's later half in proportion to its exposure.
    late_events, late_exposure = since((onset + horizon) / 2)
    late = late_exposure.sum() / exposure.sum()
    surprise = (late_events.sum() - late * events.sum()) / jnp.sqrt(
        events.sum() * late * (1 - late)
    )
    failures = {
        Status.INVALID: ~valid,
        Status.DIVERGED: jnp.isnan(times).any(),
        Status.TOO_FEW_ARRIVALS: (share > 0) & (arrived.sum() <= MIN_ARRIVALS),
        Status.TAIL_NOT_EXPONENTIAL: (tail > stderr) & ~(jnp.abs(surprise) < 4),
    }
    status = jnp.select(list(failures.values()), list(failures), Status.OK).astype(jnp.int32)
    mean, stderr = jnp.where(status == Status.OK, jnp.array([seen.mean() + tail, stderr]), jnp.nan)
    return Passage(mean, stderr, share, status, jnp.where(valid, times, jnp.nan))
