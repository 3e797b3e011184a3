"""One SDE stepper, and the dynamics of paper 2 on it."""

from .._status import Status
from ._langevin import annealing, langevin
from ._paths import Options, Paths
from ._sde import sde

__all__ = ["Options", "Paths", "Status", "annealing", "langevin", "sde"]
