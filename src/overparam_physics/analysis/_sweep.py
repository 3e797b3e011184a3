"""Checks on a sweep's result."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import xarray as xr


def require(result: "xr.Dataset", *names: str, hint: str = "") -> None:
    import xarray as xr

    if not isinstance(result, xr.Dataset):
        raise TypeError(f"result must be the Dataset of a sweep, got {type(result).__name__}")
    if missing := [name for name in names if name not in result.variables]:
        raise ValueError(f"result has no {missing[0]!r}, only {list(result.variables)}{hint}")
