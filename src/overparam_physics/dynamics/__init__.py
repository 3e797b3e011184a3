"""One SDE stepper, and the dynamics of paper 2 on it."""

from .._status import Status
from ._branching import Populations, branching
from ._chase import chase
from ._constants import check_constants, constants_for
from ._gan import gan
from ._langevin import annealing, langevin
from ._offspring import Rates
from ._orbit import Orbit, limiting_orbit
from ._paths import Options, Paths
from ._sde import sde
from ._value import GANValue

__all__ = [
    "GANValue",
    "Options",
    "Orbit",
    "Paths",
    "Populations",
    "Rates",
    "Status",
    "annealing",
    "branching",
    "chase",
    "check_constants",
    "constants_for",
    "gan",
    "langevin",
    "limiting_orbit",
    "sde",
]
