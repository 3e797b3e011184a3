"""The top ten Hessian eigenvalues beside SciPy's `eigsh`, on DeepONets of up to 10⁶ parameters.

    python benchmarks/flatness.py [widths]

`eigsh` runs on the compiled Hessian–vector product of the same loss, at the loosest tolerance
that meets the same bound: every residual under 1e-5 of the largest eigenvalue.
"""

import sys
from functools import partial

import equinox as eqx
import jax
import jax.random as jr
import numpy as np
from _race import alternate, ratio, timed
from jax.flatten_util import ravel_pytree
from scipy.sparse.linalg import LinearOperator, eigsh

import overparam_physics as op

K, RTOL = 10, 1e-5


def compare(data, width):
    loss = op.flatness.training_loss(data)
    model, adam = op.models.DeepONet(width=width, key=jr.key(1)), op.optimizers.adam(1e-3)
    model = op.train(
        model, adam, data, steps=200, batch_size=32, progress=False, key=jr.key(2)
    ).model
    x, unravel = ravel_pytree(eqx.filter(model, eqx.is_array))
    calls = []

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
    compile_time = timed(partial(multiply, start))[0]
    one = min(timed(partial(multiply, start))[0] for _ in range(3))
    for tolerance in 10.0 ** np.arange(-2, -7, -0.5):
        values, vectors = scipy(tolerance)
        images = np.stack([multiply(v) for v in vectors.T], axis=1)
        if np.linalg.norm(images - values * vectors, axis=0).max() <= RTOL * values.max():
            break
    sides = {"eigsh": partial(scipy, tolerance), "ours": ours}
    seconds, results = alternate(sides, rounds=2 if x.size > 500_000 else 5)
    (their_first, *theirs), (our_first, *again) = seconds.values()
    result = results["ours"]
    assert result.converged
    np.testing.assert_allclose(result.values, values[::-1], atol=2 * RTOL * values.max())
    print(
        f"| {x.size:,} | {1e3 * one:.1f} ms | {np.median(theirs):.3g} s, {len(calls)} | "
        f"{np.median(again):.3g} s, {result.products} | {ratio(theirs, again)} | "
        f"{compile_time + their_first:.1f} s, {our_first:.1f} s |",
        flush=True,
    )


def main(*widths):
    data = op.data.pendulum(1000, key=jr.key(0))
    print("| Parameters | One product | eigsh, products | Ours, products | Ratio | First calls |")
    for width in map(int, widths or [21, 100, 400]):
        compare(data, width)


if __name__ == "__main__":
    main(*sys.argv[1:])
