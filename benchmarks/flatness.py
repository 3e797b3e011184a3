"""The top ten Hessian eigenvalues beside SciPy's `eigsh`, on DeepONets of up to 10⁶ parameters.

    python benchmarks/flatness.py [widths]

`eigsh` runs on the compiled Hessian–vector product of the same loss, at the loosest tolerance
that meets the same bound: every residual under 1e-5 of the largest eigenvalue.
"""

import sys
import time

import equinox as eqx
import jax
import jax.random as jr
import numpy as np
from jax.flatten_util import ravel_pytree
from scipy.sparse.linalg import LinearOperator, eigsh

import overparam_physics as op

K, RTOL = 10, 1e-5
data = op.data.pendulum(1000, key=jr.key(0))
loss = op.flatness.training_loss(data)


def seconds(function, repeats=1):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = jax.block_until_ready(function())
        times.append(time.perf_counter() - began)
    return min(times), result


def compare(width):
    model, adam = op.models.DeepONet(width=width, key=jr.key(1)), op.optimizers.adam(1e-3)
    model = op.train(
        model, adam, data, steps=200, batch_size=32, progress=False, key=jr.key(2)
    ).model
    x, unravel = ravel_pytree(eqx.filter(model, eqx.is_array))
    repeats, calls = 1 if x.size > 500_000 else 5, []

    @eqx.filter_jit
    def product(x, loss, v):
        return jax.jvp(jax.grad(lambda x: loss(eqx.combine(unravel(x), model))), (x,), (v,))[1]

    def multiply(v):
        calls.append(1)
        return np.asarray(product(x, loss, v))

    def scipy(tolerance):
        calls.clear()
        operator = LinearOperator((x.size, x.size), multiply, dtype=x.dtype)
        return eigsh(operator, K, which="LA", tol=tolerance, v0=start)

    def ours():
        return op.flatness.hessian_eigenvalues(loss, model, K, key=jr.key(3))

    start = np.random.default_rng(0).normal(size=x.size).astype(x.dtype)
    compile_time, _ = seconds(lambda: multiply(start))
    one, _ = seconds(lambda: multiply(start), 3)
    for tolerance in 10.0 ** np.arange(-2, -7, -0.5):
        theirs, (values, vectors) = seconds(lambda t=tolerance: scipy(t), repeats)
        count = len(calls)
        residuals = [
            np.linalg.norm(multiply(v) - a * v) for a, v in zip(values, vectors.T, strict=True)
        ]
        if max(residuals) <= RTOL * values.max():
            break
    first, _ = seconds(ours)
    again, result = seconds(ours, repeats)
    assert result.converged
    np.testing.assert_allclose(result.values, values[::-1], atol=2 * RTOL * values.max())
    print(
        f"| {x.size:,} | {1e3 * one:.1f} ms | {theirs:.3g} s, {count} | "
        f"{again:.3g} s, {result.products} | {theirs / again:.2f}× | "
        f"{compile_time + theirs:.1f} s / {first:.1f} s |",
        flush=True,
    )


print("| Parameters | One product | eigsh, products | Ours, products | Ratio | First calls |")
for width in map(int, sys.argv[1:] or [21, 100, 400]):
    compare(width)
