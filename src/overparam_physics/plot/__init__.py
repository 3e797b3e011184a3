"""Figures. Each takes an optional `ax` and returns what it drew on; none calls `show`."""

from ._flatness import barrier, loss_line, loss_plane, spectral_density

__all__ = [
    "barrier",
    "loss_line",
    "loss_plane",
    "spectral_density",
]
