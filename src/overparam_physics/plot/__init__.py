"""Figures. Each takes an optional `ax` and returns what it drew on; none calls `show`."""

from ._bias_variance import bias_variance
from ._capacity_physics import gap_against_flatness, phase_diagram
from ._chase import animate_chase, chase, force, orbit, populations, regimes
from ._double_descent import double_descent
from ._flatness import barrier, loss_line, loss_plane, spectral_density
from ._histories import error_map, learning_curves
from ._landscapes import arrhenius, capture, landscape, occupancy

__all__ = [
    "animate_chase",
    "arrhenius",
    "barrier",
    "bias_variance",
    "capture",
    "chase",
    "double_descent",
    "error_map",
    "force",
    "gap_against_flatness",
    "landscape",
    "learning_curves",
    "loss_line",
    "loss_plane",
    "occupancy",
    "orbit",
    "phase_diagram",
    "populations",
    "regimes",
    "spectral_density",
]
