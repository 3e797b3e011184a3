"""Potentials, and the minima, saddles and basins of any potential."""

from ._potentials import DoubleWell, GaussianWells, annealing_wells, chase_wells, muller_brown

__all__ = ["DoubleWell", "GaussianWells", "annealing_wells", "chase_wells", "muller_brown"]
