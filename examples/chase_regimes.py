"""What decides the chase of paper 2's section 5.3: its constants, start, step and wells.

Writes regimes.png and held.png to the current folder.
"""

import itertools

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np

import overparam_physics as op

wells, paper = op.landscapes.chase_wells(), op.optimizers.PredatorForce.paper
prey, predator, wide, SPEED = [0.5, 0], [0, 2], wells.centers[1], 0.15
ORBITING = 1


def regimes(grid, steps, dt=0.1, potential=wells):
    settings = {"force": paper(), "speed": SPEED, "dt": dt, "steps": steps, "progress": False}
    return op.sweeps.regime_map(potential, prey, predator, grid, **settings)


def names(result):
    return np.array(result["regime"].attrs["flag_meanings"].split())[result["regime"].values]


figure, axes = plt.subplots(1, 2, figsize=(10, 4.4), layout="constrained")
constants = {"screening": np.geomspace(1, 100, 48), "speed": np.geomspace(0.01, 0.5, 48)}
op.plot.regimes(regimes(constants, 30_000), ax=axes[0])
starts = {"predator_x": np.linspace(-3, 3, 48), "predator_y": np.linspace(-3, 3, 48)}
op.plot.regimes(regimes(starts, 4000), ax=axes[1])
figure.savefig("regimes.png", dpi=75)

print("| Depths, narrow and wide | Of 360 start angles |")
for depths in ([0.25, 8], [8, 8], [1, 1], [0.25, 0.25]):
    potential = op.landscapes.GaussianWells(wells.centers, wells.widths, depths)
    ends = names(regimes({"predator_angle": np.arange(360)}, 60_000, 0.01, potential))
    counts = zip(*np.unique(ends, return_counts=True), strict=True)
    print(f"| {depths} | {', '.join(f'{count} {name}' for name, count in counts)} |")

print("| Constant | Regime, with the others as in the paper |")
for name, low, high in [
    ("plateau", 0.01, 10),
    ("reach", 0.01, 100),
    ("steepness", 0.1, 1e4),
    ("strength", 0.01, 100),
    ("screening", 0.3, 300),
]:
    values = np.geomspace(low, high, 61)
    ends, spans = names(regimes({name: values}, 30_000)), []
    for regime, group in itertools.groupby(range(len(values)), ends.__getitem__):
        span = values[list(group)]
        spans.append(f"{regime} {span[0]:.3g}–{span[-1]:.3g}")
    print(f"| {name} | {'; '.join(spans)} |")
print("Reach 0.01:", op.dynamics.limiting_orbit(wells, wide, force=paper(reach=0.01), speed=SPEED))


@jax.jit
@jnp.vectorize
def is_held(screening, depth, width, angle):
    """Whether the prey is still within three widths of a lone well at time 600."""
    paths = op.dynamics.chase(
        op.landscapes.GaussianWells([[0, 0]], width, depth),
        jnp.array([width, 0]),
        2 * jnp.array([jnp.cos(angle), jnp.sin(angle)]),
        force=paper(screening=screening),
        speed=SPEED,
        dt=0.003,  # stable even at the bottom of the narrowest and deepest well
        steps=200_000,
    )
    return jnp.linalg.norm(paths.final[0]) < 3 * width


screenings, depths, widths = [5.0, 10, 20], np.geomspace(1 / 8, 8, 13), np.geomspace(1 / 8, 4, 21)
cells = np.meshgrid(screenings, depths, widths, np.radians(np.arange(15, 180, 30)), indexing="ij")
held = np.asarray(is_held(*map(np.ravel, cells))).reshape(cells[0].shape).mean(-1)
figure, axes = plt.subplots(1, 3, figsize=(12, 3.6), layout="constrained", sharey=True)
print("| Screening | Narrowest well that holds most starts, at depth 0.25 | 1 | 2 | 8 |")
for screening, shares, ax in zip(screenings, held, axes, strict=True):
    mesh = ax.contourf(widths, depths, shares, np.linspace(0, 1, 7), cmap="Blues")
    ax.plot(wells.widths, wells.depths, "o", color="C1", clip_on=False, label="the paper's wells")
    ax.loglog(base=2)
    ax.set(xlabel="width", title=f"screening {screening:g}")
    holding = [widths[row > 0.5] for row in shares[[2, 6, 8, 12]]]
    print(
        f"| {screening:g} |", " | ".join(f"{w[0]:.2g}" if len(w) else "none" for w in holding), "|"
    )
axes[0].set_ylabel("depth")
axes[0].legend(loc="lower left")
figure.colorbar(mesh, label="share of starts held", format="%.2f")
figure.savefig("held.png", dpi=75)

# The orbit's angle shrinks with the predator's speed, so a critical angle is a critical speed.
speeds = np.geomspace(0.002, 0.25, 48)
print("| Step | Angles tried | Linearly stable | Chase stays in the wide well |")
for dt in (0.1, 0.15, 0.2, 0.3):
    orbits = jax.vmap(
        lambda speed, dt=dt: op.dynamics.limiting_orbit(
            wells, wide, force=paper(), speed=speed, dt=dt
        )
    )(speeds)
    reached = regimes({"speed": speeds}, round(20_000 / dt), dt)["regime"].values == ORBITING
    degrees = np.degrees(orbits.angle)
    spans = [
        f"{degrees[ok].min():.1f}°–{degrees[ok].max():.1f}° ({ok.sum()})" if ok.any() else "none"
        for ok in (np.asarray(orbits.exists), np.asarray(orbits.stable), reached)
    ]
    print(f"| {dt} | {' | '.join(spans)} |")
