"""The least time that this machine could take for a step of a DeepONet."""

import functools
import time
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np

from overparam_physics._execution import on_cpu
from overparam_physics._threads import cores

RANK = 20  # of the pendulum's sensor values, which is all that a full batch has to multiply


def _calls_a_second(call):
    """At best, from one caller or from one on each core."""
    best = 0
    for threads in [1, cores() if on_cpu() else 1] * 3:
        with ThreadPoolExecutor(threads) as pool:
            began = time.perf_counter()
            list(pool.map(lambda _: jax.block_until_ready(call()), range(threads)))
            best = max(best, threads / (time.perf_counter() - began))
    return best


def _repeated(step, start, repeats):
    loop = jax.jit(lambda x: jax.lax.fori_loop(0, repeats, lambda _, x: step(x), x))
    return repeats * _calls_a_second(lambda: loop(start))


@functools.cache
def product_peak():
    """Floating-point operations a second in a large float32 product."""
    n = 1536 if on_cpu() else 8192
    matrix = jr.normal(jr.key(0), (n, n)) / n**0.5
    return 2 * n**3 * _repeated(lambda x: jnp.matmul(x, x, precision="highest"), matrix, 4)


@functools.cache
def bandwidth(floats):
    """Bytes read and written a second, over an array of this size: from cache, if it fits."""
    if not on_cpu():
        return 8 * 2**28 * _repeated(jnp.negative, jnp.ones(2**28), 10)
    repeats = 10**9 // floats

    def passes():  # in NumPy, since XLA would spend the time on waking threads
        x = np.ones(floats, np.float32)
        for _ in range(repeats):
            np.negative(x, out=x)

    return 8 * floats * repeats * _calls_a_second(passes)


def operations(width, batch, n_train):
    """In a step's matrix products: forward, and backward except to the inputs."""
    first_layers = (100 if batch else RANK) + 1
    return (batch or n_train) * (4 * first_layers * width + 6 * 6 * width**2)


def limits(width, batch, n_train):
    """Seconds a step for the products alone, and for reading and writing Adam's state alone."""
    state = 3 * (6 * width**2 + 109 * width + 1)
    traffic = 8 * state / bandwidth(max(state, 2**15))
    return operations(width, batch, n_train) / product_peak(), traffic
