"""Paper 1's optimiser."""

import functools

import optax

from .. import _checks

# The same object for the same rate, so that a second sweep finds its compiled loops.
_adam = functools.lru_cache(maxsize=64)(optax.adam)


def adam(learning_rate: optax.ScalarOrSchedule = 1e-4) -> optax.GradientTransformation:
    r"""Adam with $(\beta_1, \beta_2) = (0.9, 0.999)$."""
    if callable(learning_rate) or _checks.is_traced(learning_rate):
        return optax.adam(learning_rate)
    return _adam(_checks.number("learning_rate", learning_rate, positive=True))
