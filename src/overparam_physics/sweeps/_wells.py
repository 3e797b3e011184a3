"""What the sweeps over landscapes share: which well a point is in, and running on the engine."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int32

from .. import _state
from ..landscapes import GaussianWells
from ._general import sweep

if TYPE_CHECKING:
    import xarray as xr


class Balls(eqx.Module):
    """Maps a point to the index of the ball that holds it, or −1."""

    centers: Float[Array, "wells dim"]
    radii: Float[Array, " wells"]

    def __call__(self, x: Float[Array, " dim"]) -> Int32[Array, ""]:
        found, nearest = jnp.int32(-1), 1.0
        for index, (center, radius) in enumerate(zip(self.centers, self.radii, strict=True)):
            distance = _state.squared_norm(x - center) / radius**2
            found = jnp.where(distance < nearest, index, found)
            nearest = jnp.fmin(distance, nearest)
        return found

    def holds(self, x: Float[Array, " dim"]) -> Array:
        return self(x) >= 0


def balls(
    potential: Any, centers: _state.Numbers, radii: _state.Numbers, x: Any, *, widths: float
) -> Balls:
    """For Gaussian wells the default radius is that many `widths`."""
    if isinstance(potential, GaussianWells):
        centers = potential.centers if centers is None else centers
        radii = widths * potential.widths if radii is None else radii
    if centers is None or radii is None:
        raise ValueError("give centers and radii: only GaussianWells know where their wells are")
    rows = _state.rows_of("centers", centers)
    if np.ndim(x) or rows.shape[1] > 1:  # on a line the start may be a number
        _state.require_alike("the start", x, "a row of centers", rows[0])
    return Balls(rows, _state.for_each("radii", radii, len(rows)))


def run(
    function: Callable[..., Any], grid: Mapping[str, Any], seed: int, **engine: Any
) -> "xr.Dataset":
    """Sweep at one seed. Each run is an ensemble already, and compiles only once for the grid."""
    first = {name: values[0] for name, values in grid.items()}
    # Tracing one run raises a wrong argument's error at once, not as a failure of every run.
    jax.eval_shape(lambda: function(jax.random.key(0), **first))
    return sweep(function, grid, seeds=[seed], **engine).squeeze("seed")


def wilson(hits: Any, trials: Any) -> tuple[Any, Any, Any]:
    """A share and its 95% interval, which stays sound at shares of 0 and 1."""
    z = 1.959964
    trials = trials.where(trials > 0)
    middle = (hits + z**2 / 2) / (trials + z**2)
    half = z * np.sqrt(hits * (trials - hits) / trials + z**2 / 4) / (trials + z**2)
    return hits / trials, (middle - half).clip(0, 1), (middle + half).clip(0, 1)
