"""Data sets, from an equation or from the user's arrays."""

from ._arrays import from_arrays
from ._dataset import Dataset, Split
from ._linear import gaussian_linear
from ._ode import antiderivative, forced_ode, pendulum
from ._pde import diffusion_reaction
from ._scaling import Standardized
from ._spaces import Chebyshev, GaussianRandomField

__all__ = [
    "Chebyshev",
    "Dataset",
    "GaussianRandomField",
    "Split",
    "Standardized",
    "antiderivative",
    "diffusion_reaction",
    "forced_ode",
    "from_arrays",
    "gaussian_linear",
    "pendulum",
]
