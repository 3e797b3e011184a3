"""Every measure of flatness, on a DeepONet that has fitted noisy pendulum labels.

python examples/shape_of_a_minimum.py [figure.png]
"""

import sys

import jax.random as jr
import matplotlib.pyplot as plt

import overparam_physics as op
from overparam_physics import flatness

key = jr.key(0)
data = op.data.pendulum(1000, key=jr.key(1)).with_label_noise(0.1, key=jr.key(2))
adam, start = op.optimizers.adam(1e-4), op.models.DeepONet(width=21, key=jr.key(3))
# The same start and data, but two orders of the batches.
model, twin = (
    op.train(start, adam, data, steps=50_000, batch_size=32, key=jr.key(seed)).model
    for seed in (4, 5)
)
loss = flatness.training_loss(data)

top = flatness.hessian_eigenvalues(loss, model, 5, key=key)
print(top)
print("Trace", flatness.hessian_trace(loss, model, key=key))
print("Sharpness", flatness.sharpness(loss, model, key=key))
print(
    flatness.effective_temperature(
        loss, model, learning_rate=1e-4, batch_size=32, optimizer="adam", key=key
    )
)
bath = {"temperature": 1e-6, "confinement": 1.0, "key": key}
print(flatness.harmonic_free_energy(loss, model, **bath))
print(flatness.learning_coefficient(loss, model, **bath, dt=1 / top.values[0], steps=2000))

figure, axes = plt.subplots(2, 2, figsize=(9, 7), layout="constrained")
op.plot.spectral_density(flatness.spectral_density(loss, model, key=key), ax=axes[0, 0])
for name, at in {"initial": start, "trained": model}.items():
    line = flatness.loss_line(loss, at, key=key, radius=0.2)
    op.plot.loss_line(line, label=name, ax=axes[0, 1])
op.plot.loss_plane(flatness.loss_plane(loss, model, key=key, radius=0.2), ax=axes[1, 0])
op.plot.barrier(flatness.barrier(loss, model, twin), ax=axes[1, 1])
figure.savefig(sys.argv[1] if sys.argv[1:] else "shape_of_a_minimum.png", dpi=80)
