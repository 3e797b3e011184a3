"""Why overparameterised models generalise: double descent and its physics, on JAX."""

from . import analysis, data, dynamics, flatness, landscapes, models, optimizers, plot, training
from .training import train

__all__ = [
    "analysis",
    "data",
    "dynamics",
    "flatness",
    "landscapes",
    "models",
    "optimizers",
    "plot",
    "train",
    "training",
]
