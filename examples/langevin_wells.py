"""Paper 2's figures 1–3, and two controls that ask why the wide well gains with temperature.

Writes langevin-wells.png to the current folder.
"""

import matplotlib.pyplot as plt
import numpy as np

import overparam_physics as op

PATHS = 4000
wells = op.landscapes.annealing_wells()
equal = op.landscapes.GaussianWells(wells.centers, wells.widths[1], wells.depths[1])


def anneal(potential, start, temperatures):
    return op.sweeps.temperature_sweep(
        potential,
        start,
        temperatures=temperatures,
        schedule=op.dynamics.annealing,
        dt=1.0,
        steps=2000,
        n_paths=PATHS,
        progress=False,
    )


temperatures = np.linspace(0, 0.8, 15)
paper, control = anneal(wells, [0, 0], temperatures), anneal(equal, [0, 0], temperatures)
escape = anneal(wells, wells.centers[1], temperatures)
hot = anneal(wells, [0, 0], np.linspace(0, 3, 5))


def row(title, result, name, **where):
    picked = result.isel(temperature=[0, 1, 7, 14], **where)
    parts = picked[name].values, picked[f"{name}_low"].values, picked[f"{name}_high"].values
    cells = [f"{v:.3f} ({low:.3f}–{high:.3f})" for v, low, high in zip(*parts, strict=True)]
    print(f"| {title} | {' | '.join(cells)} |")


print("| T |", " | ".join(f"{t:.3g}" for t in temperatures[[0, 1, 7, 14]]), "|")
row("Captured paths in the wide well", paper, "share_of_captured", well=0)
row("The same well, made as narrow as the other", control, "share_of_captured", well=0)
row("Started in the narrow well, ended in the wide", escape, "inside", well=0, step=-1)
row("Never captured", paper, "uncaptured")
print("Inside a well at step 2000:", hot["inside"].isel(step=-1).sum("well").to_series().to_dict())

figure, axes = plt.subplots(2, 2, figsize=(10, 7.5), layout="constrained")
op.plot.landscape(wells, ax=axes[0, 0]).set_title("Figure 1")
op.plot.capture(paper, of_captured=True, ax=axes[0, 1]).set_title("Figure 2")
op.plot.occupancy(hot, ax=axes[1, 0]).set_title("Figure 3")
op.plot.capture(control, of_captured=True, ax=axes[1, 1]).set_title("Control: equal wells")
figure.savefig("langevin-wells.png", dpi=80)
