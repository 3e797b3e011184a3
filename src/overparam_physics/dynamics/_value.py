"""The GAN's value function."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from .. import _checks, _grid, _state

Function = Callable[[Any, Any], Array]


class GANValue(eqx.Module):
    r"""$V = \frac1L\sum_l \log D(z_l, x) + \int p(z, y)\log(1 - D(z, x))\,dz$, equation 8.

    Build it `by_quadrature` or `by_sampling`. `discriminator(z, x)` is $D$ at one sample; with
    `logits=True` it is $\log\frac{D}{1 - D}$, and $V$ stays finite however sure $D$ becomes.
    """

    discriminator: Function
    generator: Function
    data: Float[Array, "samples ..."]
    nodes: Float[Array, "nodes ..."]
    """Points of the sample space for quadrature; of the latent space for sampling."""
    cell_volume: Float[Array, ""] | None
    logits: bool

    @classmethod
    def by_quadrature(
        cls,
        discriminator: Function,
        log_density: Function,
        data: _state.Numbers,
        *,
        bounds: _grid.Bounds,
        cells: int = 128,
        logits: bool = False,
    ) -> "GANValue":
        r"""The integral over a box, `cells` to an axis; `log_density(z, y)` is $\log p$."""
        data, rows = _samples("data", data), _grid.limits(bounds, max_dim=3)
        if len(rows) != data[0].size or not (np.ptp(rows, axis=1) < np.inf).all():
            raise ValueError(f"bounds must be finite, for {data[0].size} axes, got {bounds!r}")
        axes = _grid.centres(rows, _grid.cell_counts(cells, rows))
        nodes = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, *data.shape[1:])
        volume = _state.scalar("the volume in bounds", np.ptp(rows, axis=1).prod(), positive=True)
        volume = _state.floats(volume / len(nodes))
        return cls(discriminator, log_density, data, _state.floats(nodes), volume, logits)

    @classmethod
    def by_sampling(
        cls,
        discriminator: Function,
        generator: Function,
        data: _state.Numbers,
        *,
        latents: _state.Numbers,
        logits: bool = False,
    ) -> "GANValue":
        """The integral as a mean over `generator(latent, y)`, for each row of `latents`."""
        data, latents = _samples("data", data), _samples("latents", latents)
        return cls(discriminator, generator, data, latents, None, logits)

    def __call__(self, x: PyTree, y: PyTree) -> Float[Array, ""]:
        """$V$, for the discriminator's parameters `x` and the generator's `y`."""
        return self.likelihood(x) + self.interaction(x, y)

    def likelihood(self, x: PyTree) -> Float[Array, ""]:
        """The first term, $V_1$."""
        logs = self._log(self.data, x, real=True)
        return logs @ jnp.full_like(logs, 1 / len(logs))

    def interaction(self, x: PyTree, y: PyTree) -> Float[Array, ""]:
        """The second term, $V_2$."""
        if self.cell_volume is None:
            generated = jax.vmap(self.generator, (0, None))(self.nodes, y)
            return self._log(generated, x, real=False).mean()
        return self.weights(y) @ self._rejection(x)

    def weights(self, y: PyTree) -> Float[Array, " nodes"]:
        """The generator's mass in each cell of the quadrature."""
        assert self.cell_volume is not None
        return jnp.exp(_each("log_density", self.generator, self.nodes, y)) * self.cell_volume

    def _rejection(self, x: PyTree) -> Float[Array, " nodes"]:
        r"""$\log(1 - D)$ in each cell of the quadrature."""
        return self._log(self.nodes, x, real=False)

    def kl(self, x: PyTree, y: PyTree) -> Float[Array, ""]:
        r"""$\mathrm{KL}(D \,\|\, p)$, with both normalised within the bounds of the quadrature."""
        if self.cell_volume is None:
            raise ValueError("kl needs a density on a bounded domain: use GANValue.by_quadrature")
        log_d = jax.nn.log_softmax(self._log(self.nodes, x, real=True))
        log_p = jax.nn.log_softmax(_each("log_density", self.generator, self.nodes, y))
        return jnp.sum(jnp.exp(log_d) * (log_d - log_p))

    def _log(self, samples: Array, x: PyTree, *, real: bool) -> Array:
        output = _each("discriminator", self.discriminator, samples, x)
        if self.logits:
            return jax.nn.log_sigmoid(output if real else -output)
        if not _checks.is_traced(output):
            _require_probabilities(output)
        # Multiplied rather than selected, so that the NaN reaches the gradient and flags the path.
        output = output * jnp.where((output < 0) | (output > 1), jnp.nan, 1)
        return jnp.log(output) if real else jnp.log1p(-output)

    def _check_outputs(self, x: PyTree, *, stacked: bool) -> None:
        """Raise unless $D$ is within (0, 1) at `x`, or at each of a stack of them."""
        if self.logits:
            return
        samples = (
            self.data if self.cell_volume is None else jnp.concatenate([self.data, self.nodes])
        )
        output = _outputs(self.discriminator, samples, x, stacked)
        if not _checks.is_traced(output):
            _require_probabilities(output)


@eqx.filter_jit
def _outputs(discriminator: Function, samples: Array, x: PyTree, stacked: bool) -> Array:
    def extremes(x: PyTree) -> Array:
        output = _each("discriminator", discriminator, samples, x)
        return jnp.array([output.min(), output.max()])

    return eqx.filter_vmap(extremes)(x) if stacked else extremes(x)


def _require_probabilities(output: Array) -> None:
    low, high = np.min(output), np.max(output)
    if not 0 < low <= high < 1:
        raise ValueError(
            f"discriminator must lie strictly between 0 and 1, but ranges from {low:g} to "
            f"{high:g}; if it gives logits, or can give them, pass logits=True"
        )


def _each(name: str, function: Function, samples: Array, parameters: PyTree) -> Array:
    arrays, rest = eqx.partition(parameters, eqx.is_inexact_array)
    if _state.size_of(arrays) > _state.UNROLLED:
        output = jax.vmap(lambda z: function(z, parameters))(samples)
    else:
        # A copy for each sample, made by a product. The gradient then sums over the samples by a
        # product too, which XLA does several times faster than a reduction.
        copies = jax.tree.map(
            lambda v: jnp.tensordot(jnp.ones(len(samples), v.dtype), v, 0), arrays
        )
        output = jax.vmap(lambda z, own: function(z, eqx.combine(own, rest)))(samples, copies)
    if output.size != len(samples):
        raise ValueError(f"{name} must return one number for a sample, got {output.shape[1:]}")
    return output.ravel()


def _samples(name: str, samples: _state.Numbers) -> Array:
    samples = _state.floats(_state.point(name, samples))
    _state.row_like(name, samples)
    return samples
