"""Figures. Each takes an optional `ax` and returns what it drew on; none calls `show`."""

from ._bias_variance import bias_variance
from ._capacity_physics import gap_against_flatness, phase_diagram
from ._double_descent import double_descent
from ._flatness import barrier, loss_line, loss_plane, spectral_density
from ._histories import error_map, learning_curves

__all__ = [
    "barrier",
    "bias_variance",
    "double_descent",
    "error_map",
    "gap_against_flatness",
    "learning_curves",
    "loss_line",
    "loss_plane",
    "phase_diagram",
    "spectral_density",
]
