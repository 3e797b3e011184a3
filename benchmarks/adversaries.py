"""GAN ensembles and the regime map beside diffrax, and branching beside NumPy.

Prints millions of particle-steps a second, the speed-up with its range, the seconds of the first
call, and what each method found. Arguments choose parts:
`python benchmarks/adversaries.py gan regimes branching`.
"""

import sys

import diffrax
import jax
import jax.numpy as jnp
import jax.random as jr
import lineax
import numpy as np
from _race import race

import overparam_physics as op

KEY, TEMPERATURE, WIDTH, CELLS = jr.key(0), 0.2, 0.25, 64
RNG = np.random.default_rng(0)
DATA = np.concatenate([RNG.normal(-2, 0.05, 30), RNG.normal(2, 0.7, 40)]).astype(np.float32)
HEIGHT = 1 / (WIDTH * (2 * np.pi) ** 0.5)


def wrap(z):
    return z - 8 * (z / 8).round()


VALUE = op.dynamics.GANValue.by_quadrature(
    lambda z, x: 0.02 + 0.88 * jnp.exp(-(wrap(z - x) ** 2) / (2 * WIDTH**2)),
    lambda z, y: np.log(HEIGHT) - wrap(z - y) ** 2 / (2 * WIDTH**2),
    DATA,
    bounds=(-4, 4),
    cells=CELLS,
)


def gan_ensemble(title, value, paths, steps, dt=0.02):
    """Both sides take the same Heun steps."""

    def by_diffrax(key):
        noise = lineax.DiagonalLinearOperator(jnp.full(2, (2 * TEMPERATURE) ** 0.5))
        terms = diffrax.MultiTerm(
            diffrax.ODETerm(lambda t, z, _: jax.grad(lambda z: value(*z))(z) * jnp.array([1, -1])),
            diffrax.ControlTerm(lambda *_: noise, diffrax.UnsafeBrownianPath((2,), key)),
        )
        options = {"adjoint": diffrax.ForwardMode(), "max_steps": None}
        return diffrax.diffeqsolve(
            terms, diffrax.Heun(), 0, dt * steps, dt, jnp.ones(2), **options
        ).ys

    peer = jax.jit(lambda key: jax.vmap(by_diffrax)(jr.split(key, paths)))
    settings = {"temperature": TEMPERATURE, "dt": dt, "steps": steps, "n_paths": paths, "key": KEY}
    finals = race(
        f"{title}, {paths} paths",
        paths * steps,
        {"diffrax": lambda: peer(KEY)},
        {"ours": lambda: op.dynamics.gan(value, 1, 1, **settings).final},
    )
    print("mean square:", {name: f"{np.mean(np.square(z)):.3g}" for name, z in finals.items()})


def gan():
    gan_ensemble("example 1", jnp.multiply, 100, 50_000)
    gan_ensemble("example 1", jnp.multiply, 10_000, 1000)
    gan_ensemble("equation 8", VALUE, 1000, 1000)


