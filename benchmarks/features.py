"""Every public feature through the call that users make, at one size and at ten times that.

    python benchmarks/features.py [names]

A name selects the rows that start with it. Each row runs in a fresh process: the small size twice,
then the large one twice. Memory is the peak above what the process held before the row's first
call, so it includes the compiler's.
"""

import io
import multiprocessing
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import psutil
from _race import timed

import overparam_physics as op
from overparam_physics import analysis, dynamics, flatness, kinetics, landscapes, plot, sweeps

KEY, RNG, ADAM = jr.key(0), np.random.default_rng(0), op.optimizers.adam(1e-3)
WELLS, CHASED = landscapes.annealing_wells(), landscapes.chase_wells()
WELL, SURFACE = landscapes.DoubleWell(0.25, 2), landscapes.muller_brown
BOX, QUIET = [(-2.3, 2.3), (-2.9, 2.9)], {"progress": False}
HEAT = {"temperature": 0.3, "dt": 0.01, "key": KEY}
CHASE = {"force": op.optimizers.PredatorForce.paper(), "speed": 0.15, "dt": 0.1}
BATH = {"temperature": 1e-5, "confinement": 100.0, "key": KEY}
CHAINS = BATH | {"dt": 1e-3, "steps": 40, "n_paths": 3}
VALUE = dynamics.GANValue.by_quadrature(
    lambda z, x: 1 - 4 * (z - x) ** 2,
    lambda z, y: -2 * (z - y) ** 2 - np.log(np.pi / 2) / 2,
    RNG.normal(0, 0.3, 53),
    bounds=(-6, 6),
    cells=71,
    logits=True,
)


def samples(n, points=None):
    u, t = RNG.normal(size=(n, 100)), RNG.random((points or n, 1))
    return (u, t), np.outer(u[:, 0], t) if points else u[:, 0] * t[:, 0]


def dataset(n=730, points=None):
    return op.data.from_arrays(samples(n, points), samples(190, points))


def network(width=23):
    """With weights from NumPy, so that preparing a row compiles nothing."""

    def weights(leaf):
        return jax.device_put(RNG.normal(0, sum(leaf.shape, 1) ** -0.5, leaf.shape).astype("f"))

    outline = eqx.filter_eval_shape(op.models.DeepONet, width=width, key=KEY)
    return jax.tree.map(lambda leaf: leaf if callable(leaf) else weights(leaf), outline)


def own_model(width, *, key):
    return eqx.nn.MLP(100, "scalar", width, 3, jnp.tanh, key=key)


def train(data, steps, batch_size=32, optimizer=ADAM, model=None):
    model = model or network()
    return partial(
        op.train, model, optimizer, data, steps=steps, batch_size=batch_size, key=KEY, **QUIET
    )


def capacity(data=None, **settings):
    settings = {"widths": 23} | QUIET | settings
    return partial(op.capacity_sweep, data or dataset(), **settings)


def own_sweep(steps):
    (u, _), y = samples(920)
    data = op.data.from_arrays((u, y), 0.2, key=KEY)
    return capacity(data, model=own_model, steps=steps)


def stored(seeds):
    sweep = capacity(widths=9, seeds=seeds, steps=250, store=tempfile.mkdtemp())
    sweep()
    return sweep


def resume(seeds):
    sweep = stored(seeds)
    copy = partial(shutil.copytree, sweep.keywords["store"], dirs_exist_ok=True)
    return lambda: sweep(steps=500, store=copy(tempfile.mkdtemp()))


def noisy_square(key, x):
    return x**2 + jr.normal(key)


def general(n, **settings):
    return partial(op.sweep, noisy_square, {"x": np.arange(n) / n}, **QUIET, **settings)


def past(x):
    return -1 - x[0]


def crowd(n):
    settings = HEAT | {"rates": dynamics.Rates(1, 1, 1, 0.25), "capacity": 5 * n, "steps": 310}
    return partial(dynamics.branching, VALUE, *RNG.normal(size=(2, n)), **settings)


def fokker_planck(method, dim, *arguments, **settings):
    def prepare(cells):
        side = round(cells ** (1 / dim))
        equation = partial(kinetics.FokkerPlanck, WELL, BOX[:dim], temperature=0.3, cells=side)
        return lambda: getattr(equation(), method)(*arguments, **settings)

    return prepare


def minima(dim):
    return [landscapes.find_minimum(WELL, np.eye(dim)[0] * side) for side in (1, -1)]


def eyring(dim):
    ends = minima(dim)
    saddle = landscapes.find_saddle(WELL, *ends, steps=50)
    return partial(kinetics.eyring_kramers, WELL, ends[0], saddle, temperature=0.3)


def starts(n):
    return RNG.uniform((-1.2, 0), (0.8, 1.7), (n, 2))


