"""Does an adversary select the wide optimum? Sections 3 and 4 of paper 2, measured.

On a circle, the data are a tight cluster at −2 and a broad one at +2, so the discriminator's
likelihood has a narrow peak and a wide one. Writes populations.png to the current folder.
Each ± is the half-width of a 95% interval.
"""

import jax.numpy as jnp
import jax.random as jr
import numpy as np
from scipy import optimize, stats

import overparam_physics as op
from overparam_physics import dynamics, kinetics

TEMPERATURE, WIDTH, CIRCLE = 0.2, 0.25, (-4, 4)
PAIRS, RUNS, POPULATION = 512, 8, 200


def wrap(z):
    return z - 8 * jnp.round(z / 8)


def log_density(z, y):
    return -(wrap(z - y) ** 2) / (2 * WIDTH**2) - np.log(WIDTH * np.sqrt(2 * np.pi))


def discriminator(z, x):
    return 0.02 + 0.88 * jnp.exp(-(wrap(z - x) ** 2) / (2 * WIDTH**2))


def is_wide(x):
    return wrap(x) > 0


def quantiles(count, mean, deviation):
    return stats.norm.ppf((np.arange(count) + 0.5) / count, mean, deviation)


def estimate(samples):
    return float(np.mean(samples)), float(stats.t.ppf(0.975, len(samples) - 1) * stats.sem(samples))


def example_1(temperature):
    """V = xy from (0, 1), which without noise is x = sin t, y = cos t."""
    settings = {"dt": 0.01, "steps": 5000, "n_paths": 4000, "key": jr.key(0)}
    x, y = dynamics.gan(jnp.multiply, 0, 1, temperature=temperature, **settings).final
    error = np.hypot(x.mean() - np.sin(50), y.mean() - np.cos(50))
    square, margin = estimate(x**2 + y**2)
    print(
        f"θ = {temperature}, t = 50: x² + y² = {square:.4f} ± {margin:.4f}; mean off by {error:.2g}"
    )


def value_function(tight):
    data = np.concatenate([quantiles(tight, -2, 0.05), quantiles(40, 2, 0.7)])
    return dynamics.GANValue.by_quadrature(
        discriminator, log_density, data, bounds=CIRCLE, cells=64
    )


def langevin(value, temperature):
    """The share on the wide side, and the mean likelihood: exact, from the Gibbs measure."""
    wide, both = (
        kinetics.gibbs(lambda x: -value.likelihood(x[0]), bounds, temperature=temperature)
        for bounds in ((0, 4), CIRCLE)
    )
    return float(np.exp((both.free_energy - wide.free_energy) / temperature)), -float(both.energy)


def heated(value, likelihood):
    """Langevin dynamics made hot enough to fit the data only as well as `likelihood`."""
    temperature = optimize.brentq(lambda t: langevin(value, t)[1] - likelihood, 0.1, 2, xtol=1e-4)
    return langevin(value, temperature)[0], temperature


def gan(value, key):
    """One pair mixes slowly, so average over times 300 to 1000."""

    def observe(state):
        wide, kl = is_wide(state[0]), value.kl(*state)
        return wide, value.likelihood(state[0]), kl * wide, kl * ~wide

    start_key, key = jr.split(key)
    paths = dynamics.gan(
        value,
        *jr.uniform(start_key, (2, PAIRS), minval=-4, maxval=4),
        temperature=TEMPERATURE,
        dt=0.02,
        steps=50_000,
        n_paths=PAIRS,
        key=key,
        per_path=True,
        observe=observe,
        burn_in=15_000,
    )
    wide, likelihood, *divergences = paths.average
    for side, kl, time in zip(("wide", "narrow"), divergences, (wide, 1 - wide), strict=True):
        mean = kl.sum() / time.sum()
        print(
            f"KL on the {side} side: {mean:.2f} ± {estimate(kl - mean * time)[1] / time.mean():.2f}"
        )
    return estimate(wide), estimate(likelihood)


def population(value, rates, capacity, key):
    """Runs from their own uniform starts, averaged over times 50 to 200."""
    runs = [
        dynamics.branching(
            value,
            *jr.uniform(start_key, (2, POPULATION), minval=-4, maxval=4),
            rates=rates,
            capacity=capacity,
            temperature=TEMPERATURE,
            dt=0.02,
            steps=10_000,
            key=run_key,
            observe=is_wide,
            every=25,
        )
        for start_key, run_key in jr.split(key, (RUNS, 2))
    ]
    assert all(run.status == dynamics.Status.OK for run in runs), runs
    return estimate([run.observed[0][0, run.times >= 50].mean() for run in runs]), runs[0]


example_1(0)
example_1(0.1)

value = value_function(30)
print("| Distance | KL | V₂ |")
for distance in (0.0, 0.25, 0.5, 1.0, 2.0):
    print(
        f"| {distance} | {value.kl(0.0, distance):.1f} | {value.interaction(0.0, distance):.3f} |"
    )

print("| Tight cluster | Langevin | Heated Langevin | GAN | Population | With branching |")
for tight in (30, 20):
    value, keys = value_function(tight), jr.split(jr.key(tight), 3)
    pair, (likelihood, error) = gan(value, keys[0])
    hot, temperature = heated(value, likelihood)
    fixed, _ = population(value, dynamics.Rates(0, 0, 0, 0), POPULATION, keys[1])
    branched, run = population(value, dynamics.Rates(5, 1, 1, 0.25), 640, keys[2])
    cells = [(hot, abs(heated(value, likelihood + error)[0] - hot)), pair, fixed, branched]
    cells = " | ".join(f"{mean:.3f} ± {error:.3f}" for mean, error in cells)
    print(f"| {tight} points | {langevin(value, TEMPERATURE)[0]:.4f} | {cells} |")
    print(
        f"heated to {temperature:.3f}; counts settle at {run.counts[0, 100:].mean(0)}", flush=True
    )
    if tight == 30:
        op.plot.populations(run).figure.savefig("populations.png", dpi=80)