def regime_map(size, steps=4000, dt=0.1):
    wells, prey, predator = op.landscapes.chase_wells(), [0.5, 0], [0, 2]
    grid = {"screening": np.geomspace(1, 100, size), "speed": np.linspace(0.05, 0.3, size)}

    def by_diffrax(solver, jitter=0, **options):
        def regime(screening, speed):
            force = op.optimizers.PredatorForce.paper(screening=screening)

            def field(t, state, _):
                distance = jnp.linalg.norm(state[0] - state[1])
                away = (state[0] - state[1]) / distance
                return force(distance) * away - jax.grad(wells)(state[0]), speed * away

            start = jnp.array(prey, float), jnp.array(predator, float)
            terms = diffrax.ODETerm(field)
            if jitter:  # one Brownian path serves every cell, as it does in ours
                noise = lineax.DiagonalLinearOperator((jnp.zeros(2), jnp.full(2, jitter)))
                path = diffrax.UnsafeBrownianPath(jax.eval_shape(lambda: start), KEY)
                terms = diffrax.MultiTerm(terms, diffrax.ControlTerm(lambda *_: noise, path))
            late = diffrax.SaveAt(ts=np.linspace(0.75, 1, 9) * dt * steps)
            track = diffrax.diffeqsolve(
                terms, solver, 0, dt * steps, dt, start,
                saveat=late, max_steps=10**5, throw=False, adjoint=diffrax.ForwardMode(), **options,
            ).ys[0]  # fmt: skip
            inside = jnp.linalg.norm(track[:, None] - wells.centers, axis=-1) < 3 * wells.widths
            return jnp.select(inside.all(axis=0), jnp.arange(2), 2)

        whole = jax.jit(jax.vmap(jax.vmap(regime, (None, 0)), (0, None)))
        return lambda: whole(*grid.values())

    def ours(dt=dt, steps=steps):
        settings = {"force": op.optimizers.PredatorForce.paper(), "speed": 1, "progress": False}
        result = op.sweeps.regime_map(wells, prey, predator, grid, dt=dt, steps=steps, **settings)
        return result["regime"].values

    adaptive = diffrax.PIDController(rtol=1e-3, atol=1e-3)
    peers = {
        "diffrax Euler with jitter": by_diffrax(diffrax.Euler(), jitter=3e-5),
        "diffrax Bosh3": by_diffrax(diffrax.Bosh3(), stepsize_controller=adaptive),
    }
    maps = race(
        f"{size} × {size} regimes",
        size**2 * steps,
        peers,
        {"ours": ours, "diffrax Euler without": by_diffrax(diffrax.Euler())},
    )
    fine = ours(dt / 10, steps * 10)
    shares = {name: f"{np.mean(found == fine):.1%}" for name, found in maps.items()}
    print("agrees with a tenth of the step:", shares)


def regimes():
    regime_map(16)
    regime_map(64)


def by_numpy(xs, ys, steps, dt):
    """The same factorised sums in float32, with gradients by hand and no empty slots."""
    rng, nodes, coupling = np.random.default_rng(0), np.asarray(VALUE.nodes), 1 / len(xs)
    points = np.concatenate([DATA, nodes])
    for _ in range(steps):
        apart = wrap(points - xs[:, None])
        bump = 0.88 * np.exp(apart * apart * (-0.5 / WIDTH**2))
        slope = bump * apart
        real, fake = 0.02 + bump[:, : len(DATA)], 0.98 - bump[:, len(DATA) :]
        rejection = np.log(fake)
        offsets = wrap(nodes - ys[:, None])
        masses = np.exp(offsets * offsets * (-0.5 / WIDTH**2))
        scale = coupling * HEIGHT * 8 / CELLS
        mass, rejected = scale * masses.sum(0), scale * rejection.sum(0)
        up = (slope[:, : len(DATA)] / real).mean(1) - (slope[:, len(DATA) :] / fake) @ mass
        moved = []
        for z, drift, birth, death in (
            (xs, up, 5 * np.exp(np.log(real).mean(1)), -rejection @ mass),
            (ys, -(masses * offsets) @ rejected, -masses @ rejected, 0.25),
        ):
            noise = (2 * TEMPERATURE * dt) ** 0.5 * rng.standard_normal(len(z), np.float32)
            chance = rng.random(len(z), np.float32)
            numbers = 1 + (chance < birth * dt) - (chance > 1 - death * dt)
            moved.append(np.repeat(z + dt / WIDTH**2 * drift + noise, numbers))
        xs, ys = moved
    return len(xs), len(ys)


def population(size, steps, dt=0.01):
    start = RNG.uniform(-4, 4, (2, size)).astype(np.float32)

    def ours():
        result = op.dynamics.branching(
            VALUE, *start, rates=op.dynamics.Rates(5, 1, 1, 0.25), capacity=3 * size,
            temperature=TEMPERATURE, dt=dt, steps=steps, key=KEY, scheme="euler",
        )  # fmt: skip
        assert result.status == op.dynamics.Status.OK, result
        return result.counts[0, -1].tolist()

    peers = {"NumPy": lambda: by_numpy(*start, steps, dt)}
    print("final counts:", race(f"{size} of each kind", 2 * size * steps, peers, {"ours": ours}))


def branching():
    population(100, 5000)
    population(2000, 1000)


PARTS = {"gan": gan, "regimes": regimes, "branching": branching}


def main(*names):
    if unknown := set(names) - PARTS.keys():
        raise SystemExit(f"the parts are {list(PARTS)}, got {sorted(unknown)}")
    for name in names or PARTS:
        PARTS[name]()


if __name__ == "__main__":
    main(*sys.argv[1:])
