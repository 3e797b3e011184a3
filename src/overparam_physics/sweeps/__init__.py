"""Grids of runs, over every device or a cluster, with a store that they resume from."""

from ._capacity._models import load_model
from ._capacity._run_data import run_data
from ._capacity._sweep import capacity_sweep
from ._general import sweep
from ._load import load
from ._regimes import regime_map
from ._temperature import escape_sweep, temperature_sweep

__all__ = [
    "capacity_sweep",
    "escape_sweep",
    "load",
    "load_model",
    "regime_map",
    "run_data",
    "sweep",
    "temperature_sweep",
]
