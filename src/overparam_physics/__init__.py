"""Why overparameterised models generalise: double descent and its physics, on JAX."""

from . import analysis, dynamics, landscapes, optimizers, plot

__all__ = ["analysis", "dynamics", "landscapes", "optimizers", "plot"]
