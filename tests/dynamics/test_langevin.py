import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import optax
import pytest

from overparam_physics import dynamics, landscapes
from overparam_physics.dynamics import Status, _ensemble
from overparam_physics.models import Frozen

KEY = jr.key(0)
WELLS = landscapes.annealing_wells()


def bowl(x):
    return jnp.sum(x**2) / 2


def run(potential=bowl, x0=(1, 2), **changes):
    settings = {"temperature": 0.5, "dt": 0.1, "steps": 50, "n_paths": 3, "key": KEY}
    return dynamics.langevin(potential, x0, **settings | changes)


@pytest.mark.parametrize(
    ("scheme", "variance"), [("euler", 1 / (1 - 0.25)), ("heun", 0.5625 / (1 - 0.625**2))]
)
def test_the_stationary_variance_is_that_of_the_scheme(scheme, variance):
    final = run(temperature=1, dt=0.5, n_paths=100_000, scheme=scheme).final
    np.testing.assert_allclose(np.cov(final.T), variance * np.eye(2), atol=0.02)


@pytest.mark.parametrize(("scheme", "order"), [("euler", 1), ("heun", 2)])
def test_weak_order(scheme, order):
    def error(dt):
        # The noise is common to both starts, so their difference is the exact bias of the mean.
        ends = [run(x0=[x0, x0], dt=dt, scheme=scheme).final for x0 in (100, 0)]
        return abs(np.log(np.mean(ends[0] - ends[1]) / 100) / (50 * dt) + 1)  # of the decay rate

    assert np.log2(error(0.06) / error(0.03)) == pytest.approx(order, abs=0.1)


def test_state_dependent_noise_is_ito_with_strong_order_one_half():
    def drift(t, x):
        return jnp.array([0.5 * x[0], 0])

    def noise(t, x, dw):  # the second coordinate is the Brownian path itself
        return jnp.array([x[0], 1]) * dw

    def error(steps):
        settings = {"dt": 1 / steps, "steps": steps, "n_paths": 20_000, "key": KEY}
        x, w = dynamics.sde(drift, noise, [1, 0], brownian=0, scheme="heun", **settings).final.T
        return np.abs(x - np.exp(w)).mean()

    assert np.log(error(16) / error(256)) / np.log(16) == pytest.approx(0.5, abs=0.06)


def test_agreement_with_diffrax_on_the_same_brownian_path():
    def drift(t, x, _=None):
        return jnp.sin(3 * t) - jax.grad(landscapes.DoubleWell(0.25, 2))(x)

    def noise(t, x, dw):
        return jnp.array([[0.5, 0.1], [0, 0.3]]) @ dw

    settings = {"dt": 1 / 64, "steps": 64, "key": KEY, "scheme": "heun", "every": 1}
    ours = dynamics.sde(drift, noise, [0.5, 0.5], **settings)
    walk = dynamics.sde(lambda t, x: 0 * x, noise, [0, 0], **settings).trajectory[0]
    path = diffrax.LinearInterpolation(ours.times, walk)
    terms = diffrax.MultiTerm(
        diffrax.ODETerm(drift), diffrax.ControlTerm(lambda *_: jnp.eye(2), path)
    )
    theirs = diffrax.diffeqsolve(terms, diffrax.Heun(), 0, 1, 1 / 64, jnp.array([0.5, 0.5]))
    np.testing.assert_allclose(ours.final, theirs.ys, atol=1e-5)


def test_a_path_is_the_same_plain_under_jit_and_beside_any_others():
    plain = run(WELLS, n_paths=1500).final
    assert np.array_equal(plain, jax.jit(lambda key: run(WELLS, n_paths=1500, key=key).final)(KEY))
    np.testing.assert_allclose(run(WELLS).final, plain[:3], atol=1e-5)
    assert len(np.unique(plain[:, 0])) > 1490


def test_settings_and_wells_change_without_recompiling():
    run(WELLS, temperature=dynamics.annealing(1, 1)), run(WELLS)
    before = _ensemble._run_blocks._cache_size()
    run(landscapes.chase_wells(), temperature=0, dt=1, key=jr.key(1))
    run(WELLS, temperature=dynamics.annealing(0.3, 0.1))
    assert _ensemble._run_blocks._cache_size() == before


def test_what_is_kept_comes_from_the_same_path():
    every = run(every=1)
    some = run(every=7, record=bowl, observe=bowl, burn_in=10)
    energies = np.sum(np.square(every.trajectory), axis=-1) / 2
    np.testing.assert_allclose(some.trajectory, energies[:, ::7], rtol=1e-4)
    np.testing.assert_allclose(some.times, 0.7 * np.arange(8), rtol=1e-6)
    np.testing.assert_allclose(some.average, energies[:, 11:].mean(1), rtol=1e-5)
    np.testing.assert_allclose(some.final, every.trajectory[:, -1], atol=1e-5)

    stopped = run(until=lambda x: x[0] < 0)
    first = np.argmax(every.trajectory[..., 0] < 0, axis=1)
    np.testing.assert_allclose(stopped.stopped_at, 0.1 * first, rtol=1e-6)
    np.testing.assert_allclose(stopped.final, every.trajectory[np.arange(3), first], atol=1e-5)