def capture(n):
    settings = {"temperatures": np.linspace(0, 1, n), "schedule": dynamics.annealing} | QUIET
    return partial(sweeps.temperature_sweep, WELLS, [0, 0], dt=1, steps=730, **settings)


def escape(n):
    right, left = minima(1)
    problem = WELL, right, landscapes.find_saddle(WELL, right, left), past
    settings = {"bounds": BOX[0], "dt": 0.01, "max_time": 37, "n_paths": 530} | QUIET
    return partial(sweeps.escape_sweep, *problem, temperatures=np.linspace(0.4, 1, n), **settings)


def regimes(cells):
    side = round(cells**0.5)
    grid = {"screening": np.geomspace(1, 100, side), "reach": np.linspace(0.5, 2, side)}
    return partial(sweeps.regime_map, CHASED, [0.5, 0], [0, 2], grid, steps=3100, **CHASE, **QUIET)


def chased(steps):
    return dynamics.chase(CHASED, [0.5, 0], [0, 2], **CHASE, steps=steps, every=1)


def shape(function, *arguments, **settings):
    """A measure of flatness, on the DeepONet that has about this many parameters."""

    def prepare(parameters):
        model = network(round(max(np.roots([6, 109, 1 - parameters]))))
        loss = flatness.training_loss(dataset(310))
        return partial(function, loss, model, *arguments, **settings)

    return prepare


def result(widths, **sizes):
    """Random numbers in the layout of a capacity sweep."""
    import xarray as xr

    sizes = {"width": widths, "label_noise": 3, "seed": 7} | sizes
    coords = {name: 1 + np.arange(size) for name, size in sizes.items()}
    coords |= {"split": ["train", "test"], "step": 250 * np.arange(201), "n_train": 730}
    coords["n_parameters"] = "width", 6 * coords["width"] ** 2 + 109 * coords["width"] + 1

    def random(**more):
        return xr.Variable([*sizes, *more], RNG.lognormal(size=(*sizes.values(), *more.values())))

    variables = {name: random(split=2) for name in ("best", "endpoint", "baseline")}
    variables |= {"history": random(step=201, split=2), "sharpness": random()}
    variables |= {"finished": random() > 0, "diverged": random() < 0, "collapsed": random() < 0}
    variables |= {"predictions": random(sample=190), "targets": ("sample", RNG.random(190))}
    return xr.Dataset(variables, coords)


def crossed(widths):
    return result(widths, label_noise=1, seed=1, init_seed=5, data_seed=7, noise_seed=3)


def drawn(figure, *arguments):
    def draw():
        import matplotlib.pyplot as plt

        figure(*arguments)
        plt.savefig(io.BytesIO())
        plt.close()

    return draw


def animation(frames):
    paths = chased(1300)
    path = f"{tempfile.mkdtemp()}/chase.gif"
    return lambda: plot.animate_chase(paths, CHASED, frames=frames).save(path)


