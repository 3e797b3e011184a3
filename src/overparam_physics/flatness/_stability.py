"""How much a training procedure depends on any one sample."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import optax
from jaxtyping import Array, PRNGKeyArray

from .. import _checks, _state
from .._execution import compiled
from ..data import Dataset, Split
from ..models import count_parameters
from ..training import Procedure, fit, predict
from ..training._objective import Loss, check_fit, check_optimizer, procedure_for
from ._estimate import Estimate, mean_of
from ._objective import at_once, in_blocks, ravel


class Stability(eqx.Module):
    """The effects of replacing one training sample, beside the generalisation gap."""

    signed: Estimate
    """The rise in loss at the removed sample. Over data sets, its mean is that of `gap`."""
    gap: Estimate
    """Test loss less training loss, for the model trained on the data as they are."""
    change: Estimate
    """The mean absolute change in loss at the test samples that no run trained on."""
    distance: Estimate
    """Between the two runs' parameters."""

    def __repr__(self) -> str:
        return (
            f"Replace-one stability {self.signed}, generalisation gap {self.gap}\n"
            f"  test losses change by {self.change}, parameters by {self.distance}"
        )


def replace_one_stability(
    model: Any,
    optimizer: optax.GradientTransformation,
    data: Dataset,
    *,
    steps: int,
    batch_size: int | None = None,
    replacements: int = 31,
    label_noise: float = 0.0,
    loss: Loss | None = None,
    key: PRNGKeyArray,
) -> Stability:
    r"""Train again with one sample replaced, and everything else the same.

    $$\mathbb{E}\,[\ell(A(S^{(i)}), z_i) - \ell(A(S), z_i)] = \mathbb{E}\,[\text{gap}]$$

    All `replacements + 1` runs share the initial `model`, the batch order and the optimiser's
    noise. Errors are for this data set; `vmap` over data sets to average over them.

    Args:
        replacements: how many training samples are swapped, one at a time, for test samples.
        label_noise: added to both splits, since the identity needs them to be alike. Give it
            here, rather than data whose training labels alone are noisy.
    """
    steps = _checks.count("steps", steps)
    procedure = procedure_for(data, batch_size, steps, loss, None)
    replacements = _checks.count("replacements", replacements, minimum=2)
    if replacements > (most := min(len(data.train), len(data.test) - 1)):
        raise ValueError(
            f"replacements must be at most {most}, for {len(data.train)} training and "
            f"{len(data.test)} test samples, got {replacements}"
        )
    check_optimizer(optimizer)
    if data.train.aligned:
        points = data.train.inputs[1], data.test.inputs[1]
        if not _checks.is_traced(points) and not jnp.array_equal(*points):
            raise ValueError("aligned data must have the same points in its train and test splits")
    noise, key = _state.scalar("label_noise", label_noise), _state.typed_key(key)
    check_fit(model, data, procedure)
    return _paired_runs(model, optimizer, data, procedure, steps, replacements, noise, key)


def _with_sample(split: Split, row: Array, sample: Split) -> Split:
    """`split` with `sample` at `row`; a row past the end changes nothing."""
    changed = jax.tree.map(lambda old, new: old.at[row].set(new[0], mode="drop"), split, sample)
    return (
        eqx.tree_at(lambda s: s.inputs[1], changed, split.inputs[1]) if split.aligned else changed
    )


@compiled
def _paired_runs(
    model: Any,
    optimizer: optax.GradientTransformation,
    data: Dataset,
    procedure: Procedure,
    steps: int,
    replacements: int,
    noise: Array,
    key: PRNGKeyArray,
) -> Stability:
    noise_key, train_key, removed_key, fresh_key = jr.split(key, 4)
    noisy = Dataset(data.train, data.test, data.test, data.classes)
    noisy = noisy.with_label_noise(noise, key=noise_key).splits
    train, test = noisy["train"], noisy["validation"]
    # Run 0 replaces nothing. It goes through the same code, and so the same rounding.
    removed = jnp.append(len(train), jr.permutation(removed_key, len(train))[:replacements])
    fresh = jr.permutation(fresh_key, len(test))

    def losses(model: Any, split: Split) -> Array:
        def one(output: Array, target: Array) -> Array:
            return jnp.mean(procedure.loss(output[None], target[None]))

        return jax.vmap(one)(predict(model, split), split.targets)

    @jax.vmap
    def run(number: Array) -> tuple[Array, Array, Array]:
        sample = test.take(fresh[number - 1][None])
        changed = Dataset(_with_sample(train, removed[number], sample), sample, None, data.classes)
        trained, _ = fit(model, optimizer, changed, procedure, steps=steps, key=train_key)
        return losses(trained, train), losses(trained, test), ravel(trained)[0]

    runs = jnp.arange(replacements + 1)
    on_train, on_test, params = in_blocks(run, runs, at_once(count_parameters(model)))
    unseen = on_test[:, fresh[replacements:]]
    return Stability(
        signed=mean_of(on_train[runs[1:], removed[1:]] - on_train[0, removed[1:]]),
        gap=mean_of(on_test[0] - on_train[0].mean()),
        change=mean_of(jnp.abs(unseen[1:] - unseen[0]).mean(axis=1)),
        distance=mean_of(jnp.linalg.norm(params[1:] - params[0], axis=1)),
    )
