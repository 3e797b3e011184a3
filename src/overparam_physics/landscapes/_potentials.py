"""Potentials with known answers."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from .. import _state
from .._state import Numbers


def _vector(x: Numbers, dim: int | None = None) -> Float[Array, " dim"]:
    x = jnp.atleast_1d(_state.floats(x))
    if x.ndim > 1 or dim not in (None, len(x)):
        raise ValueError(f"x must be one point, of shape ({dim or 'dim'},), got shape {x.shape}")
    return x


class GaussianWells(eqx.Module):
    r"""$f(x) = -\sum_j q_j e^{-|x - c_j|^2 / 2\sigma_j^2}$, the $-L$ of equation 15.

    It is flat far away, so it doesn't confine: its Gibbs measure needs a box.
    """

    centers: Float[Array, "wells dim"]
    widths: Float[Array, " wells"]
    depths: Float[Array, " wells"]

    def __init__(self, centers: Numbers, widths: Numbers, depths: Numbers) -> None:
        """`centers` has a row for each well; `widths` and `depths` one entry each, or for all."""
        self.centers = _state.rows_of("centers", centers)
        self.widths = _state.for_each("widths", widths, len(self.centers))
        self.depths = _state.for_each("depths", depths, len(self.centers))

    def __call__(self, x: Numbers) -> Float[Array, ""]:
        """The potential at one point, of shape `(dim,)`."""
        x = _vector(x, self.centers.shape[1])

        def well(center: Array, width: Array, depth: Array) -> Array:
            return -depth * jnp.exp(_state.squared_norm(x - center) * (-0.5 / width**2))

        wells = self.centers, self.widths, self.depths
        if max(self.centers.shape) > _state.UNROLLED:
            return jnp.sum(jax.vmap(well)(*wells))
        first, *others = map(well, *wells)
        return sum(others, first)


def annealing_wells() -> GaussianWells:
    r"""Section 5.2: a wide well, then a narrow one, with $q = \sigma^{-2}$.

    Descent from the origin ends in the narrow one.
    """
    return GaussianWells([[-5.5, -5.5], [3, 3]], widths=[3, 1.5], depths=[3**-2, 1.5**-2])


def chase_wells() -> GaussianWells:
    """Section 5.3: a narrow, shallow well at the origin, then a wide, deep one."""
    return GaussianWells([[0, 0], [-7, -7]], widths=[0.5, 2], depths=[0.25, 8])


class DoubleWell(eqx.Module):
    r"""$f(x, y) = (x^2 - 1)^2 + a x + 2 r^x |y|^2$, with $y$ of any dimension, or absent.

    The `tilt` $a$ makes the left well deeper. The `width_ratio` $r$ makes it $r$ times as wide as
    the right one along each $y$, at the same depth, which isolates entropy.
    """

    tilt: Float[Array, ""]
    width_ratio: Float[Array, ""]

    def __init__(self, tilt: ArrayLike = 0.0, width_ratio: ArrayLike = 1.0) -> None:
        self.tilt = _state.point("tilt", tilt)
        if self.tilt.shape:
            raise ValueError(f"tilt must be one number, got {tilt!r}")
        self.width_ratio = _state.scalar("width_ratio", width_ratio, positive=True)

    def __call__(self, point: Numbers) -> Float[Array, ""]:
        """The potential at one point: $x$, then the coordinates of $y$."""
        point = _vector(point)
        x, y = point[0], point[1:]
        along = (x**2 - 1) ** 2 + self.tilt * x
        if not len(y):
            return along
        return along + 2 * jnp.exp(x * jnp.log(self.width_ratio)) * _state.squared_norm(y)


_MULLER_BROWN = (  # height, the quadratic form's xx, xy and yy, and the centre
    (-200, -1, 0, -10, 1, 0),
    (-100, -1, 0, -10, 0, 0.5),
    (-170, -6.5, 11, -6.5, -0.5, 1.5),
    (15, 0.7, 0.6, 0.7, -1, 1),
)


def muller_brown(point: Numbers) -> Float[Array, ""]:
    """The Müller–Brown surface: three minima and two saddles, along a curved path."""
    x, y = _vector(point, 2)
    first, *others = (
        height * jnp.exp(a * (x - x0) ** 2 + b * (x - x0) * (y - y0) + c * (y - y0) ** 2)
        for height, a, b, c, x0, y0 in _MULLER_BROWN
    )
    return sum(others, first)
