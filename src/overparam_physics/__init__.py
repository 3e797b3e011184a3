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
    sweeps,
    training,
)
from .sweeps import capacity_sweep, load, load_model, sweep
from .training import train

__all__ = [
    "analysis",
    "capacity_sweep",
    "data",
    "dynamics",
    "flatness",
    "kinetics",
    "landscapes",
    "load",
    "load_model",
    "models",
    "optimizers",
    "plot",
    "sweep",
    "sweeps",
    "train",
    "training",
]
