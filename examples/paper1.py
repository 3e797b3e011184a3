"""Paper 1: figures 1–6 and the verdicts on them, from a resumable store.

    python examples/paper1.py quick             # a minute
    python examples/paper1.py cpu               # about 100 minutes on two cores
    python examples/paper1.py full              # the paper's grid, for a GPU
    python examples/paper1.py cpu --redraw      # from the committed summary, without training

Stop it at any time; the same command goes on. Everything is written to runs/paper1/PRESET.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr

import overparam_physics as op

SUMMARY = Path(__file__).with_name("summaries") / "paper1-cpu.nc"
FULL_BATCH = np.inf
FLAGS = "finished", "collapsed", "diverged"
PAPER = {
    "widths": [4, 7, 10, 14, 21, 32, 48, 72, 110, 170, 260, 400],
    "label_noise": [0, 0.001, 0.01, 0.1, 1],
    "n_train": [1000, 5000],
    "batch_size": [32, FULL_BATCH],
    "seeds": 3,
    "steps": 50_000,
}
MINI = PAPER | {"seeds": 8, "batch_size": [32]}
WHOLE = PAPER | {"seeds": 8, "batch_size": [FULL_BATCH], "label_noise": [0, 0.1]}
SMALL = {"widths": [4, 9, 21], "label_noise": [0, 0.1], "n_train": [100, 500], "steps": 5000}
PRESETS = {
    "quick": [PAPER | SMALL],
    "cpu": [
        MINI | {"widths": [3, 5, 7, 10, 14, 21, 32, 64, 128]},
        WHOLE | {"n_train": [1000], "widths": [5, 7, 14, 21, 32]},
        WHOLE | {"n_train": [5000], "widths": [7, 14, 21], "seeds": 4},
        # Narrow networks often start dead, so the first minimum takes more seeds.
        MINI | {"n_train": [1000], "label_noise": 0, "widths": [3, 5, 7, 10, 14, 21], "seeds": 32},
        # Past the peaks of the best error.
        MINI | {"n_train": [5000], "label_noise": 0, "widths": [256]},
        WHOLE | {"n_train": [1000], "label_noise": 0, "widths": [64]},
        WHOLE | {"n_train": [1000], "label_noise": 0, "widths": [128], "seeds": 4},
        # A second peak would lie near n² parameters, which width 420 just passes.
        MINI | {"n_train": [1000], "label_noise": 0.1, "widths": [256, 420], "seeds": 4},
    ],
    "full": [PAPER],
}


def pendulum(n_train, *, key):
    """The paper has 200 test samples for 1,000, and 1,000 for 5,000."""
    return op.data.pendulum(n_train, n_train // 5, key=key)


def train(grids, store):
    """The store's result, without the histories."""
    for grid in grids:
        op.capacity_sweep(pendulum, **grid, keep_models=False, store=store)
    return op.load(store).drop_dims("step")


def part(summary, **where):
    """Those runs, without the widths, noise levels and seeds that they leave out."""
    runs = summary.sel(where)
    for axis in "width", "label_noise", "seed":
        others = [dim for dim in runs["finished"].dims if dim != axis]
        runs = runs.isel({axis: runs["finished"].any(others)})
    return runs


def draw(summary, folder):
    few, many = sizes = summary["n_train"].values.tolist()
    figures = [(n, batch) for n in (few, many, sizes) for batch in (FULL_BATCH, 32)]
    for number, (n_train, batch_size) in enumerate(figures, 1):
        runs = part(summary, n_train=n_train, batch_size=batch_size)
        best, endpoint, *_ = op.plot.double_descent(runs, train=number <= 4).flat
        figure = best.figure
        best.get_legend().remove()
        endpoint.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize="small", frameon=False)
        # The plot would count the gaps between a preset's grids as runs still to come.
        count, collapsed, diverged = (int(runs[flag].sum()) for flag in FLAGS)
        note = f"{count} runs: {collapsed} collapsed, {diverged} diverged"
        endpoint.set_title(note, loc="right", fontsize="small", color="0.35")
        batches = "full batch" if batch_size == FULL_BATCH else "batches of 32"
        samples = " and ".join(f"{n:,}" for n in np.ravel(n_train))
        figure.suptitle(f"Figure {number}: Adam, {batches}, {samples} training samples")
        figure.savefig(folder / f"figure-{number}.png", dpi=90)
        plt.close(figure)


def judge(summary):
    for batch_size in 32, FULL_BATCH:
        for error in "best", "endpoint":
            yield f"Batch size {batch_size}"
            yield str(op.analysis.verdict(part(summary, batch_size=batch_size), error))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("preset", choices=PRESETS)
    parser.add_argument("--redraw", action="store_true")
    args = parser.parse_args()
    if args.redraw and args.preset != "cpu":
        parser.error("only the cpu preset has a committed summary to redraw")
    folder = Path("runs/paper1", args.preset)
    if args.redraw:
        summary = xr.load_dataset(SUMMARY)
        folder.mkdir(parents=True, exist_ok=True)
    else:
        summary = train(PRESETS[args.preset], folder / "store")
        compressed = {name: {"zlib": True} for name in summary}
        summary.to_netcdf(folder / "summary.nc", encoding=compressed)
    draw(summary, folder)
    (folder / "verdicts.txt").write_text("\n\n".join(judge(summary)), encoding="utf-8")
    print(f"The figures and verdicts are in {folder}")
