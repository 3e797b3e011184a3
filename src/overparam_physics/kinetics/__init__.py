"""Where Langevin dynamics settles and how fast it escapes: theory, the PDE and simulation."""

from .._status import Status
from ._censoring import Passage
from ._eyring import eyring_factor, eyring_kramers, harmonic
from ._fokker_planck import Estimate, FokkerPlanck
from ._gibbs import Gibbs, Thermodynamics, gibbs
from ._passage import first_passage

__all__ = [
    "Estimate",
    "FokkerPlanck",
    "Gibbs",
    "Passage",
    "Status",
    "Thermodynamics",
    "eyring_factor",
    "eyring_kramers",
    "first_passage",
    "gibbs",
    "harmonic",
]
