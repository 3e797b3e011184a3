"""What is minimised and what is reported."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import optax
from jaxtyping import Array, Float

from .. import _checks, _state
from .._identity import fingerprint
from ..data import Dataset, Split
from ..models._predict import apply

Loss = Callable[[Array, Array], Array]
_MAX_STEPS = 10**9  # the loop counts in int32, and looks one evaluation ahead
_EVALUATION_BLOCK = 8192  # samples whose activations are held at once


def mean_squared_error(predictions: Array, targets: Array) -> Float[Array, ""]:
    """The default loss for real targets."""
    return jnp.mean((predictions - targets) ** 2)


def cross_entropy(logits: Array, labels: Array) -> Float[Array, ""]:
    """The default loss for classes: the mean of −log softmax(logits)[label]."""
    return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()


def error_rate(logits: Array, labels: Array) -> Float[Array, ""]:
    """The share of samples whose largest logit is not their label's."""
    return jnp.mean(logits.argmax(axis=-1) != labels)


def _unlabelled(inputs: Any) -> Split:
    if isinstance(inputs, Dataset):
        raise TypeError("split must be one split, such as data.test, or inputs; got a Dataset")
    arrays = tuple(map(_state.floats, inputs if isinstance(inputs, tuple) else [inputs]))
    if len(lengths := {x.shape[:1] for x in arrays}) != 1 or () in lengths:
        shapes = [x.shape for x in arrays]
        raise ValueError(f"inputs need a row for each sample, got shapes {shapes}")
    rows: Any = tuple(jnp.asarray(x[:, None] if x.ndim == 1 else x) for x in arrays)
    return Split(rows if len(rows) > 1 else rows[0], jnp.zeros(lengths.pop()))


def predict(model: Any, split: Split | Any) -> Float[Array, "n ..."]:
    """The model's output for every sample, in inference mode and in blocks of bounded memory.

    Args:
        split: of a data set; or new inputs, as one array or the tuple `(u, t)`, a row a sample.
    """
    split = split if isinstance(split, Split) else _unlabelled(split)
    model, key, n = eqx.nn.inference_mode(model), jr.key(0), len(split)
    if n <= _EVALUATION_BLOCK:
        return apply(model, split, key)
    blocks = -(-n // _EVALUATION_BLOCK)
    rows = jnp.arange(blocks * -(-n // blocks)).reshape(blocks, -1) % n
    outputs = jax.lax.map(lambda block: apply(model, split.take(block), key), rows)
    return outputs.reshape(-1, *outputs.shape[2:])[:n]


@dataclass(frozen=True)
class Procedure:
    """The fixed part of training: what a compiled loop is specialised to.

    The loss and each metric map `(predictions, targets)` to a number, or to numbers that are
    averaged. `batch_size=None` is the full batch.
    """

    batch_size: int | None = None
    eval_every: int = 250
    loss: Loss = mean_squared_error
    metrics: tuple[tuple[str, Loss], ...] = ()
    version: str = ""  # of what those functions read, so that editing a global compiles anew

    def scores(self, predictions: Array, targets: Array) -> Float[Array, " scores"]:
        """The loss, then the metrics."""
        functions = [self.loss, *(metric for _, metric in self.metrics)]
        return jnp.stack([jnp.mean(f(predictions, targets)).astype(float) for f in functions])


def check_optimizer(optimizer: Any) -> None:
    if not isinstance(optimizer, optax.GradientTransformation):
        raise TypeError(f"optimizer must be an optax transformation, got {optimizer!r}")


def check_steps(name: str, steps: int) -> int:
    if (steps := _checks.count(name, steps)) > _MAX_STEPS:
        raise ValueError(f"{name} must be at most {_MAX_STEPS:,}, got {steps:,}")
    return steps


def check_batch_size(batch_size: int | None, n: int) -> int | None:
    """The batch size, or None where it is all `n` samples."""
    if batch_size is not None and (batch_size := _checks.count("batch_size", batch_size)) > n:
        raise ValueError(
            f"batch_size={batch_size} is larger than the {n} training samples; "
            "give a smaller one, or None for the full batch"
        )
    return None if batch_size == n else batch_size


def procedure_for(
    data: Dataset,
    batch_size: int | None,
    eval_every: int,
    loss: Loss | None,
    metrics: Mapping[str, Loss] | None,
) -> Procedure:
    """The user's arguments, checked and with their defaults."""
    if not isinstance(data, Dataset):
        raise TypeError(f"data must be a Dataset, as from_arrays makes, got {type(data).__name__}")
    if loss is not None and not callable(loss):
        raise TypeError(f"loss must be a function (predictions, targets), got {loss!r}")
    named = _checks.named_functions("metrics", metrics, taken=("loss", "step", "split"))
    return Procedure(
        check_batch_size(batch_size, len(data.train)),
        check_steps("eval_every", eval_every),
        loss or (cross_entropy if data.classes else mean_squared_error),
        tuple(named.items()),
        fingerprint((loss, named)),
    )


def check_fit(model: Any, data: Dataset, procedure: Procedure) -> None:
    """Raise unless the model's outputs suit the targets. Compiles nothing."""
    try:
        outputs = eqx.filter_eval_shape(predict, model, data.train)
    except Exception as error:
        shapes = jax.tree.map(lambda x: x.shape[1:], data.train.inputs)
        raise ValueError(f"model fails on a sample of shape {shapes}: {error}") from error
    targets = data.train.targets
    wanted = (*targets.shape, data.classes) if data.classes else targets.shape
    # A loss of the user's may read several outputs for each target, such as a mean and a variance.
    own_loss = procedure.loss not in (mean_squared_error, cross_entropy)
    several = outputs.shape[:-1] == targets.shape or bool(data.classes)
    if outputs.shape != wanted and not (own_loss and several):
        raise ValueError(
            f"model gives outputs of shape {outputs.shape}, but the targets need {wanted}; "
            "for labels, give the data its number of `classes`"
        )
    jax.eval_shape(procedure.scores, outputs, targets)
