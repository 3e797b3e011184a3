"""A user's script that calls every namespace. `.ci/release` type-checks it against the wheel."""

import functools
from pathlib import Path
from typing import assert_type

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import matplotlib.pyplot as plt
import numpy as np
import optax
import xarray as xr
from matplotlib.axes import Axes

import overparam_physics as op
from overparam_physics import dynamics, flatness, kinetics, landscapes

key = jr.key(0)
pendulum = op.data.pendulum(n_train=64, n_test=64, n_validation=32, key=key)


def data_sets() -> None:
    def duffing(t: jax.Array, state: jax.Array, u: jax.Array, damping: jax.Array):
        return state[1], u - damping * state[1] - state[0] ** 3

    field = op.data.GaussianRandomField(length=0.1)
    op.data.forced_ode(duffing, [0, 0], 20, args=np.array(0.1), space=field, key=key)
    op.data.antiderivative(20, space=op.data.Chebyshev(5), points=4, aligned=True, key=key)
    op.data.diffusion_reaction(100, 100, key=key)
    x = np.random.default_rng(0).normal(size=(50, 3))
    table = op.data.from_arrays((x, x.sum(1)), test=0.2, standardize=True, key=key)
    print(table.scale_inputs(x), table.unscale_targets(table.test.targets).mean())
    u, t = pendulum.with_label_noise(0.1, key=key).train.inputs
    print(u.shape, t.shape, len(table.train), table.test.targets.mean())


def one_model() -> op.models.DeepONet:
    model = op.models.DeepONet(sensors=100, width=8, depth=2, activation=jnp.tanh, key=key)
    assert_type(op.models.count_parameters(model), int)
    noise = op.optimizers.thermal_noise(1e-3, 1e-6, key=key)
    optimizer = optax.chain(op.optimizers.adam(1e-3), noise)
    trained = op.train(model, optimizer, pendulum, steps=500, batch_size=32, key=key)
    assert_type(trained.selected_model, op.models.DeepONet)
    assert_type(trained.history, xr.Dataset)
    assert_type(op.plot.learning_curves(trained), Axes)
    print(trained.model(jnp.ones(100), jnp.ones(1)), op.training.predict(model, pendulum.test))
    return trained.model


def capacity(store: Path) -> None:
    def heated(model: eqx.Module, *, key: jax.Array, temperature: float):
        return op.optimizers.langevin(1e-2, temperature, key=key)

    def sharpness(model: eqx.Module, data: op.data.Dataset, *, key: jax.Array):
        return flatness.sharpness(flatness.training_loss(data), model, key=key)

    result = op.capacity_sweep(
        functools.partial(op.data.pendulum, n_test=64),
        n_train=64,
        widths=op.models.log_spaced_widths(1e3, 4e3, 3),
        label_noise=[0, 0.1],
        seeds=range(3),
        steps=500,
        batch_size=[32, None],
        optimizer=heated,
        optimizer_settings={"temperature": [0, 1e-4]},
        metrics={"absolute": lambda predictions, targets: abs(predictions - targets)},
        measurements={"sharpness": sharpness},
        store=store,
    )
    assert_type(op.load(store), xr.Dataset)
    op.load_model(store, width=7, seed=0, label_noise=0.1, batch_size=None, temperature=0)
    one = result.sel(label_noise=0.1, batch_size=32)
    report = op.analysis.verdict(one, "selected")
    peak = report.sel(temperature=0).peak
    if peak.status == "found" and peak.n_parameters:
        assert_type(peak.n_parameters.low, float)
    op.plot.double_descent(one, "selected", verdict=report, ax=plt.subplots()[1])
    op.plot.phase_diagram(one).set_title("Error")
    op.plot.gap_against_flatness(one)
    op.plot.error_map(one.sel(temperature=0))


def bias_and_variance() -> None:
    result = op.capacity_sweep(
        op.data.gaussian_linear,
        n_train=20,
        widths=np.array([5, 40]),
        model=op.models.Linear,
        optimizer=op.optimizers.least_squares(),
        steps=1,
        batch_size=None,
        streams={"data": 4},
        keep_predictions=True,
    )
    op.plot.bias_variance(op.analysis.bias_variance(result))
    op.sweep(lambda key, scale: {"draw": scale * jr.normal(key)}, {"scale": [1, 2]}, seeds=2)


