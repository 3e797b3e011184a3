"""Data sets: splits of inputs and targets."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Float, Int, PRNGKeyArray, ScalarLike, Shaped

Inputs = Float[Array, "n ..."] | tuple[Float[Array, "n sensors"], Float[Array, "points d"]]


class Split(eqx.Module):
    """Samples: `inputs` is one array, or the pair `(u, t)` of functions and points.

    If `aligned`, every function is observed at all the points, which they share, and the targets
    have shape (functions, points). A sample is then one function.
    """

    inputs: Inputs
    targets: Shaped[Array, "n ..."]
    aligned: bool = eqx.field(static=True, default=False)

    def __len__(self) -> int:
        return self.targets.shape[0]

    def take(self, rows: Int[Any, " batch"] | slice) -> "Split":
        """The samples at `rows`."""
        if self.aligned:
            functions, points = self.inputs
            return Split((functions[rows], points), self.targets[rows], aligned=True)
        return jax.tree.map(lambda array: array[rows], self)


class Dataset(eqx.Module):
    """Training and test samples, and optionally validation samples.

    `classes` is the number of classes where the targets are integer labels, else None.
    """

    train: Split
    test: Split
    validation: Split | None = None
    classes: int | None = eqx.field(static=True, default=None)

    @property
    def splits(self) -> dict[str, Split]:
        """The splits that exist, by name."""
        named = {"train": self.train, "test": self.test, "validation": self.validation}
        return {name: split for name, split in named.items() if split is not None}

    def with_label_noise(self, noise: ScalarLike, *, key: PRNGKeyArray) -> "Dataset":
        """Corrupt the training and validation labels, never the test labels.

        `noise` is the standard deviation of Gaussian noise or, with classes, the probability that
        a label becomes one of the others.
        """

        def corrupt(split: Split, key: PRNGKeyArray) -> Split:
            labels = split.targets
            if self.classes is None:
                # Drawn in float32 so that a seed means the same noise in both precisions.
                noisy = labels + noise * jr.normal(key, labels.shape, jnp.float32)
            else:
                flip_key, shift_key = jr.split(key)
                flipped = jr.uniform(flip_key, labels.shape, jnp.float32) < noise
                shift = jr.randint(shift_key, labels.shape, 1, self.classes, jnp.int32)
                noisy = (labels + flipped * shift) % self.classes
            return Split(split.inputs, noisy.astype(labels.dtype), split.aligned)

        train_key, validation_key = jr.split(key)
        validation = self.validation and corrupt(self.validation, validation_key)
        return Dataset(corrupt(self.train, train_key), self.test, validation, self.classes)

    def __repr__(self) -> str:
        lines = [
            f"  {name}: inputs {jax.tree.map(jnp.shape, split.inputs)}, "
            f"targets {jnp.shape(split.targets)}{', aligned' * split.aligned}"
            for name, split in self.splits.items()
        ]
        return "\n".join([f"Dataset{f' of {self.classes} classes' * bool(self.classes)}", *lines])
