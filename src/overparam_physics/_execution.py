"""How compiled code runs: at what precision, on which device and in which threads."""

import functools
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ParamSpec, TypeVar

import equinox as eqx
import jax

from ._precision import full_precision
from ._threads import cores, platform, with_caller_config

P = ParamSpec("P")
T = TypeVar("T")


def compiled(function: Callable[P, T]) -> Callable[P, T]:
    """`function` under `jit`, with matrix products at full precision."""

    @functools.wraps(function)
    def precise(*args: P.args, **kwargs: P.kwargs) -> T:
        with full_precision():
            return function(*args, **kwargs)

    return eqx.filter_jit(precise)


def on_cpu() -> bool:
    """A core wants batches that fit its cache; an accelerator, batches that fill it."""
    return platform() == "cpu"


def in_threads(function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    """`map` with a thread a core. The threads find the code that their caller has compiled."""
    device = jax.config.values["jax_default_device"]

    @with_caller_config
    def call(item: Any) -> T:
        with jax.default_device(device):
            return jax.block_until_ready(function(item))

    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(call, items))
