"""Grids of runs, over every device or a cluster, with a store that they resume from."""

from ._capacity._models import load_model
from ._capacity._sweep import capacity_sweep
from ._general import sweep
from ._load import load

__all__ = ["capacity_sweep", "load", "load_model", "sweep"]
