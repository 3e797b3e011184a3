"""Section 2 of paper 2: the Gibbs measure, and the time to leave a well, measured three ways.

Writes arrhenius.png to the current folder. Each ± is the half-width of a 95% interval.
"""

import jax.random as jr
import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import overparam_physics as op
from overparam_physics import kinetics, landscapes

LINE = -np.inf, np.inf
tilted, unequal = landscapes.DoubleWell(tilt=0.25), landscapes.DoubleWell(width_ratio=2)


def escape(title, potential, start, temperatures, ax):
    """From the minimum near `start` to the one opposite."""
    here, there = (landscapes.find_minimum(potential, sign * np.array(start)) for sign in (1, -1))
    saddle = landscapes.find_saddle(potential, here, there)
    top, others = float(saddle.position[0]), [LINE] * (len(start) - 1)
    result = op.sweeps.escape_sweep(
        potential,
        here,
        saddle,
        lambda x: start[0] * (there.position[0] - x[0]),
        temperatures=temperatures,
        bounds=[LINE, *others],
        dt=0.01,
        max_time=1000,
        n_paths=10_000,
        progress=False,
    )
    for temperature in temperatures:
        at = {name: float(v) for name, v in result.sel(temperature=temperature).items()}
        well, surface = (
            kinetics.gibbs(potential, [side, *others], temperature=temperature)
            for side in (sorted([top, start[0] * np.inf]), (top, top))
        )
        factor = kinetics.eyring_factor(well, surface, temperature=temperature)
        time, margin = at["simulation"], 1.96 * at["simulation_error"]
        ratio = 1 / (time * factor)
        print(
            f"| {title} | {temperature} | {(saddle.value - here.value) / temperature:.1f} "
            f"| {at['eyring_kramers']:.4g} | {at['fokker_planck']:.4g} | {time:.4g} ± {margin:.3g} "
            f"| {at['censored']:.0%} | {ratio:.3f} ± {ratio * margin / time:.3f} |"
        )
    op.plot.arrhenius(result, ax=ax).set_title(title)


def settle(title, potential, start, temperature=0.5):
    """The share of time at x < 0, beside the Gibbs measure's."""
    left, both = (
        kinetics.gibbs(potential, [side] + [LINE] * (len(start) - 1), temperature=temperature)
        for side in ((-np.inf, 0), LINE)
    )
    shares = op.dynamics.langevin(
        potential,
        start,
        temperature=temperature,
        dt=0.01,
        steps=50_000,
        n_paths=1000,
        key=jr.key(0),
        scheme="heun",
        observe=lambda x: x[0] < 0,
        burn_in=5000,
    ).average
    exact = np.exp((both.free_energy - left.free_energy) / temperature)
    print(f"| {title} | {exact:.4f} | {shares.mean():.4f} ± {1.96 * stats.sem(shares):.4f} |")


print("| Well | Gibbs weight of the left side | Share of time there |")
settle("tilted", tilted, [1])
settle("unequal widths", unequal, [1, 0])

print(
    "| From | θ | Barrier over θ | Eyring–Kramers | Fokker–Planck | Simulation | Censored "
    "| Rate over equation 6 |"
)
figure, axes = plt.subplots(1, 3, figsize=(13, 3.6), layout="constrained", sharey=True)
escape("the shallow well", tilted, [1], [0.5, 0.2, 0.1], axes[0])
escape("the wide well", unequal, [-1, 0], [0.5, 0.2], axes[1])
escape("the narrow well", unequal, [1, 0], [0.5, 0.2], axes[2])
figure.savefig("arrhenius.png", dpi=75)
