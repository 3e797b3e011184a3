"""Optax transformations."""

from ._adam import adam
from ._langevin import langevin, thermal_noise
from ._least_squares import least_squares
from ._predator_prey import PredatorForce, predator_prey

__all__ = ["PredatorForce", "adam", "langevin", "least_squares", "predator_prey", "thermal_noise"]