def escape() -> None:
    def arrived(x: jax.Array) -> jax.Array:
        return -1 - x[0]

    well = landscapes.DoubleWell(tilt=0.25)
    right, left = landscapes.find_minimum(well, [1]), landscapes.find_minimum(well, [-1])
    saddle = landscapes.find_saddle(well, right, left)
    rate = kinetics.eyring_kramers(well, right, saddle, temperature=0.5)
    passage = kinetics.first_passage(
        well, right, arrived, temperature=0.5, dt=0.01, max_time=100, n_paths=100, key=key
    )
    equation = kinetics.FokkerPlanck(well, (-3, 3), temperature=0.5)
    print(rate * passage.mean, passage.stderr, passage.status == kinetics.Status.OK)
    print(equation.spectral_gap().value, float(equation.mean_passage_time(right, arrived)))
    print(kinetics.gibbs(well, [(-np.inf, 0)], temperature=0.5).free_energy, saddle.position[0])
    times = op.sweeps.escape_sweep(
        well, right, saddle, arrived, temperatures=[0.5], bounds=(-3, 3), dt=0.01, max_time=100
    )
    op.plot.arrhenius(times)


def wells() -> None:
    wells = landscapes.GaussianWells([[-3, 0], [3, 0]], widths=[2, 1], depths=[1, 1])
    schedule = dynamics.annealing(0.4, 1)
    paths = dynamics.langevin(
        wells, [0, 0], temperature=schedule, dt=1, steps=100, n_paths=10, every=10, key=key
    )
    print(paths.final.mean(), paths.trajectory[:, -1])
    dynamics.sde(lambda t, x: -x, lambda t, x, dw: dw, 1, dt=0.1, steps=10, key=key)
    op.plot.landscape(wells, [(-6, 6), (-3, 3)])
    shares = op.sweeps.temperature_sweep(wells, [0, 0], temperatures=[0, 0.4], dt=1, steps=100)
    op.plot.capture(shares)


def adversaries() -> None:
    x, y = dynamics.gan(lambda x, y: x * y, 0, 1, temperature=0.1, dt=0.05, steps=10, key=key).final
    value = dynamics.GANValue.by_quadrature(
        lambda z, x: 1 - (z - x) ** 2,
        lambda z, y: jax.scipy.stats.norm.logpdf(z, y),
        jr.normal(key, (20,)),
        bounds=(-8, 8),
        logits=True,
    )
    rates = dynamics.Rates(1, 1, 1, 0.25)
    crowd = dynamics.branching(
        value, x, y, rates=rates, capacity=50, temperature=0.2, dt=0.02, steps=10, key=key
    )
    op.plot.populations(crowd)

    wells, force = landscapes.chase_wells(), op.optimizers.PredatorForce.paper()
    paths = dynamics.chase(
        wells, [0.5, 0], [0, 2], force=force, speed=0.15, dt=0.1, steps=10, every=1
    )
    op.plot.chase(paths, wells)
    op.plot.orbit(dynamics.limiting_orbit(wells, [-7, -7], force=force, speed=0.15))
    grid = {"speed": np.geomspace(0.02, 0.3, 4)}
    op.sweeps.regime_map(wells, [0.5, 0], [0, 2], grid, force=force, speed=0.15, dt=0.1, steps=100)
    force, speed = dynamics.constants_for(width=0.1, depth=0.01)
    op.optimizers.predator_prey(0.01, force=force, speed=speed, predator=jnp.ones(2))


def minimum(model: op.models.DeepONet) -> None:
    loss = flatness.training_loss(pendulum)
    top = flatness.hessian_eigenvalues(loss, model, 2, key=key)
    dt = 1 / (top.values[0] + 1)
    print(top.residuals.max(), flatness.hessian_trace(loss, model, key=key).stderr)
    flatness.harmonic_free_energy(loss, model, temperature=1e-6, confinement=1, key=key)
    flatness.learning_coefficient(loss, model, temperature=1e-6, confinement=1, dt=dt, key=key)
    flatness.effective_temperature(loss, model, learning_rate=1e-3, batch_size=32, key=key)
    flatness.replace_one_stability(model, optax.sgd(0.01), pendulum, steps=10, key=key)
    op.plot.loss_line(flatness.loss_line(loss, model, key=key))
    op.plot.spectral_density(flatness.spectral_density(loss, model, key=key))
