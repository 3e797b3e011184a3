"""A small neural GAN on a ring of Gaussians, trained by integrating equations 9–10.

Writes neural-gan.png to the current folder.
"""

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import matplotlib.pyplot as plt
import numpy as np

import overparam_physics as op

MODES, SPREAD, BATCH, RUNS = 8, 0.1, 128, 4
ANGLES = 2 * np.pi * np.arange(MODES) / MODES
CENTERS = 2 * np.stack([np.cos(ANGLES), np.sin(ANGLES)], axis=1)


def apply(sample, network):
    return network(sample)


def value(discriminator, generator, key):
    """Equation 8 on a fresh batch of data and of latents."""
    noise, latents = jr.normal(key, (2, BATCH, 2))
    data = np.tile(CENTERS, (BATCH // MODES, 1)) + SPREAD * noise
    batch = op.dynamics.GANValue.by_sampling(apply, apply, data, latents=latents, logits=True)
    return batch(discriminator, generator)


def networks(key):
    first, second = jr.split(key)
    return eqx.nn.MLP(2, "scalar", 32, 3, key=first), eqx.nn.MLP(2, 2, 32, 3, key=second)


starts = eqx.filter_vmap(networks)(jr.split(jr.key(0), RUNS))
latents = jr.normal(jr.key(1), (4000, 2))
temperatures = 0.0, 1e-6, 1e-4
figure, axes = plt.subplots(
    1, len(temperatures), figsize=(10, 3.5), layout="constrained", sharex=True, sharey=True
)
print("| Temperature | Modes covered, in each run | Samples within 3σ of a mode |")
for temperature, ax in zip(temperatures, axes, strict=True):
    paths = op.dynamics.gan(
        value,
        *starts,
        temperature=temperature,
        time_scale=(1, 4),  # a slower generator faces a discriminator that has caught up
        dt=0.1,
        steps=20_000,
        n_paths=RUNS,
        key=jr.key(2),
        stochastic=True,
        per_path=True,
    )
    samples = eqx.filter_vmap(lambda generator: jax.vmap(generator)(latents))(paths.final[1])
    near = jnp.linalg.norm(samples[:, :, None] - CENTERS, axis=-1) < 3 * SPREAD
    covered = (near.mean(axis=1) > 0.2 / MODES).sum(axis=1)  # a fifth of a mode's fair share
    quality = ", ".join(f"{share:.0%}" for share in near.any(axis=2).mean(axis=1))
    print(f"| {temperature:g} | {', '.join(map(str, covered))} | {quality} |", flush=True)
    ax.plot(*samples[0].T, ".", markersize=1)
    ax.plot(*CENTERS.T, "k+")
    ax.set(title=f"temperature {temperature:g}", xlabel="$z_1$", ylabel="$z_2$", aspect="equal")
figure.savefig("neural-gan.png", dpi=75)
