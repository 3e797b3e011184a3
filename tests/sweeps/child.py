"""A sweep for the tests to run in another process: `child.py STORE STEPS`."""

import sys

import numpy as np

import overparam_physics as op


def sweep(steps, **options):
    x = np.random.default_rng(0).normal(size=(60, 3))
    data = op.data.from_arrays((x[:30], np.sin(x[:30, 0])), (x[30:], np.sin(x[30:, 0])))

    def optimizer(model, *, key):
        return op.optimizers.langevin(0.01, 1e-4, key=key)

    grid = {"widths": 3, "label_noise": [0, 0.5], "seeds": 9, "batch_size": 7, "eval_every": 1000}
    return op.capacity_sweep(
        data,
        **grid,
        steps=steps,
        model=op.models.Linear,
        optimizer=optimizer,
        progress=False,
        **options,
    )


if __name__ == "__main__":
    op.sweeps._workers.SLICE_SECONDS = 0.02
    sweep(int(sys.argv[2]), store=sys.argv[1])
