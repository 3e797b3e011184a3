"""The capacity sweep beside plain JAX, on the same work, evaluation included.

    python benchmarks/capacity.py [--widths 7 21] [--batches 32 0] [--seeds 3]

Plain JAX is the faster of `scan` for each run and `vmap(scan)` over the runs. A batch of 0 is the
full batch. Times are microseconds per model per step, from alternating rounds.
"""

import argparse
import time

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import optax

import overparam_physics as op

NOISE = [0.0, 0.1]


def plain_jax(data, width, batch, steps, eval_every):
    """One run as a researcher would write it; returns its training and test curves."""
    optimizer, glorot = optax.adam(1e-4), jax.nn.initializers.glorot_normal()
    (u, t), n = data.train.inputs, len(data.train)

    def layers(key, first):
        sizes = [first, width, width, width]
        return [
            (glorot(k, (size, width)), jnp.zeros(width))
            for k, size in zip(jr.split(key, 4), sizes, strict=True)
        ]

    def loss(params, u, t, y):
        branch, trunk, bias = params
        for w, b in branch[:-1]:
            u = jax.nn.relu(u @ w + b)
        for w, b in trunk:
            t = jax.nn.relu(t @ w + b)
        return jnp.mean((jnp.sum((u @ branch[-1][0] + branch[-1][1]) * t, 1) + bias - y) ** 2)

    def run(seed, noise):
        keys = jr.split(jr.key(seed), 4)
        y = data.train.targets + noise * jr.normal(keys[2], (n,))

        def step(carry, rows):
            params, state = carry
            samples = (u[rows], t[rows], y[rows]) if batch else (u, t, y)
            updates, state = optimizer.update(jax.grad(loss)(params, *samples), state)
            return (optax.apply_updates(params, updates), state), None

        def stretch(carry, key):
            # With replacement, which is cheaper than the sweep's reshuffling.
            carry, _ = jax.lax.scan(step, carry, jr.randint(key, (eval_every, batch), 0, n))
            test = loss(carry[0], *data.test.inputs, data.test.targets)
            return carry, jnp.stack([loss(carry[0], u, t, y), test])

        params = layers(keys[0], 100), layers(keys[1], 1), jnp.zeros(())
        return jax.lax.scan(
            stretch, (params, optimizer.init(params)), jr.split(keys[3], steps // eval_every)
        )[1]

    return run


def compare(data, width, batch, n_seeds, seconds, rounds):
    guess = 2e-5 + (6 * width**2 + 109 * width) * ((batch or 1000) + 20) * 1e-10
    steps = max(int(seconds / guess / (n_seeds * len(NOISE))), 500 if batch else 25)
    eval_every = min(250, steps)
    steps -= steps % eval_every
    seeds, noises = (grid.ravel() for grid in np.meshgrid(np.arange(n_seeds), NOISE))
    run = plain_jax(data, width, batch, steps, eval_every)
    one, many = jax.jit(run), jax.jit(jax.vmap(run))

    def ours():
        result = op.capacity_sweep(
            data,
            widths=width,
            label_noise=NOISE,
            seeds=n_seeds,
            steps=steps,
            batch_size=batch or None,
            eval_every=eval_every,
            progress=False,
        )
        return result["history"].isel(step=-1).sel(split="test").values

    sides = {
        "ours": ours,
        "scan": lambda: np.array([one(*run) for run in zip(seeds, noises, strict=True)])[:, -1, 1],
        "vmap": lambda: np.array(many(seeds, noises))[:, -1, 1],
    }
    times, errors = {name: [] for name in sides}, {}
    for _ in range(1 + rounds):
        for name, side in sides.items():
            began = time.perf_counter()
            errors[name] = np.median(side())
            times[name].append(time.perf_counter() - began)
    later = {name: np.array(seen[1:]) for name, seen in times.items()}
    peer = min(("scan", "vmap"), key=lambda name: np.median(later[name]))
    ratios = later[peer] / later["ours"]
    micro = {name: np.median(seen) / steps / len(seeds) * 1e6 for name, seen in later.items()}
    print(
        f"| {batch or 'full'} | {width} | {steps:,} | {micro['ours']:,.1f} "
        f"| {micro[peer]:,.1f} ({peer}) "
        f"| {np.median(ratios):.2f} ({ratios.min():.2f}–{ratios.max():.2f}) "
        f"| {times['ours'][0]:.1f}, {times[peer][0]:.1f} "
        f"| {errors['ours']:.2g}, {errors[peer]:.2g} |",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--widths", type=int, nargs="+", default=[7, 21, 32, 64, 400])
    parser.add_argument("--batches", type=int, nargs="+", default=[32, 0])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=3, help="roughly, of one core in a round")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    data = op.data.pendulum(1000, 200, key=jr.key(0))
    print(
        "| Batch | Width | Steps | Ours, µs | Plain JAX, µs | Ratio (range) "
        "| First calls, s | Test errors |"
    )
    print("| --- " * 8 + "|")
    for batch in args.batches:
        for width in args.widths:
            compare(data, width, batch, args.seeds, args.seconds, args.rounds)
