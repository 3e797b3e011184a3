"""Models that are linear in their parameters, and start at zero."""

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Float, PRNGKeyArray

from .. import _checks
from ._networks import Activation
from ._parameters import Frozen


class Linear(eqx.Module):
    r"""$f(x) = w \cdot x_{1..\text{width}}$: a linear model that sees only the first inputs.

    With `optimizers.least_squares` it is minimum-norm least squares. It draws nothing from `key`.
    """

    weight: Float[Array, " width"]

    def __init__(self, width: int, *, key: PRNGKeyArray | None = None) -> None:
        self.weight = jnp.zeros(_checks.count("width", width))

    def __call__(self, x: Float[Array, " inputs"]) -> Float[Array, ""]:
        if len(x) < len(self.weight):
            raise ValueError(f"width {len(self.weight)} is more than the data's {len(x)} inputs")
        return self.weight @ x[: len(self.weight)]


class RandomFeatures(eqx.Module):
    r"""$f(x) = w \cdot \sigma(Wx / \sqrt{\text{inputs}} + b) / \sqrt{\text{width}}$.

    $W$ and $b$ are standard normal and frozen; only $w$ is trained and counted.
    """

    features: Frozen
    weight: Float[Array, "*outputs width"]
    activation: Activation

    def __init__(
        self,
        inputs: int,
        width: int,
        *,
        outputs: int | None = None,
        activation: Activation = jax.nn.relu,
        key: PRNGKeyArray,
    ) -> None:
        inputs, width = _checks.count("inputs", inputs), _checks.count("width", width)
        draws = jr.normal(key, (width, inputs + 1), jnp.float32).astype(float)
        self.features = Frozen((draws[:, 1:] / inputs**0.5, draws[:, 0]))
        self.weight = jnp.zeros(
            width if outputs is None else (_checks.count("outputs", outputs), width)
        )
        self.activation = activation

    def __call__(self, x: Float[Array, " inputs"]) -> Float[Array, "*outputs"]:
        projection, offset = self.features.value
        return self.weight @ self.activation(projection @ x.ravel() + offset) / len(offset) ** 0.5
