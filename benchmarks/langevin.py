"""Euler–Maruyama on two Gaussian wells, beside blackjax's SGLD and diffrax.

Prints millions of particle-steps a second, the speed-up with its range, and the seconds of the
first call. Needs blackjax. Arguments choose dimensions: `python benchmarks/langevin.py 2`.
"""

import functools
import sys

import blackjax
import diffrax
import jax
import jax.numpy as jnp
import jax.random as jr
import lineax
import numpy as np
from _race import race

import overparam_physics as op

TEMPERATURE, DT, KEY = 0.1, 0.1, jr.key(0)
SIZES = {
    2: [(1, 10**6), (10**4, 1000), (10**6, 20)],
    100: [(1, 10**5), (10**4, 100), (10**6, 8)],
}


def compare(dim, paths, steps):
    centers, widths = np.outer([-5.5, 3], np.full(dim, (2 / dim) ** 0.5)), np.array([3, 1.5])
    start = jnp.zeros(dim)

    def potential(x):
        return -jnp.sum(jnp.exp(-jnp.sum((x - centers) ** 2, axis=1) / (2 * widths**2)) / widths**2)

    def by_blackjax(key):
        """The ensemble as one position, which is faster than a `vmap` over chains."""
        sgld = blackjax.sgld(lambda x, _: -jax.vmap(jax.grad(potential))(x))

        def step(x, key):
            return sgld.step(key, x, None, DT, TEMPERATURE), None

        return jax.lax.scan(step, jnp.tile(start, (paths, 1)), jr.split(key, steps))[0]

    def by_diffrax(key):
        noise = lineax.DiagonalLinearOperator(jnp.full(dim, (2 * TEMPERATURE) ** 0.5))
        terms = diffrax.MultiTerm(
            diffrax.ODETerm(lambda t, x, _: -jax.grad(potential)(x)),
            diffrax.ControlTerm(lambda *_: noise, diffrax.UnsafeBrownianPath((dim,), key)),
        )
        options = {"adjoint": diffrax.ForwardMode(), "max_steps": None}
        ends = diffrax.diffeqsolve(terms, diffrax.Euler(), 0, DT * steps, DT, start, **options).ys
        return ends[0]

    def peer(ensemble):
        return functools.partial(jax.jit(ensemble), KEY)

    def ours(potential):
        settings = {"temperature": TEMPERATURE, "dt": DT, "steps": steps, "n_paths": paths}
        return lambda: op.dynamics.langevin(potential, start, key=KEY, **settings).final

    finals = race(
        f"{dim} dimensions, {paths:,} paths, {steps:,} steps",
        paths * steps,
        {
            "blackjax": peer(by_blackjax),
            "diffrax": peer(lambda key: jax.vmap(by_diffrax)(jr.split(key, paths))),
        },
        {
            "plain": ours(potential),
            "wells": ours(op.landscapes.GaussianWells(centers, widths, widths**-2)),
        },
        rounds=2 if dim * paths > 10**7 else 3,
    )
    if paths > 1:  # all four must have done the same work
        spreads = [np.mean(np.square(final)) for final in finals.values()]
        np.testing.assert_allclose(spreads, spreads[0], rtol=0.05)


def main(*dims):
    for dim in map(int, dims or SIZES):
        for paths, steps in SIZES[dim]:
            compare(dim, paths, steps)


if __name__ == "__main__":
    main(*sys.argv[1:])
