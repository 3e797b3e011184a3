"""On a GPU: paper 1's whole grid, agreement with the CPU, plain JAX, a profile, and the tests.

    pip install ".[test]" "jax[cuda13]" && python benchmarks/gpu.py

The grid is trained for 250 and for 1,250 steps, and its 50,000 are projected from the difference;
`python examples/paper1.py full` trains them all.
"""

import os
import runpy
import subprocess
import sys
import time
from pathlib import Path

import capacity
import jax
import jax.random as jr
import numpy as np
from _limits import operations, product_peak

import overparam_physics as op

ROOT = Path(__file__).parents[1]
paper1 = runpy.run_path(str(ROOT / "examples/paper1.py"))
GRID = paper1["PAPER"]


def agreement(data):
    for batch_size in 32, None:
        settings = {"widths": [21, 110], "label_noise": 0.1, "steps": 100, "progress": False}
        there = op.capacity_sweep(data, batch_size=batch_size, **settings)
        with jax.default_device(jax.devices("cpu")[0]):
            here = op.capacity_sweep(data, batch_size=batch_size, **settings)
        gap = float(abs(there["history"] / here["history"] - 1).max())
        print(f"Batch {batch_size or 'full'}: after 100 steps the errors differ by {gap:.1e}")
        assert gap < 1e-2


def seconds(**changes):
    began = time.perf_counter()
    op.capacity_sweep(paper1["pendulum"], **GRID | changes, progress=False)
    return time.perf_counter() - began


def whole_grid():
    print(f"The whole grid, 250 steps, with its compilation: {(total := seconds(steps=250)):.0f} s")
    print("\n| Batch | Samples | Projected, s | Products at the peak, s |\n" + "| --- " * 4 + "|")
    runs = GRID["seeds"] * len(GRID["label_noise"])
    for batch in 32, None:
        for n in GRID["n_train"]:
            # A part of the grid may batch its runs otherwise, so its first call may compile.
            _, short, long = (seconds(batch_size=batch, n_train=n, steps=k) for k in (1, 250, 1250))
            total += (projected := (long - short) * GRID["steps"] / 1000)
            work = operations(np.array(GRID["widths"], float), batch, n).sum() * runs
            floor = work * GRID["steps"] / product_peak()
            print(f"| {batch or 'full'} | {n:,} | {projected:.0f} | {floor:.0f} |", flush=True)
    print(
        f"\nProjected for {GRID['steps']:,} steps, with the compilation: {total / 60:.1f} minutes"
    )


def profile(folder="runs/gpu-profile"):
    part = {"widths": [21, 400], "n_train": 1000, "steps": 50}
    seconds(**part)  # compiles
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    with jax.profiler.trace(folder, create_perfetto_trace=True, profiler_options=options):
        seconds(**part)
    print(f"A profile for Perfetto or XProf is in {folder}")


if __name__ == "__main__":
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # the tests' processes share the device
    print(f"{jax.devices('gpu')[0].device_kind}, jax {jax.__version__}")
    whole_grid()
    profile()
    data = op.data.pendulum(capacity.N_TRAIN, 200, key=jr.key(0))
    agreement(data)
    capacity.header(["Plain JAX"])
    cases = (21, 32, 5000), (400, 32, 1000), (21, None, 2500), (400, None, 250)
    assert all([capacity.compare(data, *case, runs=15, rounds=2) for case in cases])  # noqa: C419
    tests = [sys.executable, "-m", "pytest", "--numprocesses=auto", "--maxprocesses=12"]
    sys.exit(subprocess.run(tests, cwd=ROOT).returncode)
