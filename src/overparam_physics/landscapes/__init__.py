"""Potentials, and the minima, saddles and basins of any potential."""

from ._critical import CriticalPoint, find_minima, find_minimum, find_saddle
from ._descent import basins
from ._potentials import DoubleWell, GaussianWells, annealing_wells, chase_wells, muller_brown

__all__ = [
    "CriticalPoint",
    "DoubleWell",
    "GaussianWells",
    "annealing_wells",
    "basins",
    "chase_wells",
    "find_minima",
    "find_minimum",
    "find_saddle",
    "muller_brown",
]
