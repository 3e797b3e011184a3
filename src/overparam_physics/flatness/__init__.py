"""The shape of a minimum, and the stability of the training that found it.

A loss is any function of a pytree. Every function here is pure, and works under `jit` and `vmap`.
"""

from ._batched import BatchedLoss, training_loss
from ._eigenvalues import hessian_eigenvalues
from ._free_energy import harmonic_free_energy, sampled_free_energy
from ._learning_coefficient import learning_coefficient
from ._slices import barrier, loss_line, loss_plane
from ._spectrum import hessian_trace, sharpness, spectral_density
from ._stability import replace_one_stability
from ._temperature import effective_temperature

__all__ = [
    "BatchedLoss",
    "barrier",
    "effective_temperature",
    "harmonic_free_energy",
    "hessian_eigenvalues",
    "hessian_trace",
    "learning_coefficient",
    "loss_line",
    "loss_plane",
    "replace_one_stability",
    "sampled_free_energy",
    "sharpness",
    "spectral_density",
    "training_loss",
]
