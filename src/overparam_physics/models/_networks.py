"""Multilayer perceptrons and DeepONets."""

import itertools
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Float, PRNGKeyArray

from .. import _checks
from ._products import column_sums, product

Activation = Callable[[Array], Array]
_ELEMENTWISE = jax.nn.relu, jax.nn.gelu, jax.nn.silu, jax.nn.sigmoid, jnp.tanh, jnp.sin
_TRUNCATED_STD = 0.8796256610342398  # of a standard normal cut at ±2


class MLP(eqx.Module):
    """`depth` affine layers with `activation` between them; Glorot normal weights, zero biases.

    With `outputs=None` the result is a scalar.
    """

    weights: list[Float[Array, "fan_out fan_in"]]
    biases: list[Float[Array, " fan_out"]]
    activation: Activation
    activate_last: bool = eqx.field(static=True)
    scalar: bool = eqx.field(static=True)

    def __init__(
        self,
        inputs: int,
        width: int,
        depth: int = 4,
        *,
        outputs: int | None = None,
        activation: Activation = jax.nn.relu,
        activate_last: bool = False,
        key: PRNGKeyArray,
    ) -> None:
        hidden = [_checks.count("width", width)] * (_checks.count("depth", depth) - 1)
        last = 1 if outputs is None else _checks.count("outputs", outputs)
        layers = list(itertools.pairwise([_checks.count("inputs", inputs), *hidden, last]))
        # One draw compiles faster than one a layer; float32 makes it the same in both precisions.
        sizes = [fan_in * fan_out for fan_in, fan_out in layers]
        draws = jr.truncated_normal(key, -2, 2, (sum(sizes),), jnp.float32).astype(float)
        self.weights = [
            draw.reshape(fan_out, fan_in) * ((2 / (fan_in + fan_out)) ** 0.5 / _TRUNCATED_STD)
            for draw, (fan_in, fan_out) in zip(jax.lax.split(draws, sizes), layers, strict=True)
        ]
        self.biases = [jnp.zeros(fan_out) for _, fan_out in layers]
        self.activation, self.activate_last, self.scalar = (
            activation,
            activate_last,
            outputs is None,
        )

    def __call__(self, x: Float[Array, "..."]) -> Float[Array, "*outputs"]:
        """One sample."""
        return self._on_columns(jnp.ravel(x))

    def _on_columns(
        self, x: Float[Array, "inputs *batch"], tuned: bool = False
    ) -> Float[Array, "*outputs_and_batch"]:
        """Samples along the last axis, which vectorises far better for narrow layers."""
        if len(x) != self.weights[0].shape[1]:
            raise ValueError(
                f"the model takes {self.weights[0].shape[1]} inputs, got {len(x)}; a call is for "
                "one sample, and `training.predict` for many"
            )
        activation = self.activation
        if x.ndim == 2 and activation not in _ELEMENTWISE:
            activation = jax.vmap(activation, 1, 1)  # always right, but it costs transposes
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True), 1):
            x = product(weight, x, tuned) + jnp.expand_dims(bias, range(1, x.ndim))
            if layer < len(self.weights) or self.activate_last:
                x = activation(x)
        return x[0] if self.scalar else x


class DeepONet(eqx.Module):
    r"""$G(u)(t) = \text{branch}(u) \cdot \text{trunk}(t) + b$, by default as in paper 1.

    The branch's last layer is linear and the trunk's is activated. Both end in `width` features;
    the branch gives that many for each output.

    Args:
        sensors: the length of `u`.
        width, depth, activation: of the branch, and of the trunk unless it has its own.
        coordinates: the length of `t`.
        outputs: the length of the result, or None for a scalar.
        trunk_width, trunk_depth, trunk_activation: the trunk's own; the width is of its hidden
            layers.
        branch, trunk: the user's modules, in place of the perceptrons.
    """

    branch: Any
    trunk: Any
    bias: Float[Array, "*outputs"]

    def __init__(
        self,
        sensors: int = 100,
        width: int = 21,
        depth: int = 4,
        *,
        activation: Activation = jax.nn.relu,
        coordinates: int = 1,
        outputs: int | None = None,
        trunk_width: int | None = None,
        trunk_depth: int | None = None,
        trunk_activation: Activation | None = None,
        branch: Callable[..., Array] | None = None,
        trunk: Callable[..., Array] | None = None,
        key: PRNGKeyArray,
    ) -> None:
        branch_key, trunk_key = jr.split(key)
        self.bias = jnp.zeros(() if outputs is None else _checks.count("outputs", outputs))
        if branch is None:
            sensors, features = _checks.count("sensors", sensors), width * self.bias.size
            branch = MLP(
                sensors, width, depth, outputs=features, activation=activation, key=branch_key
            )
        if trunk is None:
            trunk = MLP(
                _checks.count("coordinates", coordinates),
                width if trunk_width is None else _checks.count("trunk_width", trunk_width),
                depth if trunk_depth is None else _checks.count("trunk_depth", trunk_depth),
                outputs=width,
                activation=trunk_activation or activation,
                activate_last=True,
                key=trunk_key,
            )
        self.branch, self.trunk = branch, trunk

    def __call__(
        self,
        u: Float[Array, " sensors"],
        t: Float[Array, " coordinates"],
        *,
        key: PRNGKeyArray | None = None,
    ) -> Float[Array, "*outputs"]:
        """One sample. `key` goes to a branch or trunk that takes one, as for dropout."""
        keys = (None, None) if key is None else jr.split(key)
        basis = call(self.trunk, jnp.atleast_1d(t), key=keys[1])
        return self._by_output(call(self.branch, u, key=keys[0]), basis) @ basis + self.bias

    def _on_columns(
        self,
        u: Float[Array, "sensors batch"],
        t: Float[Array, "coordinates batch"],
        tuned: bool = False,
    ) -> Float[Array, "*outputs batch"]:
        """Samples along the last axis; for perceptrons as branch and trunk."""
        basis = self.trunk._on_columns(t, tuned)
        terms = self._by_output(self.branch._on_columns(u, tuned), basis) * basis
        return column_sums(terms, tuned) + self.bias[..., None]

    def _by_output(self, coefficients: Array, basis: Array) -> Array:
        if coefficients.size != self.bias.size * basis.size:
            raise ValueError(
                f"the trunk gives {len(basis)} features, so the branch must give "
                f"{self.bias.size * len(basis)}, got {len(coefficients)}"
            )
        return coefficients.reshape(*self.bias.shape, *basis.shape)


def call(module: Callable[..., Array], *inputs: Array, key: PRNGKeyArray | None) -> Array:
    """`module(*inputs)`, with the key if it takes one."""
    return module(*inputs, key=key) if _checks.accepts(module, "key") else module(*inputs)
