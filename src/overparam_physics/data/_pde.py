"""Operator data from the diffusion–reaction equation, by the method of lines."""

import math

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from .. import _checks
from ._dataset import Dataset
from ._operator import MAX_SOLVER_STEPS, Forcing, Points, integrate, sample
from ._spaces import GaussianRandomField, Space


def _cubic(values: Float[Array, "points nodes"], x: Float[Array, " points"]) -> Array:
    """Each row at its own x in [0, 1], from the four nearest of its evenly spaced nodes."""
    position = x * (values.shape[1] - 1)
    first = jnp.clip(jnp.floor(position).astype(int) - 1, 0, values.shape[1] - 4)
    rows, offset = jnp.arange(len(x)), position - first
    total = jnp.zeros_like(x)
    for i in range(4):
        weight = math.prod((offset - j) / (i - j) for j in range(4) if j != i)
        total += weight * values[rows, first + i]
    return total


class _DiffusionReaction(eqx.Module):
    diffusion: Float[np.ndarray, ""]
    reaction: Float[np.ndarray, ""]
    cells: int

    def __call__(self, forcing: Forcing, points: Points) -> tuple[Array, Array]:
        import diffrax

        source = forcing(jnp.linspace(0, 1, self.cells + 1)[1:-1])

        def field(t: Array, inner: Array) -> Array:
            whole = jnp.pad(inner, 1)
            curvature = (whole[:-2] - 2 * inner + whole[2:]) * self.cells**2
            return source + curvature * self.diffusion + inner**2 * self.reaction

        x, times = points.T
        # Stability sets the step, so the fewest stages win; the error in x is still the larger.
        states, solved = integrate(field, jnp.zeros_like(source), times, diffrax.Heun(), 1e-6)
        return _cubic(jnp.pad(states, ((0, 0), (1, 1))), x), solved


def diffusion_reaction(
    n_train: int,
    n_test: int = 10_000,
    *,
    n_validation: int = 0,
    diffusion: float = 0.01,
    reaction: float = 0.01,
    space: Space = GaussianRandomField(),  # noqa: B008
    sensors: int = 100,
    points: int = 100,
    aligned: bool = False,
    cells: int = 200,
    key: PRNGKeyArray,
) -> Dataset:
    r"""Samples of the map from a source $u$ and a point $(x, t)$ of the unit square to $s(x, t)$.

    $$s_t = \text{diffusion} \cdot s_{xx} + \text{reaction} \cdot s^2 + u(x)$$

    $s$ is zero at the start and at both ends. Sizes count samples: `points` of them in a row
    share a source, so `n_train=10_000` is 100 sources. With `aligned`, all sources share their
    points, and a sample is a whole source. The rest is as in `forced_ode`.

    Args:
        cells: of the central differences in x; the error falls as their square.
            `diffusion * cells**2` is at most 5,000, since the time steps are explicit.
    """
    cells = _checks.count("cells", cells, minimum=3)
    diffusion, reaction = _checks.number("diffusion", diffusion), _checks.plain(reaction)
    _checks.number("the size of reaction", abs(reaction))
    if diffusion * cells**2 > (most := MAX_SOLVER_STEPS // 4):
        raise ValueError(
            f"diffusion * cells**2 must be at most {most:,}; with diffusion={diffusion:g}, "
            f"give cells={int((most / diffusion) ** 0.5)} or fewer, not {cells}"
        )
    return sample(
        _DiffusionReaction(np.asarray(diffusion), np.asarray(reaction, float), cells),
        [1.0, 1.0],
        (n_train, n_test, n_validation),
        space=space,
        sensors=sensors,
        points=points,
        aligned=aligned,
        large_state=True,
        key=key,
    )