# By name: what is scaled, its small size, and a function from a size to the call.
# fmt: off
FEATURES = {
    "data.pendulum": ("samples", 3700, lambda n: partial(op.data.pendulum, n, key=KEY)),
    "data.antiderivative": ("samples", 3700, lambda n: partial(op.data.antiderivative, n, key=KEY)),
    "data.forced_ode": ("points a forcing", 7, lambda n: partial(
        op.data.forced_ode, lambda t, s, u, _: (s[1], u - s[0] ** 3), [0, 0], 730, points=n,
        aligned=True, key=KEY)),
    "data.diffusion_reaction": ("samples", 3700, lambda n: partial(
        op.data.diffusion_reaction, n, 100, key=KEY)),
    "data.gaussian_linear": ("samples", 37_000, lambda n: partial(
        op.data.gaussian_linear, n, key=KEY)),
    "data.from_arrays": ("samples", 37_000, lambda n: partial(
        op.data.from_arrays, samples(n), 0.2, standardize=True, key=KEY)),

    "train, batch 32": ("steps", 2300, lambda n: train(dataset(), n)),
    "train, full batch": ("samples", 730, lambda n: train(dataset(n), 130, None)),
    "train, aligned": ("points", 37, lambda n: train(dataset(points=n), 1300)),
    "train, Langevin": ("steps", 1300, lambda n: train(
        dataset(), n, optimizer=op.optimizers.langevin(1e-3, 1e-6, key=KEY))),
    "train, predator–prey": ("steps", 1300, lambda n: train(
        dataset(), n, optimizer=op.optimizers.predator_prey(
            1e-3, **dynamics.constants_for(width=0.1, depth=0.01)._asdict(),
            predator=partial(jax.tree.map, lambda p: p + 0.01)))),
    "train, least squares": ("features", 130, lambda n: train(
        op.data.gaussian_linear(730, key=KEY), 1, None, op.optimizers.least_squares(),
        op.models.RandomFeatures(100, n, key=KEY))),
    "capacity_sweep, widths": ("widths", 3, lambda n: capacity(
        widths=2 * np.linspace(2, 31, n, dtype=int) + n % 2, steps=1300)),  # none in common
    "capacity_sweep, one seed": ("steps", 2300, lambda n: capacity(
        widths=[9, 23], seeds=1, steps=n)),
    "capacity_sweep, own model": ("steps", 1300, own_sweep),
    "capacity_sweep, aligned": ("points", 37, lambda n: capacity(dataset(points=n), steps=730)),
    "store, resume": ("runs", 13, resume),
    "store, load": ("runs", 13, lambda n: partial(op.load, stored(n).keywords["store"])),
    "sweep": ("runs", 730, general),
    "sweep, traced": ("runs", 730, partial(general, traced="x")),

    "dynamics.langevin": ("paths", 3700, lambda n: partial(
        dynamics.langevin, WELLS, [0, 0], steps=1300, n_paths=n, **HEAT)),
    "dynamics.langevin, dimensions": ("dimensions", 13, lambda n: partial(
        dynamics.langevin, WELL, np.ones(n), steps=1300, n_paths=730, **HEAT)),
    "dynamics.langevin, trajectory": ("steps", 1300, lambda n: partial(
        dynamics.langevin, WELLS, [0, 0], steps=n, n_paths=730, every=1, **HEAT)),
    "dynamics.sde": ("paths", 3700, lambda n: partial(
        dynamics.sde, lambda t, x: -x, lambda t, x, dw: jnp.cos(x) * dw, [1, 2, 3], dt=0.01,
        steps=730, n_paths=n, scheme="heun", key=KEY)),
    "dynamics.gan": ("paths", 130, lambda n: partial(
        dynamics.gan, VALUE, 0, 1, steps=730, n_paths=n, **HEAT)),
    "dynamics.branching": ("particles", 230, crowd),
    "dynamics.chase": ("steps", 37_000, lambda n: partial(chased, n)),
    "dynamics.limiting_orbit": ("dimensions", 3, lambda n: partial(
        dynamics.limiting_orbit, landscapes.GaussianWells([np.zeros(n).tolist()], 2, 8),
        np.zeros(n), **CHASE)),

    "kinetics.first_passage": ("paths", 1300, lambda n: partial(
        kinetics.first_passage, WELL, [1, 0], past, max_time=370, n_paths=n, **HEAT)),
    "kinetics.gibbs": ("cells", 730_000, lambda n: partial(
        kinetics.gibbs, WELL, [(-np.inf, np.inf)] * 2, temperature=0.3, cells=round(n**0.5))),
    "kinetics.eyring_kramers": ("dimensions", 53, eyring),
    "kinetics.FokkerPlanck, gap, 1D": ("cells", 3700, fokker_planck("spectral_gap", 1)),
    "kinetics.FokkerPlanck, passage, 2D": ("cells", 3700, fokker_planck(
        "mean_passage_time", 2, [1, 0], past)),
    "kinetics.FokkerPlanck, evolve, 2D": ("cells", 2300, fokker_planck(
        "evolve", 2, lambda x: 1.0 * (x[0] > 0), [1, 3, 10], steps=130)),

    "landscapes.find_minima": ("starts", 230, lambda n: partial(
        landscapes.find_minima, SURFACE, starts(n))),
    "landscapes.find_saddle": ("dimensions", 37, lambda n: partial(
        landscapes.find_saddle, WELL, *minima(n))),
    "landscapes.basins": ("points", 7300, lambda n: partial(
        landscapes.basins, SURFACE, starts(n), [[-0.558, 1.442], [0.623, 0.028], [-0.05, 0.467]])),
    "sweeps.temperature_sweep": ("temperatures", 3, capture),
    "sweeps.escape_sweep": ("temperatures", 3, escape),
    "sweeps.regime_map": ("cells", 730, regimes),

    "flatness.hessian_eigenvalues": ("parameters", 7300, shape(
        flatness.hessian_eigenvalues, 7, key=KEY)),
    "flatness.sharpness": ("parameters", 7300, shape(flatness.sharpness, key=KEY)),
    "flatness.hessian_trace": ("parameters", 7300, shape(flatness.hessian_trace, key=KEY)),
    "flatness.spectral_density": ("parameters", 3700, shape(flatness.spectral_density, key=KEY)),
    "flatness.harmonic_free_energy": ("parameters", 730, shape(
        flatness.harmonic_free_energy, **BATH)),
    "flatness.sampled_free_energy": ("parameters", 1300, shape(
        flatness.sampled_free_energy, **CHAINS)),
    "flatness.learning_coefficient": ("parameters", 3700, shape(
        flatness.learning_coefficient, **CHAINS)),
    "flatness.effective_temperature": ("parameters", 7300, shape(
        flatness.effective_temperature, learning_rate=1e-3, batch_size=32, key=KEY)),
    "flatness.loss_line": ("parameters", 7300, shape(flatness.loss_line, key=KEY)),
    "flatness.loss_plane": ("parameters", 7300, shape(flatness.loss_plane, key=KEY)),
    "flatness.barrier": ("parameters", 7300, shape(lambda loss, model: flatness.barrier(
        loss, model, eqx.tree_at(lambda m: m.bias, model, np.float32(1))))),
    "flatness.replace_one_stability": ("steps", 37, lambda n: partial(
        flatness.replace_one_stability, network(), ADAM, dataset(), steps=n, batch_size=32,
        key=KEY)),

    "analysis.verdict": ("widths", 13, lambda n: partial(analysis.verdict, result(n))),
    "analysis.bias_variance": ("widths", 13, lambda n: partial(analysis.bias_variance, crossed(n))),
    "plot.double_descent": ("widths", 13, lambda n: drawn(plot.double_descent, result(n))),
    "plot.learning_curves": ("widths", 3, lambda n: drawn(
        plot.learning_curves, result(n, label_noise=1))),
    "plot.error_map": ("widths", 13, lambda n: drawn(plot.error_map, result(n, label_noise=1))),
    "plot.phase_diagram": ("widths", 13, lambda n: drawn(
        plot.phase_diagram, result(n), "label_noise")),
    "plot.gap_against_flatness": ("widths", 3, lambda n: drawn(
        plot.gap_against_flatness, result(n))),
    "plot.bias_variance": ("widths", 3, lambda n: drawn(
        plot.bias_variance, analysis.bias_variance(crossed(n)))),
    "plot.chase": ("steps", 1300, lambda n: drawn(plot.chase, chased(n), CHASED)),
    "plot.animate_chase": ("frames", 2, animation),
    "plot.occupancy": ("temperatures", 3, lambda n: drawn(plot.occupancy, capture(n)())),
    "plot.regimes": ("cells", 730, lambda n: drawn(plot.regimes, regimes(n)())),
    "plot.loss_plane": ("points a side", 7, lambda n: drawn(
        plot.loss_plane, flatness.loss_plane(SURFACE, [0.6, 0.1], points=n, key=KEY))),
}
# fmt: on


