"""Optax transformations."""

from ._adam import adam
from ._langevin import langevin, thermal_noise
from ._least_squares import least_squares

__all__ = ["adam", "langevin", "least_squares", "thermal_noise"]
