"""Optax transformations."""

from ._adam import adam
from ._langevin import langevin, thermal_noise

__all__ = ["adam", "langevin", "thermal_noise"]
