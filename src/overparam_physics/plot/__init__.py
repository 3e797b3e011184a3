"""Figures. Each takes an optional `ax` and returns what it drew on; none calls `show`."""

from ._bias_variance import bias_variance
from ._flatness import barrier, loss_line, loss_plane, spectral_density

__all__ = ["barrier", "bias_variance", "loss_line", "loss_plane", "spectral_density"]
