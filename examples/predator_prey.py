"""Paper 2's figures 4–6, the regimes of the chase, and a search for its critical angle.

Writes predator-prey.png, regimes.png and chase.gif to the current folder.
"""

import jax
import matplotlib.pyplot as plt
import numpy as np

import overparam_physics as op

wells, force = op.landscapes.chase_wells(), op.optimizers.PredatorForce.paper()
prey, predator, wide = [0.5, 0], [0, 2], wells.centers[1]
model = {"force": force, "speed": 0.15}

print(op.dynamics.check_constants(wells, **model, dt=0.1))
orbit = op.dynamics.limiting_orbit(wells, wide, **model)
paths = op.dynamics.chase(wells, prey, predator, **model, dt=0.1, steps=1500, every=2)
print(orbit)

view = (-9.5, 2.5), (-9.5, 2.5)
figure, axes = plt.subplots(1, 3, figsize=(13, 4), layout="constrained", width_ratios=[1, 1, 1.2])
op.plot.force(**model, ax=axes[0])
op.plot.orbit(orbit, ax=axes[1])
op.plot.chase(paths, wells, view, ax=axes[2])
figure.savefig("predator-prey.png", dpi=75)
op.plot.animate_chase(paths, wells, view, frames=50).save("chase.gif", dpi=60)


def regimes(grid, steps, dt=0.1, **changes):
    settings = model | changes | {"dt": dt, "steps": steps, "progress": False}
    return op.sweeps.regime_map(wells, prey, predator, grid, **settings)


figure, axes = plt.subplots(1, 2, figsize=(10, 4.4), layout="constrained")
constants = {"screening": np.geomspace(1, 100, 48), "speed": np.geomspace(0.01, 0.5, 48)}
op.plot.regimes(regimes(constants, 30_000), ax=axes[0])
starts = {"predator_x": np.linspace(-3, 3, 48), "predator_y": np.linspace(-3, 3, 48)}
op.plot.regimes(regimes(starts, 4000), ax=axes[1])
figure.savefig("regimes.png", dpi=75)
angles = regimes({"predator_angle": np.arange(360)}, 4000)["regime"]
print(f"{int((angles == 1).sum())} of 360 start angles end in the wide well")

# The orbit's angle shrinks with the predator's speed, so a critical angle is a critical speed.
speeds = np.geomspace(0.002, 0.25, 48)
print("| Step | Angles tried | Linearly stable | Chase stays in the wide well |")
for dt in (0.1, 0.15, 0.2, 0.3):
    orbits = jax.vmap(
        lambda speed, dt=dt: op.dynamics.limiting_orbit(
            wells, wide, force=force, speed=speed, dt=dt
        )
    )(speeds)
    reached = regimes({"speed": speeds}, round(20_000 / dt), dt)["regime"].values == 1
    degrees = np.degrees(orbits.angle)
    spans = [
        f"{degrees[ok].min():.1f}°–{degrees[ok].max():.1f}° ({ok.sum()})" if ok.any() else "none"
        for ok in (np.asarray(orbits.exists), np.asarray(orbits.stable), reached)
    ]
    print(f"| {dt} | {' | '.join(spans)} |")
