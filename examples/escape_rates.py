"""The mean time to leave a well, by Eyring–Kramers, by Fokker–Planck and by simulation.

Writes arrhenius.png to the current folder.
"""

import matplotlib.pyplot as plt
import numpy as np

import overparam_physics as op
from overparam_physics import kinetics, landscapes


def study(title, potential, start, goal, temperatures, ax):
    here, there = (landscapes.find_minimum(potential, point) for point in (start, goal))
    saddle = landscapes.find_saddle(potential, here, there)
    target, direction = there.position[0], np.sign(goal[0] - start[0])
    space = [(-np.inf, np.inf)] * len(start)
    result = op.sweeps.escape_sweep(
        potential,
        here,
        saddle,
        lambda x: direction * (x[0] - target),
        temperatures=temperatures,
        bounds=space,
        dt=0.01,
        max_time=1000,
        n_paths=10_000,
        progress=False,
    )
    for temperature in temperatures:
        at = {name: float(v) for name, v in result.sel(temperature=temperature).items()}
        gap = kinetics.FokkerPlanck(potential, space, temperature=temperature).spectral_gap()
        left, both = (
            kinetics.gibbs(potential, bounds, temperature=temperature).free_energy
            for bounds in ([(-np.inf, float(saddle.position[0])), *space[1:]], space)
        )
        print(
            f"| {title} | {temperature} | {at['eyring_kramers']:.4g} | {at['fokker_planck']:.6g} "
            f"| {at['simulation']:.4g} ± {at['simulation_error']:.2g} | {at['censored']:.0%} "
            f"| {gap.value:.5g} | {np.exp((both - left) / temperature):.5f} |"
        )
    op.plot.arrhenius(result, ax=ax).set_title(title)


print("| | θ | Eyring–Kramers | Fokker–Planck | Simulation | Censored | Gap | Left well's weight |")
figure, axes = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
study("tilted", landscapes.DoubleWell(tilt=0.25), [1], [-1], [0.5, 0.2, 0.1], axes[0])
study("unequal widths", landscapes.DoubleWell(width_ratio=2), [-1, 0], [1, 0], [0.5, 0.2], axes[1])
figure.savefig("arrhenius.png", dpi=80)
