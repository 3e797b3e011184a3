"""A loss over data, accumulated a batch at a time."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jaxtyping import Array, Float, Int, PyTree

from .. import _checks
from ..data import Dataset, Split
from ..models._predict import apply
from ..training._objective import Loss, Procedure, check_fit, procedure_for


class BatchedLoss(eqx.Module):
    r"""$f(w) = \frac1n \sum_i \ell(w, z_i)$, as a function of the parameters alone.

    Its derivatives hold one batch's activations at a time. The data are arguments, not
    constants, so other data of the same shape compile nothing.

    Args:
        loss: `(params, batch)` to the mean over that batch.
        data: a pytree of arrays with the samples along their first axes, or a `Split`.
        batch_size: None is all at once. A last, smaller batch is weighted by its size.
    """

    loss: Callable[[Any, Any], Array]
    data: PyTree
    batch_size: int | None = eqx.field(static=True)

    def __init__(
        self, loss: Callable[[Any, Any], Array], data: PyTree, batch_size: int | None = 2048
    ) -> None:
        if not isinstance(data, Split):
            lengths = {np.shape(leaf)[:1] for leaf in jax.tree.leaves(data)}
            if len(lengths) != 1 or lengths & {(), (0,)}:
                shapes = jax.tree.map(np.shape, data)
                raise ValueError(f"data must be arrays with one number of samples, got {shapes}")
        self.loss, self.data = loss, jax.tree.map(jnp.asarray, data)
        self.batch_size = None if batch_size is None else _checks.count("batch_size", batch_size)

    @property
    def n_samples(self) -> int:
        """$n$."""
        return len(self.data if isinstance(self.data, Split) else jax.tree.leaves(self.data)[0])

    def on(self, params: PyTree, rows: Int[Array, " batch"] | slice) -> Float[Array, ""]:
        """The loss on some of the samples."""
        if isinstance(self.data, Split):
            return self.loss(params, self.data.take(rows))
        return self.loss(params, jax.tree.map(lambda array: array[rows], self.data))

    def __call__(self, params: PyTree) -> Float[Array, ""]:
        """The loss on all the samples."""
        n, size = self.n_samples, self.batch_size
        if size is None or size >= n:
            return self.loss(params, self.data)
        whole = n - n % size
        on = eqx.filter_checkpoint(self.on)
        means = jax.lax.map(lambda rows: on(params, rows), jnp.arange(whole).reshape(-1, size))
        total = means.sum(axis=0) * (size / n)
        return total if whole == n else total + on(params, jnp.arange(whole, n)) * (1 - whole / n)


class _ModelLoss(eqx.Module):
    procedure: Procedure
    classes: int | None

    def __call__(self, model: Any, batch: Split) -> Float[Array, ""]:
        check_fit(model, Dataset(batch, batch, classes=self.classes), self.procedure)
        outputs = apply(eqx.nn.inference_mode(model), batch, jr.key(0))
        return jnp.mean(self.procedure.loss(outputs, batch.targets))


def training_loss(
    data: Dataset, *, loss: Loss | None = None, batch_size: int | None = 2048
) -> BatchedLoss:
    """What `train` minimises on `data`, as a function of the model, in inference mode."""
    procedure = procedure_for(data, None, 1, loss, None)
    return BatchedLoss(_ModelLoss(procedure, data.classes), data.train, batch_size)
