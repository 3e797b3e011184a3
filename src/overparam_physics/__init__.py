"""Why overparameterised models generalise: double descent and its physics, on JAX."""

from . import analysis, optimizers, plot

__all__ = ["analysis", "optimizers", "plot"]