def test_a_long_run_keeps_its_clock_its_average_and_its_memory():
    def long(steps):
        return run(steps=steps, every=steps, n_paths=1, observe=lambda x: 0.1 + 0 * x[0])

    short, compiled = (jax.jit(long, static_argnums=0).lower(n).compile() for n in (2**10, 2**22))
    assert (
        compiled.memory_analysis().temp_size_in_bytes
        < 2 * short.memory_analysis().temp_size_in_bytes
    )
    paths = compiled()
    np.testing.assert_allclose([paths.times[-1], paths.average[0]], [0.1 * 2**22, 0.1], rtol=1e-6)


def test_schedules_give_the_papers_noise_and_the_right_time():
    flat, steps = lambda x: 0 * x, np.arange(50)
    cooled = run(flat, 0, temperature=dynamics.annealing(0.8, 0.1), n_paths=50_000)
    assert cooled.final.var() == pytest.approx(np.sum(0.8 / np.sqrt(1 + steps)), rel=0.02)
    schedule = optax.linear_schedule(0.2, 0.1, 50)
    slowed = run(x0=1, temperature=0, dt=schedule, every=50)
    np.testing.assert_allclose(slowed.final, np.prod(1 - schedule(steps)), rtol=1e-4)
    assert slowed.times[-1] == pytest.approx(schedule(steps).sum())


def test_zero_temperature_is_gradient_descent_on_a_network():
    def loss(model):
        return (model(jnp.ones(2)) - 1) ** 2

    model = eqx.nn.MLP(2, "scalar", 4, 1, activation=jnp.tanh, key=KEY)
    final = run(loss, model, temperature=0, steps=3).final
    descend = eqx.filter_jit(
        lambda m: eqx.apply_updates(m, optax.tree.scale(-0.1, eqx.filter_grad(loss)(m)))
    )
    expected = descend(descend(descend(model)))
    np.testing.assert_allclose(final.layers[0].weight[2], expected.layers[0].weight, atol=1e-6)
    assert final.activation is jnp.tanh


def test_a_path_that_blows_up_is_flagged_alone():
    paths = run(landscapes.DoubleWell(), [1, 10, -1], temperature=0, per_path=True)
    assert paths.diverged.tolist() == [False, True, False]
    assert "2 ok, 1 diverged" in repr(paths)


def test_transformations_reach_values_that_the_potential_closes_over():
    def mean(center):
        return run(lambda x: bowl(x - center), n_paths=100).final.mean()

    assert jax.grad(mean)(1.0) == pytest.approx(1 - 0.9**50, rel=1e-5)
    paths = jax.vmap(lambda t, dt: run(temperature=t, dt=dt))(
        *jnp.array([[1, -1, 1], [0.1, 0.1, 0]])
    )
    assert paths.status[:, 0].tolist() == [Status.OK, Status.INVALID, Status.INVALID]
    assert np.isnan(paths.final[1:]).all()


def test_float64_reaches_every_thread_and_follows_the_same_noise():
    single = run(n_paths=100).final
    with jax.enable_x64():
        double = run(n_paths=100).final
        assert double.dtype == np.float64
        assert run(x0=np.ones(2, np.float32), observe=bowl).final.dtype == np.float32
    np.testing.assert_allclose(single, np.asarray(double), atol=1e-5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"temperature": -1}, "temperature must be a finite number of at least 0"),
        ({"temperature": optax.constant_schedule(-1)}, "temperature at step 0"),
        ({"dt": 0}, "dt must be a finite number above 0"),
        ({"potential": WELLS, "x0": [0, 0, 0]}, r"potential fails on arguments of shape \(3,\)"),
        ({"potential": jnp.square}, "potential must return one real number"),
        ({"x0": [0, np.nan]}, "x0 must be finite"),
        ({"x0": "origin"}, "x0 must be an array"),
        ({"per_path": True}, "leading axis of length 3"),
        ({"every": 51}, "every must be at most"),
        ({"burn_in": 50}, "burn_in must be below"),
        ({"record": bowl}, "record needs every"),
        ({"until": bowl}, "until must return one boolean"),
        ({"scheme": "milstein"}, "scheme must be one of"),
        ({"n_paths": 10**6, "steps": 10**6, "every": 1}, "would hold"),
        ({"key": 0}, "key must be one JAX key"),
        ({"evry": 1}, "unknown argument 'evry'"),
    ],
)
def test_bad_input(changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        run(**changes)


def test_a_drift_of_the_wrong_shape_is_refused():
    with pytest.raises(ValueError, match="the result of drift must have the structure and shapes"):
        dynamics.sde(lambda t, x: x[0], lambda t, x, dw: dw, [0, 0], dt=1, steps=1, key=KEY)


def test_frozen_arrays_stay_where_they_are():
    start = {"x": np.zeros(2), "target": Frozen(jnp.ones(2))}
    final = run(lambda point: bowl(point["x"] - point["target"].value), start, temperature=0).final
    np.testing.assert_array_equal(final["target"].value, 1)
    np.testing.assert_allclose(final["x"], 1 - 0.9**50, rtol=1e-6)
