"""Why overparameterised models generalise: double descent and its physics, on JAX."""

from . import optimizers, plot

__all__ = ["optimizers", "plot"]
