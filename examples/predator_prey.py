"""Paper 2's figures 4–6 and its video, and the limiting orbit beside a simulated one.

Writes paper2_figure4.png, paper2_figure5.png, paper2_figure6.png and chase.gif to the current
folder.
"""

import jax
import matplotlib.pyplot as plt
import numpy as np

import overparam_physics as op

wells, force = op.landscapes.chase_wells(), op.optimizers.PredatorForce.paper()
prey, predator, wide = [0.5, 0], [0, 2], wells.centers[1]
model = {"force": force, "speed": 0.15}
print(op.dynamics.check_constants(wells, **model, dt=0.1))

# Figure 4: the force.
op.plot.force(**model).figure.savefig("paper2_figure4.png", dpi=75)

# Figure 5: the limiting orbit.
orbit = op.dynamics.limiting_orbit(wells, wide, **model)
op.plot.orbit(orbit).figure.savefig("paper2_figure5.png", dpi=75)

# Figure 6: the chase, with both wells enlarged.
paths = op.dynamics.chase(wells, prey, predator, **model, dt=0.1, steps=1500, every=2)
late = op.dynamics.chase(wells, prey, predator, **model, dt=0.1, steps=10_000).final
late = op.dynamics.chase(wells, *late, **model, dt=0.1, steps=60, every=1, per_path=True)
whole = [(-9.5, 2.5)] * 2
figure, axes = plt.subplots(1, 3, figsize=(14, 3.8), layout="constrained")
op.plot.chase(paths, wells, whole, ax=axes[0]).set_title("up to time 150")
op.plot.chase(paths, wells, [(-1.5, 1.5)] * 2, ax=axes[1]).set_title("out of the narrow well")
op.plot.chase(late, wells, [(-8, -6)] * 2, ax=axes[2]).set_title("in the wide well, at time 1,000")
figure.savefig("paper2_figure6.png", dpi=80)
op.plot.animate_chase(paths, wells, whole, frames=50).save("chase.gif", dpi=60)

# The paper's relations have |∇L| = V on the orbit; force balance has |∇L| = V cos φ.
print("| | Prey's radius | Predator's radius | Distance | Slope over force |")
balance = orbit.prey_radius, orbit.predator_radius, orbit.distance, np.cos(orbit.angle)
print("| Force balance |", " | ".join(f"{v:.4f}" for v in balance), "|")
for dt in (0.1, 0.01):
    paths = op.dynamics.chase(
        wells, prey, predator, **model, dt=dt, steps=round(1000 / dt), every=round(1 / dt)
    )
    x, y = (track[0, -200:] for track in paths.trajectory)
    sizes = np.linalg.norm([x - wide, y - wide, x - y, jax.vmap(jax.grad(wells))(x)], axis=-1)
    sizes[3] /= force(sizes[2])
    cells = [f"{size.mean():.4f} ± {np.ptp(size) / 2:.4f}" for size in sizes]
    print(f"| Simulated, step {dt} |", " | ".join(cells), "|")
