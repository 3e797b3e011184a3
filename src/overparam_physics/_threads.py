"""Threads for the CPU: XLA can't spread small operations over cores, but callers can."""

import os
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import jax
import psutil

P = ParamSpec("P")
T = TypeVar("T")


def cores() -> int:
    """The number of cores that this process may use."""
    if hasattr(psutil.Process, "cpu_affinity"):  # not on macOS
        return len(psutil.Process().cpu_affinity() or [0])
    return os.cpu_count() or 1


def platform() -> str:
    """The kind of device that work goes to now: "cpu", "gpu" or "tpu"."""
    chosen = jax.config.jax_default_device  # pyright: ignore[reportAttributeAccessIssue]
    return getattr(chosen, "platform", chosen) or jax.default_backend()


def with_caller_config(function: Callable[P, T]) -> Callable[P, T]:
    """`function`, run under the JAX settings now in force, in whichever thread or process."""
    config = jax.config.values
    x64, precision = config["jax_enable_x64"], config["jax_default_matmul_precision"]

    def configured(*args: P.args, **kwargs: P.kwargs) -> T:
        with jax.enable_x64(x64), jax.default_matmul_precision(precision):
            return function(*args, **kwargs)

    return configured
