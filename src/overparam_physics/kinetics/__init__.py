"""Where Langevin dynamics settles and how fast it escapes: theory, the PDE and simulation."""

from .._status import Status
from ._eyring import eyring_factor, eyring_kramers, harmonic
from ._fokker_planck import FokkerPlanck
from ._gibbs import Thermodynamics, gibbs
from ._passage import first_passage

__all__ = [
    "FokkerPlanck",
    "Status",
    "Thermodynamics",
    "eyring_factor",
    "eyring_kramers",
    "first_passage",
    "gibbs",
    "harmonic",
]
