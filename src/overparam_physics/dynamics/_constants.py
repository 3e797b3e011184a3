"""Choosing the predator's constants."""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from .. import _checks, _state
from ..landscapes import GaussianWells
from ..optimizers._predator_prey import PredatorForce
from ._orbit import limiting_orbit


class Conditions(dict[str, bool]):
    """Whether each condition holds; true if all do."""

    def __bool__(self) -> bool:
        return all(self.values())

    def __repr__(self) -> str:
        return "\n".join(f"{'ok   ' if holds else 'FAILS'} {text}" for text, holds in self.items())


def check_constants(
    wells: GaussianWells, *, force: PredatorForce, speed: float, dt: float = 0.0
) -> Conditions:
    """Section 5.3's six conditions for leaving the narrowest well and orbiting in the widest.

    The paper gives them in words; each line says how it is read. The last two lines are what they
    aim at, from `limiting_orbit`. This runs on the host, not under `jit`.

    Returns:
        Whether each condition holds, by its text. The whole is true if all do.
    """
    if not isinstance(wells, GaussianWells) or len(wells.widths) < 2:
        raise ValueError(f"wells must be GaussianWells with at least two wells, got {wells!r}")
    if not isinstance(force, PredatorForce):
        raise TypeError(f"force must be a PredatorForce, got {force!r}")
    speed = _checks.number("speed", speed, positive=True)
    ends = np.argsort(wells.widths)[[0, -1]]
    (narrow, wide), depths = np.asarray(wells.widths)[ends], np.asarray(wells.depths)[ends]
    low, high = depths / (narrow, wide) / math.sqrt(math.e)
    inner, outer = (
        limiting_orbit(
            GaussianWells([[0, 0]], width, depth), [0, 0], force=force, speed=speed, dt=dt
        )
        for width, depth in zip((narrow, wide), depths, strict=True)
    )
    plateau, reach, push = force.plateau, force.reach, force(narrow)
    core, edge = 4 / jnp.asarray(force.screening), force.steepness * reach
    conditions = {
        f"plateau {plateau:.3g} < the wide well's top slope {high:.3g}": plateau < high,
        f"plateau {plateau:.3g} > speed {speed:.3g}": plateau > speed,
        f"reach {reach:.3g} is between the widths {narrow:g} and {wide:g}": narrow <= reach <= wide,
        f"the core's range 4 / screening = {core:.3g} < the wide width": core < wide,
        f"force {push:.3g} at the narrow width > that well's top slope {low:.3g}": push > low,
        f"steepness × reach = {edge:.3g} ≥ 10": edge >= 10,
        "the narrow well holds no stable orbit": ~inner.stable,
        "the wide well holds a stable orbit": outer.stable,
    }
    return Conditions({text: bool(holds) for text, holds in conditions.items()})


class Constants(NamedTuple):
    """The arguments of this name for `chase` and `optimizers.predator_prey`."""

    force: PredatorForce
    speed: Float[Array, ""]


def _scaled(width: Any, depth: Any, strength: float) -> Constants:
    force = PredatorForce(
        plateau=0.15 * depth / width,
        reach=width,
        steepness=20 / width,
        strength=strength * depth,
        screening=5 / width,
    )
    return Constants(force, 0.075 * depth / width)


@functools.cache
def _critical_strength() -> float:
    """The strength at which the orbit in a well of unit width and depth turns unstable."""
    from scipy.optimize import brentq

    def growth(strength: float) -> float:
        well, constants = GaussianWells([[0, 0]], 1, 1), _scaled(1, 1, strength)
        return float(limiting_orbit(well, [0, 0], **constants._asdict()).growth_rate)

    with jax.ensure_compile_time_eval():
        return brentq(growth, 1, 4, xtol=1e-4)  # pyright: ignore[reportReturnType]


def constants_for(*, width: ArrayLike, depth: ArrayLike) -> Constants:
    """A force and a speed that expel the prey from Gaussian wells narrower than `width`.

    The core's strength is solved so that a well of exactly this `width` and `depth` is the last to
    hold a stable orbit; the other constants follow the paper's conditions. Expulsion is slow just
    below that width. Depth counts too: a deeper well holds the prey at a smaller width.

    Returns:
        The named pair `(force, speed)`.
    """
    width = _state.scalar("width", width, positive=True)
    return _scaled(width, _state.scalar("depth", depth, positive=True), _critical_strength())
