"""Data sets, from an equation or from the user's arrays."""

from ._arrays import from_arrays
from ._dataset import Dataset, Split
from ._linear import gaussian_linear
from ._ode import forced_ode, pendulum
from ._spaces import Chebyshev

__all__ = [
    "Chebyshev",
    "Dataset",
    "Split",
    "forced_ode",
    "from_arrays",
    "gaussian_linear",
    "pendulum",
]
