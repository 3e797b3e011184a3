"""The circle that a chase settles on in a round well, and its stability."""

from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from .. import _state
from .._execution import compiled
from .._status import show
from ..optimizers._predator_prey import Force

_RADII = np.geomspace(1e-6, 1e6, 2**13)


class Orbit(eqx.Module):
    """The circles of prey and predator, figure 5. Its numbers are NaN where there are none."""

    prey_radius: Float[Array, ""]
    predator_radius: Float[Array, ""]
    distance: Float[Array, ""]
    angle: Float[Array, ""]
    """At the prey, between the centre and the predator, in radians."""
    growth_rate: Float[Array, ""]
    """Of the fastest-growing disturbance in the plane of the orbit, per unit of time."""

    @property
    def exists(self) -> Bool[Array, ""]:
        """Whether the well holds an orbit."""
        return jnp.isfinite(self.prey_radius)

    @property
    def stable(self) -> Bool[Array, ""]:
        """Whether it exists, and a small disturbance dies away."""
        return self.growth_rate < 0

    def __repr__(self) -> str:
        return (
            f"Orbit(radii {show(self.prey_radius)} and {show(self.predator_radius)}, distance "
            f"{show(self.distance)}, angle {show(self.angle * 180 / np.pi)}°, "
            f"growth rate {show(self.growth_rate)})"
        )


def _bisect(is_above: Callable[[Array], Array], low: Array, high: Array) -> Array:
    def halve(_: Array, ends: tuple[Array, Array]) -> tuple[Array, Array]:
        middle = (ends[0] + ends[1]) / 2
        above = is_above(middle)
        return jnp.where(above, ends[0], middle), jnp.where(above, middle, ends[1])

    return jax.lax.fori_loop(0, jnp.finfo(high.dtype).nmant + 4, halve, (low, high))[1]


def _balance(slope: Callable[[Array], Array], force: Force, speed: Array) -> tuple[Array, Array]:
    """The prey's radius and the distance on the innermost orbit, or NaN."""

    def distance(radius: Array) -> Array:
        # V sin²φ falls with d, and is zero at d = R.
        return _bisect(lambda d: force(d) * (1 - (d / radius) ** 2) < speed, 0 * radius, radius)

    def holds(radius: Array) -> Array:
        d = distance(radius)
        return slope(radius) > force(d) * d / radius

    radii = jnp.asarray(_RADII)
    held = jax.vmap(holds)(radii)
    crossing = held[1:] & ~held[:-1] & (force(radii[0]) > speed)
    first = jnp.argmax(crossing)
    radius = jnp.where(crossing.any(), _bisect(holds, radii[first], radii[first + 1]), jnp.nan)
    return radius, distance(radius)


@compiled
def _orbit(
    potential: _state.Potential, center: Array, force: Force, speed: Array, dt: Array
) -> Orbit:
    slope = jax.grad(lambda radius: potential(center.at[0].add(radius)))
    radius, distance = _balance(slope, force, speed)
    unit = radius

    def unpack(shape: Array) -> tuple[Array, Array, Array]:
        radius, distance = unit * jnp.sqrt(shape[:2])
        return radius, distance, shape[2] * unit**2 / (radius * distance)

    def rate(shape: Array) -> Array:
        """Change per time, in one Euler step, of |x|², |r|² and x × r, where r = x − y.

        These ignore the rotation, and their differences are exact, so dt may be zero.
        """
        radius, distance, sine = unpack(shape)
        away = jax.lax.complex(jnp.sqrt(1 - sine**2), sine)
        x, r = radius, distance * away
        dx = force(distance) * away - slope(radius)
        dr = dx - speed * away
        changes = [
            a.conj() * db + da.conj() * b + dt * da.conj() * db
            for a, da, b, db in [(x, dx, x, dx), (r, dr, r, dr), (x, dx, r, dr)]
        ]
        return jnp.array([changes[0].real, changes[1].real, changes[2].imag]) / unit**2

    def newton(shape: Array, _: None) -> tuple[Array, tuple[Array, Array]]:
        jacobian = jax.jacfwd(rate)(shape)
        move = jnp.linalg.solve(jacobian, rate(shape))
        return shape - move, (jacobian, move)

    cosine, sine = distance / radius, jnp.sqrt(speed / force(distance))
    start = jnp.array([1, cosine**2, cosine * sine])
    shape, (jacobians, moves) = jax.lax.scan(newton, start, length=20)
    found = jnp.abs(moves[-1]).max() < 1e-3
    modes = jnp.linalg.eigvals(jnp.where(found, jacobians[-1], 0))
    # A step multiplies a mode by |1 + μ dt| = sqrt(1 + dt · growth).
    growth = jnp.max(2 * modes.real + dt * jnp.abs(modes) ** 2)
    growth = jnp.where(dt > 0, jnp.log1p(dt * growth) / dt, growth) / 2
    radius, distance, sine = unpack(shape)
    inner = jnp.hypot(radius - distance * jnp.sqrt(1 - sine**2), distance * sine)
    numbers = jnp.array([radius, inner, distance, jnp.arcsin(sine), growth])
    return Orbit(*jnp.where(found, numbers, jnp.nan))


def limiting_orbit(
    potential: _state.Potential,
    center: _state.Numbers,
    *,
    force: Force,
    speed: ArrayLike,
    dt: ArrayLike = 0.0,
) -> Orbit:
    r"""$f'(R_x) = V(d)\cos\varphi$, $V(d)\sin^2\varphi = v$, $d = R_x\cos\varphi$: force balance.

    The innermost orbit around `center`, about which the potential should be round, for a force
    that falls with distance. With `dt` above zero it is the orbit of Euler's steps, and its
    stability theirs. The paper prints these relations without the cosine, and then they don't
    close.
    """
    center = _state.point("center", center)
    if getattr(center, "ndim", 0) != 1 or len(center) < 2:
        raise ValueError(f"center must be a vector of two or more coordinates, got {center!r}")
    _state.require_scalar("potential", potential, center)
    _state.require_scalar("force", force, _state.floats(1))
    settings = _state.scalar("speed", speed, positive=True), _state.scalar("dt", dt)
    return _orbit(potential, center, force, *settings)
