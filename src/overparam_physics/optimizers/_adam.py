"""Paper 1's optimiser."""

import optax

from .. import _checks


def adam(learning_rate: optax.ScalarOrSchedule = 1e-4) -> optax.GradientTransformation:
    r"""Adam with $(\beta_1, \beta_2) = (0.9, 0.999)$."""
    if not callable(learning_rate):
        learning_rate = _checks.number("learning_rate", learning_rate, positive=True)
    return optax.adam(learning_rate, b1=0.9, b2=0.999)
