"""What the sweeps over landscapes share: which well a point is in, and running on the engine."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int32

from .. import _state
from .._precision import full_precision
from ..landscapes import GaussianWells
from ._general import sweep
from ._workers import local_slots

if TYPE_CHECKING:
    import xarray as xr


class Balls(eqx.Module):
    """Maps a point to the index of the ball that holds it, or −1."""

    centers: Float[Array, "wells dim"]
    radii: Float[Array, " wells"]

    def __call__(self, x: Float[Array, " dim"]) -> Int32[Array, ""]:
        if len(self.radii) > _state.UNROLLED:
            distances = jnp.sum((x - self.centers) ** 2, axis=1) / self.radii**2
            return jnp.where(distances.min() < 1, distances.argmin(), -1).astype(jnp.int32)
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


@contextlib.contextmanager
def rehearsal() -> Iterator[None]:
    """For trying a run first, so that a wrong argument raises at once and not in every run.

    It has a worker's settings, so the workers find what it has traced and compiled.
    """
    with jax.default_device(local_slots()[0]), full_precision():
        yield


def run(
    function: Callable[..., Any], grid: Mapping[str, Any], seed: int, **engine: Any
) -> "xr.Dataset":
    """Sweep at one seed. Each run is an ensemble already, and compiles only once for the grid."""
    first = {name: values[0] for name, values in grid.items()}
    with rehearsal():
        jax.eval_shape(lambda: function(jax.random.key(0), **first))
    return sweep(function, grid, seeds=[seed], **engine)
