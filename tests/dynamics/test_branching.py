import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from overparam_physics import dynamics
from overparam_physics.dynamics import Rates, Status
from overparam_physics.dynamics._offspring import descendants, parents

STILL = Rates(0, 0, 0, 0)
CONSTANT = lambda x: np.log(2) + 0 * x, lambda x, y: -3 + 0 * x * y
VALUE = dynamics.GANValue.by_quadrature(
    lambda z, x: 1 - (z - x) ** 2,
    lambda z, y: jax.scipy.stats.norm.logpdf(z, y, 0.5),
    [-0.5, 0.1, 0.8],
    bounds=(-6, 6),
    cells=48,
    logits=True,
)


def run(value=CONSTANT, x0=(0,), y0=(0,), **changes):
    settings = {"rates": STILL, "capacity": 48, "temperature": 0.2, "dt": 0.5, "steps": 2}
    return dynamics.branching(
        value, x0, y0, **settings | {"n_paths": 4000, "key": jr.key(0)} | changes
    )


def test_one_of_each_without_branching_is_the_gan():
    settings = {"temperature": (0.1, 0.3), "dt": 0.05, "steps": 40, "n_paths": 3, "key": jr.key(1)}
    pair = dynamics.gan(VALUE, 0.5, -1, **settings).final
    crowd = run(VALUE, [0.5], [-1], capacity=4, **settings).final
    np.testing.assert_allclose(np.array(crowd)[..., 0], pair, atol=1e-5)


@pytest.mark.parametrize("value", [VALUE, (VALUE.likelihood, VALUE.interaction)])
def test_a_step_follows_equations_11_to_14(value):
    xs, ys = jnp.array([0.5, -1, 2]), jnp.array([0.0, 1])

    def total(xs, ys):
        pairs = jax.vmap(jax.vmap(VALUE.interaction, (None, 0)), (0, None))(xs, ys)
        return jax.vmap(VALUE.likelihood)(xs).sum() + pairs.sum() / 2.5

    up, down = jax.jit(jax.grad(total, (0, 1)))(xs, ys)
    result = run(value, xs, ys, temperature=0, steps=1, n_paths=1, scheme="euler", observe=jnp.sin)
    for kind, expected in enumerate([xs + 0.5 * up, ys - 0.5 * down]):
        np.testing.assert_allclose(result.final[kind][result.alive[kind]], expected, atol=1e-5)
        assert result.observed[kind][0, -1] == pytest.approx(np.sin(expected).mean(), abs=1e-5)


@pytest.mark.parametrize(
    ("kind", "rates", "birth", "death"),
    [
        (0, Rates(0.6, 0.2, 0, 0), 1.2, 0.6),
        (0, Rates(0.75, 0.5, 0, 0), 1.5, 1.5),
        (1, Rates(0, 0, 0.3, 2), 0.9, 2),
    ],
)
def test_constant_rates_give_the_exact_birth_death_process_at_a_long_step(
    kind, rates, birth, death
):
    result = run(rates=rates)
    counts, growth = np.asarray(result.counts[:, -1, kind]), np.exp(birth - death)
    extinct = (
        death * (growth - 1) / (birth * growth - death) if birth != death else birth / (1 + birth)
    )
    assert abs(counts.mean() - growth) < 3 * stats.sem(counts)
    assert stats.binomtest(int((counts == 0).sum()), 4000, extinct).pvalue > 0.003
    assert np.array_equal(result.status == Status.EXTINCT, counts == 0)


def test_a_run_stops_before_it_would_drop_a_birth():
    result = run(rates=Rates(2, 0, 0, 0))
    full = np.asarray(result.status == Status.AT_CAPACITY)
    # A pure birth process is geometric, so this is the chance of passing the capacity.
    assert stats.binomtest(int(full.sum()), 4000, (1 - np.exp(-4)) ** 48).pvalue > 0.003
    assert np.array_equal(np.isfinite(result.stopped_at), full)
    assert result.counts.max() <= 48 and "at capacity" in repr(result)


def test_under_vmap_a_wrong_rate_is_flagged_alone():
    def status(death, level):
        value = CONSTANT[0], lambda x, y: level + 0 * x * y
        return run(value, rates=Rates(0, death, 0, 0), n_paths=1).status[0]

    statuses = jax.vmap(status)(jnp.array([0.0, -1, 1, 100]), jnp.array([-1.0, -1, 1, -1]))
    assert statuses.tolist() == [Status.OK, Status.INVALID, Status.INVALID, Status.EXTINCT]


RATE = st.one_of(st.just(0.0), st.floats(-8, 8).map(lambda power: 10**power))


@given(RATE, RATE)
def test_descendants_are_a_valid_law_at_any_rates(birth, death):
    uniform = np.linspace(0, 1, 20_001, dtype=np.float32)[1:]
    numbers = np.asarray(jax.jit(descendants)(np.float32(birth), np.float32(death), uniform, 10**6))
    assert numbers.min() >= (death == 0) and numbers.max() <= (10**6 if birth else 1)
    if max(birth, death) < 3:
        assert numbers.mean() == pytest.approx(np.exp(birth - death), rel=0.01, abs=1e-3)


@given(st.lists(st.sampled_from([0, 0, 0, 1, 1, 2, 3]), min_size=12, max_size=12))
def test_children_copy_their_own_parent(numbers):
    expected = np.repeat(np.arange(12), numbers)[:12]
    assert np.array_equal(jax.jit(parents)(np.array(numbers))[: len(expected)], expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Rates(1, 1, 1, -1), "generator_death must be"),
        (lambda: run(coupling=-1), "coupling must be"),
        (lambda: run(x0=np.zeros(49)), "capacity must be between the initial population, 49"),
        (lambda: run(capacity=10**6), "capacity must be between"),
        (lambda: run(x0=0), "x0 must have a leading axis"),
        (lambda: run(jnp.multiply), "value must be a GANValue or a pair"),
        (lambda: run(rates=(1, 1, 1, 1)), "rates must be a dynamics.Rates"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