def measure(name, scratch):
    """The table's row for one feature."""
    tempfile.tempdir, process, peak, before = scratch, psutil.Process(), 0, None

    def watch():
        nonlocal peak
        while True:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)

    threading.Thread(target=watch, daemon=True).start()
    unit, small, prepare = FEATURES[name]
    first, later, memory = [], [], []
    for size in small, 10 * small:
        call = prepare(size)
        peak = process.memory_info().rss
        before = before or peak
        first.append(timed(call)[0])
        seconds = [timed(call)[0]]
        while sum(seconds) < 0.2:
            seconds.append(timed(call)[0])
        later.append(statistics.median(seconds))
        memory.append((peak - before) / 2**20)
    cells = [f"{a:.2g}, {b:.2g}" for a, b in (first, later)]
    return (
        f"| {name} | {small:,} {unit} | {' | '.join(cells)} | {later[1] / later[0]:.1f}× | "
        f"{memory[0]:,.0f}, {memory[1]:,.0f} |"
    )


def import_time():
    code = (
        "import time; a = time.perf_counter(); import jax, equinox, optax; b = time.perf_counter();"
        "import overparam_physics; print(b - a, time.perf_counter() - b)"
    )
    runs = [subprocess.check_output([sys.executable, "-c", code]).split() for _ in range(5)]
    theirs, ours = np.array(runs, float).T
    print(
        f"\nImporting takes {np.median(ours):.2f} s ({ours.min():.2f}–{ours.max():.2f}) beyond the "
        f"{np.median(theirs):.2f} s of jax, equinox and optax, in five fresh processes."
    )


def main(*names):
    known = [*FEATURES, "import"]
    if unknown := [name for name in names if not any(row.startswith(name) for row in known)]:
        raise SystemExit(f"no row starts with {unknown}; the rows are {known}")
    chosen = [row for row in known if row.startswith(names or "")]
    # Forked from a server that has imported the package and run nothing.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["overparam_physics"])
    print("| Feature | Small size | First call, s | Later call, s | Growth | Peak memory, MB |")
    print("| --- " * 6 + "|")
    for name in filter(FEATURES.__contains__, chosen):
        with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1, context) as process:
            print(process.submit(measure, name, scratch).result(), flush=True)
    if "import" in chosen:
        import_time()


if __name__ == "__main__":
    main(*sys.argv[1:])
