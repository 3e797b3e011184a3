"""Named functions of a trained model and its data."""

import dataclasses
import threading
from collections.abc import Callable, Mapping
from typing import Any

import equinox as eqx
import jax.random as jr
import numpy as np

from ... import _checks
from ..._precision import full_precision
from ...data import Dataset
from .._job import Arrays

Measurement = Callable[..., Any]
# One at a time: the user's function need not be safe in threads, and batched LAPACK calls aren't.
_measuring = threading.Lock()


def measure(name: str, function: Measurement, model: Any, data: Dataset, seed: int) -> Arrays:
    """An array gives the variable `name`; a record gives `name` (its value) and `name.field`."""
    options = {}
    if _checks.accepts(function, "key"):
        options["key"] = jr.fold_in(jr.key(np.uint32(seed)), 2**31)  # apart from every stream
    with _measuring, full_precision():
        result = function(eqx.nn.inference_mode(model), data, **options)
    if dataclasses.is_dataclass(result):
        result = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    fields = result._asdict() if hasattr(result, "_asdict") else result  # pyright: ignore[reportAttributeAccessIssue]
    if not isinstance(fields, Mapping):
        fields = {"value": fields}
    arrays = {
        name if k == "value" else f"{name}.{k}".replace("/", "."): np.asarray(v)
        for k, v in fields.items()
    }
    numerical = {key: array for key, array in arrays.items() if array.dtype.kind in "biuf"}
    if not numerical:
        raise TypeError(f"measurement {name!r} must return real numbers, got {result!r}")
    return numerical


def measured_in(outputs: Arrays) -> set[str]:
    """The names that these variables take."""
    return {variable.split(".")[0] for variable in outputs}
