"""The Gibbs measure, and the thermodynamics of a region, by quadrature."""

import math
from collections.abc import Callable, Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from .. import _checks, _grid, _state
from .._status import show


class Thermodynamics(eqx.Module):
    r"""$F = E - \theta S$: the `free_energy`, the mean `energy` and the `entropy`."""

    energy: Float[Array, ""]
    entropy: Float[Array, ""]
    free_energy: Float[Array, ""]

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(energy {show(self.energy)}, entropy {show(self.entropy)}, "
            f"free energy {show(self.free_energy)})"
        )


class Gibbs(Thermodynamics):
    """The `Thermodynamics` of a region, and its normalised `density` at cell centres `axes`."""

    error: Float[Array, ""]
    """How far the free energy moves on a grid of half the resolution."""
    axes: tuple[Float[Array, " _"], ...]
    density: Float[Array, "..."]

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]} ± {show(self.error)})"


def gibbs(
    potential: _state.Potential,
    bounds: _grid.Bounds,
    *,
    temperature: ArrayLike,
    region: Callable[[Array], Bool[Array, ""]] | None = None,
    cells: int | Sequence[int] | None = None,
) -> Gibbs:
    r"""$e^{-F/\theta} = \int_U e^{-f/\theta}\,dx$, in up to three dimensions.

    Args:
        potential: a function of a point of shape `(dim,)`.
        bounds: `(low, high)` for each axis. A side may be infinite if the potential confines
            there. With `low == high` the integral is over that plane, such as a dividing surface.
        region: where true within the bounds, $U$; by default the whole box.
        cells: along each axis; by default 4096, 512 and 96 in one, two and three dimensions.
    """
    rows = _grid.limits(bounds, max_dim=3)
    counts = _grid.cell_counts((4096, 512, 96)[len(rows) - 1] if cells is None else cells, rows)
    temperature = _state.scalar("temperature", temperature, positive=True)
    potential = _grid.of_point("potential", potential, len(rows))
    if region is not None:
        region = _grid.of_point("region", region, len(rows), _state.require_boolean)
    result = _gibbs(
        potential, region, _grid.close(potential, rows, temperature), temperature, counts
    )
    if _checks.is_traced(result):
        return result
    if not np.isfinite(result.free_energy):
        raise ValueError("the region holds no cell of the grid, or the potential is NaN within it")
    if not result.error < temperature / 4:
        raise ValueError(f"{counts} cells don't resolve the density; narrow bounds, or raise cells")
    return result


@eqx.filter_jit
def _gibbs(
    potential: _state.Potential,
    region: Callable[[Array], Array] | None,
    box: Array,
    temperature: ArrayLike,
    counts: tuple[int, ...],
) -> Gibbs:
    def integrate(counts: tuple[int, ...]) -> tuple[Array, Array, tuple[Array, ...], Array]:
        axes = _grid.centres(box, counts)
        values = _grid.on_grid(potential, axes)
        if region is not None:
            values = jnp.where(_grid.on_grid(region, axes), values, jnp.inf)
        sides = box[:, 1] - box[:, 0]
        volume = jnp.prod(jnp.where(sides == 0, 1, sides)) / math.prod(counts)
        # From the floor, so that no digit of the entropy is lost when cold.
        floor, finite = jax.lax.stop_gradient(values.min()), values != jnp.inf
        heights = jnp.where(finite, values - floor, 0) / temperature
        weights = jnp.where(finite, jnp.exp(-heights), 0)
        total = weights.sum()
        heat, log_volume = jnp.sum(weights * heights) / total, jnp.log(total * volume)
        summary = jnp.array([floor + temperature * heat, heat + log_volume])
        return floor - temperature * log_volume, summary, axes, weights / (total * volume)

    free_energy, (energy, entropy), axes, density = integrate(counts)
    error = jnp.abs(free_energy - integrate(_grid.halved(counts))[0])
    return Gibbs(energy, entropy, free_energy, error, axes, density)
