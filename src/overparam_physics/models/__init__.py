"""Equinox modules that take one sample, and their sizes."""

from ._linear import Linear, RandomFeatures
from ._networks import MLP, DeepONet
from ._parameters import Frozen, count_parameters, partition
from ._widths import log_spaced_widths, width_for

__all__ = [
    "MLP",
    "DeepONet",
    "Frozen",
    "Linear",
    "RandomFeatures",
    "count_parameters",
    "log_spaced_widths",
    "partition",
    "width_for",
]
