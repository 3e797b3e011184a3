import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import optax
import pytest

import overparam_physics as op
from overparam_physics import dynamics, landscapes, optimizers

WELLS, FORCE = landscapes.chase_wells(), optimizers.PredatorForce.paper()
MODEL = {"force": FORCE, "speed": 0.15}


def radius(paths):
    return np.linalg.norm(paths.final[0] + 7, axis=-1)


def test_the_force_is_equation_18_and_finite_everywhere():
    d = np.array([1e-4, 0.1, 0.5, 0.999, 1.002, 1.5])
    exact = 0.3 / (1 + np.exp(1e3 * (d - 1))) + 10 * np.exp(-10 * d) / d
    np.testing.assert_allclose(FORCE(d), exact, rtol=2e-4)
    distances = np.append(0, np.geomspace(1e-38, 1e38, 200))
    assert np.isfinite(jax.jit(jax.vmap(jax.value_and_grad(FORCE.__call__)))(distances)).all()


def test_the_orbit_from_force_balance():
    orbit = dynamics.limiting_orbit(WELLS, [-7, -7], **MODEL)
    found = orbit.prey_radius, orbit.predator_radius, orbit.distance, np.degrees(orbit.angle)
    np.testing.assert_allclose(found, [0.416025, 0.170536, 0.379466, 24.1996], rtol=1e-5)
    assert orbit.stable and not dynamics.limiting_orbit(WELLS, [0, 0], **MODEL).exists


def test_the_papers_chase_reaches_that_orbit_even_at_a_small_step():
    for dt in (0.1, 0.01):
        paths = dynamics.chase(WELLS, [0.5, 0], [0, 2], **MODEL, dt=dt, steps=40_000)
        orbit = dynamics.limiting_orbit(WELLS, [-7, -7], **MODEL, dt=dt)
        assert radius(paths) == pytest.approx(float(orbit.prey_radius), abs=3e-4)
        assert orbit.prey_radius == pytest.approx(0.416025 - 0.038 * dt, abs=1e-4)


@pytest.mark.parametrize("dt", [0.1, 0.22])
def test_the_growth_rate_is_that_of_a_disturbed_orbit(dt):
    orbit = dynamics.limiting_orbit(WELLS, [-7, -7], **MODEL, dt=dt)
    turn = np.array([np.cos(orbit.angle), np.sin(orbit.angle)])
    prey = np.array([orbit.prey_radius - 7, -7])
    predator = prey - orbit.distance * turn + 0.01
    paths = dynamics.chase(WELLS, prey, predator, **MODEL, dt=dt, steps=1000, every=1)
    offset = np.abs(np.linalg.norm(paths.trajectory[0][0] + 7, axis=1) - orbit.prey_radius)
    measured = np.log(offset[800:1000].max() / offset[100:300].max()) / (700 * dt)
    assert measured == pytest.approx(float(orbit.growth_rate), abs=0.003)
    assert orbit.stable == (dt == 0.1)


def test_the_optimizer_is_the_chase_and_survives_contact():
    @jax.jit
    def optimise(prey, predator):
        optimizer = optimizers.predator_prey(0.1, **MODEL, predator=predator)

        def step(_, carry):
            updates, state = optimizer.update(jax.grad(WELLS)(carry[0]), carry[1], carry[0])
            return optax.apply_updates(carry[0], updates), state

        prey, state = jax.lax.fori_loop(0, 300, step, (prey, optimizer.init(prey)))
        return prey, state.predator

    for predator in np.array([[0, 2], [0.5, 0], [0.5, 1e-7]]):
        paths = dynamics.chase(WELLS, [0.5, 0], predator, **MODEL, dt=0.1, steps=300)
        ours = optimise(np.array([0.5, 0]), predator)
        np.testing.assert_allclose(ours, np.array(paths.final)[:, 0], atol=1e-3)
        assert np.abs(ours).max() < 10


def test_the_optimizer_pushes_a_whole_network_along_one_direction():
    params = eqx.filter(eqx.nn.MLP(2, 1, 3, 1, key=jr.key(0)), eqx.is_array)
    behind = jax.tree.map(lambda leaf: leaf - 0.5 / 13**0.5, params)
    for predator in (behind, lambda _: behind):
        optimizer = optimizers.predator_prey(0.1, **MODEL, predator=predator)
        updates, _ = jax.jit(optimizer.update)(params, optimizer.init(params), params)
        expected = 0.1 * (FORCE(0.5) / 13**0.5 - params.layers[1].weight)
        np.testing.assert_allclose(updates.layers[1].weight, expected, atol=1e-6)


def test_the_conditions_hold_for_the_paper_and_name_what_fails():
    assert dynamics.check_constants(WELLS, **MODEL, dt=0.1)
    weak = optimizers.PredatorForce.paper(plateau=0.1, screening=30)
    trapped = dynamics.check_constants(WELLS, force=weak, speed=0.02)
    assert not trapped and "FAILS the narrow well holds no stable orbit" in repr(trapped)


@pytest.mark.parametrize(("ratio", "held"), [(0.2, False), (0.6, False), (1.3, True), (4, True)])
def test_derived_constants_keep_only_wells_wider_than_asked(ratio, held):
    force, speed = dynamics.constants_for(width=0.5, depth=3)
    well = landscapes.GaussianWells([[0, 0]], 0.5 * ratio, 3)
    paths = dynamics.chase(
        well, [0, 0.05], [1, 0], force=force, speed=speed, dt=1e-3, steps=100_000
    )
    assert (np.linalg.norm(paths.final[0]) < 1.5 * ratio) == held


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: optimizers.PredatorForce.paper(reach=-1), "reach must be"),
        (lambda: optimizers.predator_prey(0.1, force=FORCE, speed=-1, predator=0), "speed must be"),
        (lambda: optimizers.predator_prey(0.1, force=1, speed=1, predator=0), "force must be a"),
        (
            lambda: optimizers.predator_prey(0.1, **MODEL, predator={"a": 0}).init(jnp.zeros(2)),
            "predator must have the structure",
        ),
        (lambda: dynamics.chase(WELLS, [0, 0], [0, 0, 0], **MODEL, dt=1, steps=1), "predator must"),
        (lambda: dynamics.constants_for(width=0, depth=1), "width must be"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_both_optimizers_run_in_a_capacity_sweep_with_their_own_noise_for_each_seed():
    def optimizer(model, *, key):
        chase = optimizers.predator_prey(
            0.05,
            **dynamics.constants_for(width=0.1, depth=1e-3)._asdict(),
            predator=lambda params: jax.tree.map(lambda leaf: leaf + 0.05, params),
        )
        return optax.chain(chase, optimizers.thermal_noise(0.05, 1e-3, key=jr.key(0)))

    inputs = np.linspace(-1, 1, 16)[:, None]
    data = op.data.from_arrays(train=(inputs, inputs[:, 0]), test=(inputs, inputs[:, 0]))
    result = op.capacity_sweep(
        data,
        widths=[1],
        steps=200,
        seeds=2,
        batch_size=None,
        model=lambda width, *, key: eqx.nn.Linear(1, "scalar", key=jr.key(0)),
        optimizer=optimizer,
        progress=False,
    )
    first, second = result["endpoint"].sel(split="test").values.ravel()
    assert first != second and max(first, second) < 0.02
