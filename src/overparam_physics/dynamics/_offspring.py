"""Births and deaths in one step."""

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int32

from .. import _state


class Rates(eqx.Module):
    r"""The factors of section 4's four rates, which the paper gives only up to proportion.

    A discriminator is born at `discriminator_birth` $\cdot\, e^{V_1}$ and dies at
    `discriminator_death` $\cdot\, (-V_2)$. A generator is born at `generator_birth` $\cdot\, (-W)$
    and dies at `generator_death`.
    """

    discriminator_birth: Float[Array, ""]
    discriminator_death: Float[Array, ""]
    generator_birth: Float[Array, ""]
    generator_death: Float[Array, ""]

    def __init__(
        self,
        discriminator_birth: ArrayLike,
        discriminator_death: ArrayLike,
        generator_birth: ArrayLike,
        generator_death: ArrayLike,
    ) -> None:
        self.discriminator_birth = _state.scalar("discriminator_birth", discriminator_birth)
        self.discriminator_death = _state.scalar("discriminator_death", discriminator_death)
        self.generator_birth = _state.scalar("generator_birth", generator_birth)
        self.generator_death = _state.scalar("generator_death", generator_death)


def descendants(birth: Array, death: Array, uniform: Array, most: int) -> Int32[Array, "..."]:
    r"""How many particles one has become after a step; the rates come multiplied by the step.

    Kendall's law for a linear birth–death process, so exact at any step for constant rates. With
    $h = (b - d)/(e^{b - d} - 1)$, none is left with probability $d/(h + b)$, and otherwise the
    number is geometric with ratio $b/(h + b)$. It is cut at `most`.
    """
    net = birth - death
    h = jnp.where(net == 0, 1, net / jnp.expm1(net))
    survives = 1 - death / (h + birth)
    more = jnp.floor(jnp.log(survives / uniform) / jnp.log1p(h / jnp.abs(birth)))
    return jnp.where(uniform <= survives, 1 + jnp.fmin(more, most - 1), 0).astype(jnp.int32)


def parents(numbers: Int32[Array, " slots"]) -> Int32[Array, " slots"]:
    """For each slot, the particle that fills it. The living come first; the rest copy slot 0."""
    ends, slots = jnp.cumsum(numbers), jnp.arange(len(numbers))
    # Each family's end moves the parent on by one.
    moved = jnp.cumsum(jnp.zeros_like(numbers).at[ends].add(1, mode="drop"))
    return jnp.where(slots < ends[-1], moved, jnp.argmax(numbers > 0))
