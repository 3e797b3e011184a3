"""Paper 2's figures 1–3, and controls that ask why the wide well gains with temperature.

Writes paper2_figure1.png, paper2_figure2.png and paper2_figure3.png to the current folder.
"""

import matplotlib.pyplot as plt
import numpy as np

import overparam_physics as op

WIDE, NARROW, ORIGIN = 0, 1, [0, 0]
wells = op.landscapes.annealing_wells()
equal = op.landscapes.GaussianWells(wells.centers, wells.widths[NARROW], wells.depths[NARROW])


def anneal(potential, start, temperatures, dt=1.0):
    return op.sweeps.temperature_sweep(
        potential,
        start,
        temperatures=temperatures,
        schedule=op.dynamics.annealing,
        dt=dt,
        steps=2000,
        n_paths=4000,
        progress=False,
    )


def row(title, result, name, temperatures):
    picked = result.sel(temperature=temperatures)
    parts = (picked[name + end].values for end in ("", "_low", "_high"))
    cells = [f"{v:.3f} [{low:.3f}, {high:.3f}]" for v, low, high in zip(*parts, strict=True)]
    print(f"| {title} | {' | '.join(cells)} |")


# Figure 1: the landscape, and its gradient field with the start.
figure, axes = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
view = [(-14, 9)] * 2
op.plot.landscape(wells, view, arrows=False, ax=axes[0]).set_title("$f = -L$")
op.plot.landscape(wells, view, ax=axes[1]).set_title(r"direction of $\nabla L$, and the start")
axes[1].plot(*ORIGIN, "ro")
figure.savefig("paper2_figure1.png", dpi=80)

# Figure 2: which well captures the paths.
temperatures = np.linspace(0, 0.8, 15)
paper, control = anneal(wells, ORIGIN, temperatures), anneal(equal, ORIGIN, temperatures)
figure, axes = plt.subplots(1, 2, figsize=(11, 4), layout="constrained", sharey=True)
op.plot.capture(paper, of_captured=True, ax=axes[0]).set_title("the paper's wells")
op.plot.capture(control, of_captured=True, ax=axes[1]).set_title("control: equal wells")
figure.savefig("paper2_figure2.png", dpi=80)

shown = temperatures[[0, 1, 7, 14]]
print("| T |", " | ".join(f"{t:.3g}" for t in shown), "|")
for title, result in {
    "Captured paths in the wide well": paper,
    "The same, with a step of 0.1": anneal(wells, ORIGIN, shown, dt=0.1),
    "The same, with that well made equal to the narrow one": control,
}.items():
    row(title, result.sel(well=WIDE), "share_of_captured", shown)
escape = anneal(wells, wells.centers[NARROW], shown).sel(well=WIDE, step=2000)
row("Started in the narrow well, ended in the wide", escape, "inside", shown)
row("Never captured", paper, "uncaptured", shown)

# Figure 3: how many paths are inside a well.
temperatures = np.linspace(0, 3, 5)
hot = anneal(wells, ORIGIN, temperatures)
op.plot.occupancy(hot).figure.savefig("paper2_figure3.png", dpi=80)
inside = hot["inside"].sel(step=2000).sum("well").values
margins = 1.96 * np.sqrt(inside * (1 - inside) / hot.attrs["n_paths"])
print("| T |", " | ".join(f"{t:g}" for t in temperatures), "|")
cells = [f"{share:.3f} ± {margin:.3f}" for share, margin in zip(inside, margins, strict=True)]
print("| Inside a well at step 2,000 |", " | ".join(cells), "|")
