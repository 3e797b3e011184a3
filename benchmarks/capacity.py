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

N_TRAIN = 1000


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
        trial = max(min(steps // 10, 300), 6)
        best = min(BACKENDS, key=lambda name: deepxde.train(name, weights, batch, trial)[0])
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


def steps_for(width, batch):
    """A few seconds a round for each side."""
    guess = 2e-5 + (6 * width**2 + 109 * width) * ((batch or N_TRAIN) + 20) * 1e-10
    steps = min(max(int(0.4 / guess), 500 if batch else 100), 7500)
    return steps - steps % min(steps, 250)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--widths", type=int, nargs="+", default=[7, 21, 64, 400])
    parser.add_argument("--batches", type=int, nargs="+", default=[32, 0])
    parser.add_argument("--runs", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--without-deepxde", action="store_true")
    args = parser.parse_args()
    data = op.data.pendulum(N_TRAIN, 200, key=jr.key(0))
    deepxde = None if args.without_deepxde else DeepXDE(data)
    header(["Plain JAX", "DeepXDE"] if deepxde else ["Plain JAX"])
    agreed = [
        compare(
            data,
            width,
            batch or None,
            steps_for(width, batch),
            args.runs if width < 200 else 2,
            args.rounds,
            deepxde,
        )
        for batch in args.batches
        for width in args.widths
    ]
    if not all(agreed):
        raise SystemExit("A peer ended at another test error, so the work was not the same.")
