"""Why overparameterised models generalise: double descent and its physics, on JAX."""

from . import (
    analysis,
    data,
    dynamics,
    flatness,
    kinetics,
    landscapes,
    models,
    optimizers,
    plot,
    training,
)
from .training import train

__all__ = [
    "analysis",
    "data",
    "dynamics",
    "flatness",
    "kinetics",
    "landscapes",
    "models",
    "optimizers",
    "plot",
    "train",
    "training",
]
