"""The linear problem whose double descent is known exactly."""

import jax.numpy as jnp
import jax.random as jr
from jaxtyping import PRNGKeyArray

from .. import _checks, _state
from ._dataset import Dataset, Split


def gaussian_linear(
    n_train: int, n_test: int = 200, *, features: int = 100, signal: float = 1.0, key: PRNGKeyArray
) -> Dataset:
    r"""$y = \beta \cdot x$ for standard normal $x$, with $|\beta|$ = `signal` spread evenly.

    Inputs have shape (n, features), and targets (n,).
    """
    features = _checks.count("features", features)
    weight = _checks.number("signal", signal) / features**0.5
    sizes = _checks.count("n_train", n_train), _checks.count("n_test", n_test)

    def draw(size: int, key: PRNGKeyArray) -> Split:
        x = jr.normal(key, (size, features), jnp.float32).astype(float)
        return Split(x, weight * x.sum(axis=1))

    train, test = map(draw, sizes, jr.split(_state.typed_key(key)))
    return Dataset(train, test)
