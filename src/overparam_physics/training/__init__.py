"""The training loop: `train` drives it from the host, and `fit` is its pure form."""

from ._core import fit
from ._objective import Procedure, cross_entropy, error_rate, mean_squared_error, predict
from ._train import Trained, train

__all__ = [
    "Procedure",
    "Trained",
    "cross_entropy",
    "error_rate",
    "fit",
    "mean_squared_error",
    "predict",
    "train",
]
