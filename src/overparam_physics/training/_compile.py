"""XLA's options for each kind of program, on each kind of device."""

import functools
from collections.abc import Callable
from typing import Any

import equinox as eqx

from .._threads import platform

Function = Callable[..., Any]


def _jit_with(**options: dict[str, str | int]) -> Callable[[Function], Function]:
    """`filter_jit` with options by platform. The result can't be called under another `jit`."""

    def decorate(function: Function) -> Function:
        @functools.cache
        def compiled(platform: str) -> Function:
            return eqx.filter_jit(function, compiler_options=options.get(platform, {}))  # pyright: ignore[reportCallIssue]

        return functools.wraps(function)(lambda *args: compiled(platform())(*args))

    return decorate


_CPU = {
    # Compiles in two thirds of the time, and the kernels are as fast.
    "xla_backend_optimization_level": 1,
    # The default schedule spreads a step's tiny operations over threads, which then mostly spin.
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
}
# Autotuning picks kernels by timing them, so a resumed run could round differently. Without it
# the products are left to cuBLAS's own choice.
_GPU = {"xla_gpu_autotune_level": 0, "xla_gpu_enable_triton_gemm": False}

compile_training = _jit_with(cpu=_CPU, gpu=_GPU)
compile_probe = _jit_with(cpu={"xla_backend_optimization_level": 0}, gpu=_GPU)
