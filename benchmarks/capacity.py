"""The capacity sweep beside plain JAX and DeepXDE, evaluation included.

    python benchmarks/capacity.py [--widths 7 21] [--batches 32 0] [--without-deepxde]

All sides train the same DeepONets from the same weights for the same steps, and must end at the
same test error. Plain JAX is the faster of `scan` for each run and `vmap(scan)` over the runs;
DeepXDE gets the fastest of its backends. A batch of 0 is the full batch.
"""

import argparse
import time

import jax
import jax.random as jr
import numpy as np
from _limits import limits, product_peak
from _peers import BACKENDS, DeepXDE, plain_jax
from _race import ratio

import overparam_physics as op
from overparam_physics.sweeps._capacity._program import stream_key

N_TRAIN, WIDTHS = 1000, [7, 21, 64, 400]


def first_weights(width, seed):
    model = op.models.DeepONet(width=width, key=stream_key("init", seed))
    return [*model.branch.weights, *model.trunk.weights]


def timed(function):
    def call():
        began = time.perf_counter()
        errors = np.asarray(function())
        return (time.perf_counter() - began) / len(errors), errors

    return call


def sides_for(data, width, batch, steps, runs, deepxde):
    """By name, functions that give the seconds a model and the models' last test errors."""
    stacked = jax.jit(jax.vmap(first_weights, (None, 0)), static_argnums=0)(width, np.arange(runs))
    weights = [jax.device_put(own) for own in zip(*jax.device_get(stacked), strict=True)]
    run = plain_jax(data, batch, steps)
    one, many = jax.jit(run), jax.jit(jax.vmap(run))

    def ours():
        settings = {"seeds": runs, "steps": steps, "batch_size": batch, "progress": False}
        result = op.capacity_sweep(data, widths=width, **settings)
        return result["history"].isel(step=-1).sel(split="test").values.ravel()

    sides = {
        "ours": timed(ours),
        "vmap": timed(lambda: many(stacked, np.arange(runs))[:, -1, 1]),
        "scan": timed(lambda: [one(own, seed)[-1, 1] for seed, own in enumerate(weights[:2])]),
    }
    if deepxde:
        trial = min(steps // 10, 300)
        best = min(BACKENDS * 2, key=lambda name: deepxde.train(name, weights, batch, trial)[0])
        sides[best] = lambda: deepxde.train(best, weights, batch, steps)
    return sides


def compare(data, width, batch, steps, runs, rounds, deepxde=None):
    sides = sides_for(data, width, batch, steps, runs, deepxde)
    first, seconds, errors = {}, {name: [] for name in sides}, {}
    for round_ in range(1 + rounds):
        for name, side in sides.items():
            if name in BACKENDS and round_ == rounds:
                continue  # its times leave compilation out, so its first round counts too
            began = time.perf_counter()
            each, errors[name] = side()
            first.setdefault(name, time.perf_counter() - began)
            seconds[name].append(each)
    micro = {name: np.array(seen[-rounds:]) / steps * 1e6 for name, seen in seconds.items()}
    slower = max(("scan", "vmap"), key=lambda name: np.median(micro[name]))
    peers = [name for name in sides if name not in ("ours", slower)]

    floors = " / ".join(f"{1e6 * x:.3g}" for x in limits(width, batch, N_TRAIN))
    cells = [batch or "full", width, f"{steps:,}", f"{np.median(micro['ours']):,.1f}", floors]
    gaps = []
    for name in peers:
        cells += [f"{np.median(micro[name]):,.1f} ({name})", ratio(micro[name], micro["ours"])]
        gaps.append(np.median(errors[name] / errors["ours"][: len(errors[name])]))
    cells.append(", ".join(f"{first[name]:.1f}" for name in ("ours", *peers)))
    cells.append(", ".join(f"{gap:.2f}" for gap in gaps))
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
    # Mini-batches come in different orders; on the full batch only rounding and epsilon differ.
    return np.allclose(gaps, 1, atol=0.3 if batch else 0.1)


def header(peers):
    columns = ["Batch", "Width", "Steps", "Ours, µs", "Limits, µs"]
    columns += [text for name in peers for text in (f"{name}, µs", "Ratio (range)")]
    columns += ["First calls, s", "Their error / ours"]
    print(f"Matrix-product peak: {product_peak() / 1e9:,.0f} GFLOP/s\n")
    print(f"| {' | '.join(columns)} |\n{'| --- ' * len(columns)}|")


# Steps and runs, by batch and width: a few seconds a round for each side.
WORK = {
    (32, 7): (7500, 16),
    (32, 21): (7500, 16),
    (32, 64): (2000, 16),
    (32, 400): (500, 2),
    (None, 7): (3000, 16),
    (None, 21): (3000, 4),
    (None, 64): (1000, 2),
    (None, 400): (100, 2),
}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--widths", type=int, nargs="+", default=WIDTHS, choices=WIDTHS)
    parser.add_argument("--batches", type=int, nargs="+", default=[32, 0], choices=[32, 0])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--without-deepxde", action="store_true")
    args = parser.parse_args()
    data = op.data.pendulum(N_TRAIN, 200, key=jr.key(0))
    header(
        ["Plain JAX", "DeepXDE"][: 2 - args.without_deepxde]
    )  # before the workers take the cores
    deepxde = None if args.without_deepxde else DeepXDE(data)
    agreed = [
        compare(data, width, batch, *work, args.rounds, deepxde)
        for (batch, width), work in WORK.items()
        if width in args.widths and (batch or 0) in args.batches
    ]
    if not all(agreed):
        raise SystemExit("A peer ended at another test error, so the work was not the same.")
