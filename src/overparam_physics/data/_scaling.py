"""Data in units of its training split's spread, and the way there and back for new samples."""

from typing import Any

import equinox as eqx
import jax
import numpy as np
from jaxtyping import ArrayLike, Float, PyTree

from ._conversion import as_inputs, to_device
from ._dataset import Dataset, Inputs, Split


class Standardized(Dataset):
    r"""A data set whose numbers are $(x - \text{mean}) / \text{scale}$.

    `from_arrays(..., standardize=True)` gives one. Means and scales are in float64, and those of
    the inputs are a pair where the inputs are. What doesn't vary has a scale of 1.
    """

    input_mean: PyTree = eqx.field(kw_only=True)
    input_scale: PyTree = eqx.field(kw_only=True)
    target_mean: Float[np.ndarray, "*outputs"] = eqx.field(kw_only=True)
    target_scale: Float[np.ndarray, "*outputs"] = eqx.field(kw_only=True)

    def scale_inputs(self, inputs: Any) -> Inputs:
        """New `inputs`, a row for each sample, in the units that a model was trained on.

        Columns are matched by position.
        """
        inputs = as_inputs("new", inputs)
        found = jax.tree.map(lambda array: array.shape[1:], inputs)
        if found != (expected := jax.tree.map(np.shape, self.input_mean)):
            raise ValueError(f"inputs must have rows of shape {expected}, got {found}")
        return jax.tree.map(_scaled, inputs, self.input_mean, self.input_scale)

    def unscale_targets(self, predictions: ArrayLike) -> Float[np.ndarray, "..."]:
        """A model's `predictions` in the units of the original targets."""
        return np.asarray(predictions) * self.target_scale + self.target_mean

    __repr__ = Dataset.__repr__


def _scaled(array: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> Any:
    centered = array - mean
    return to_device(np.divide(centered, scale, out=centered))


def standardized(splits: dict[str, Split], classes: int | None, *, targets: bool) -> Standardized:
    """From splits on the host, where an offset that float32 couldn't hold is still exact."""

    def mean(array: Any, axis: Any = 0) -> np.ndarray:
        return np.asarray(array.mean(axis, dtype=np.float64))

    def scale(array: Any, mean: np.ndarray, axis: Any = 0) -> np.ndarray:
        spread = array.std(axis, dtype=np.float64, mean=mean)
        return np.where(spread > 1e-12 * abs(mean), spread, 1)

    train = splits["train"]
    input_mean = jax.tree.map(mean, train.inputs)
    input_scale = jax.tree.map(scale, train.inputs, input_mean)
    target_mean, target_scale = np.zeros(()), np.ones(())
    if targets:
        samples = (0, 1) if train.aligned else 0
        target_mean = mean(train.targets, samples)
        target_scale = scale(train.targets, target_mean, samples)

    def convert(split: Any) -> Split:
        labels = split.targets
        return Split(
            jax.tree.map(_scaled, split.inputs, input_mean, input_scale),
            _scaled(labels, target_mean, target_scale) if targets else to_device(labels),
            split.aligned,
        )

    return Standardized(
        **{name: convert(split) for name, split in splits.items()},
        classes=classes,
        input_mean=input_mean,
        input_scale=input_scale,
        target_mean=target_mean,
        target_scale=target_scale,
    )
