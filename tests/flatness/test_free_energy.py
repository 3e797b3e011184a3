import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import pytest
from jax.tree_util import Partial
from scipy import integrate

from overparam_physics import flatness

KEY = jr.key(0)


def _polynomial(coefficients, w):
    x, y = w
    return coefficients @ jnp.array([x**2, y**2, x**4, x**2 * y**2, x**3])


def polynomial(xx=0.0, yy=0.0, xxxx=0.0, xxyy=0.0, xxx=0.0):
    """Every potential here shares one compilation."""
    return Partial(_polynomial, np.array([xx, yy, xxxx, xxyy, xxx], "f"))


def coefficient(loss, *, temperature=1e-3, confinement=1e-3, dt=0.05):
    settings = {"temperature": temperature, "confinement": confinement, "dt": dt}
    return flatness.learning_coefficient(loss, [0.0, 0.0], **settings, steps=150_000, key=KEY)


@pytest.mark.parametrize(
    ("loss", "dt", "expected"),
    [
        (polynomial(xx=0.5, yy=0.5), 1.5, 1000 / 1001),  # plain Euler steps would give 4
        (polynomial(xxxx=1, yy=1), 0.1, 0.747095),
        (polynomial(xxyy=1), 0.03, 0.390273),
    ],
)
def test_learning_coefficient(loss, dt, expected):
    result = coefficient(loss, dt=dt)
    assert result.value == pytest.approx(expected, abs=3.5 * float(result.stderr))
    assert result.stderr < 0.05 * expected
    assert not result.diagnostics.left_basin


def test_diagnostics():
    assert coefficient(polynomial(xx=1, yy=1)).diagnostics.ok
    slow = coefficient(polynomial(xx=1), dt=1e-3)
    assert not slow.diagnostics.mixed
    assert "NOT MIXED" in repr(slow)
    two_wells = polynomial(xx=1, xxx=-2, xxxx=1, yy=1)  # x²(1 − x)², a barrier of 1/16
    assert coefficient(two_wells, temperature=0.002).diagnostics.ok
    assert coefficient(two_wells, temperature=0.015).diagnostics.left_basin
    saddle = coefficient(polynomial(xx=-1, xxxx=1, yy=1))
    assert "LEFT THE BASIN" in repr(saddle)
    unstable = coefficient(polynomial(xx=1, yy=1), dt=1.5)
    assert not unstable.diagnostics.ok
    assert "DIVERGED" in repr(unstable)


@pytest.mark.parametrize("terms", [{"xx": 2}, {"xxxx": 1}, {"xx": 1, "xxx": 1, "xxxx": 1}])
def test_sampled_free_energy_against_quadrature(terms):
    theta, gamma = 0.1, 0.05  # y is flat: only the tether holds it

    def weight(x):
        loss = sum(size * x ** len(name) for name, size in terms.items())
        return np.exp(-(loss + gamma * x**2 / 2) / theta)

    free = np.sqrt(2 * np.pi * theta / gamma)
    along_x = integrate.quad(weight, -4, 4)[0]
    settings = {"temperature": theta, "confinement": gamma, "dt": 0.05, "steps": 40_000}
    result = flatness.sampled_free_energy(polynomial(**terms), [0.0, 0.0], **settings, key=KEY)
    tolerance = 3.5 * float(result.stderr)
    assert result.ok
    assert result.stderr < 0.02 * result.excess
    assert result.value == pytest.approx(-theta * np.log(along_x * free), abs=tolerance)
    assert result.excess == pytest.approx(-theta * np.log(along_x / free), abs=tolerance)
    assert result.local_entropy == pytest.approx(np.log(along_x * free), abs=tolerance / theta)


@pytest.mark.parametrize("probes", [16, 3])  # the dense way, and by quadrature
@pytest.mark.parametrize("offset", [0.0, 0.3])
def test_harmonic_free_energy_is_exact_for_a_quadratic(quadratic, probes, offset):
    spectrum = np.r_[np.geomspace(5, 0.01, 150), np.zeros(49), -0.05]
    loss, x = quadratic(spectrum, False)  # sign probes are exact on a diagonal
    theta, gamma = 0.02, 0.1
    result = flatness.harmonic_free_energy(
        loss, x + offset, temperature=theta, confinement=gamma, probes=probes, steps=64, key=KEY
    )
    least = np.sum(offset**2 / 2 * spectrum * gamma / (spectrum + gamma))
    excess = least + theta / 2 * np.log1p(spectrum / gamma).sum()
    assert result.excess == pytest.approx(excess, rel=1e-4)
    whole = least + theta / 2 * np.log((spectrum + gamma) / (2 * np.pi * theta)).sum()
    assert result.value == pytest.approx(whole, rel=1e-4)


def test_harmonic_error_bar_covers_too_few_steps(quadratic):
    spectrum = np.geomspace(1e3, 1e-3, 200)
    result = flatness.harmonic_free_energy(
        *quadratic(spectrum, False), temperature=2, confinement=0.01, probes=3, steps=64, key=KEY
    )
    assert 0.1 < abs(result.excess - np.log1p(spectrum / 0.01).sum()) < 2 * result.stderr


@pytest.mark.parametrize("probes", [16, 3])
@pytest.mark.parametrize(("least", "confinement"), [(-0.5, 0.1), (0.0, 0.0)])
def test_harmonic_needs_a_positive_definite_matrix(quadratic, probes, least, confinement):
    loss, x = quadratic(np.r_[least, np.linspace(1, 2, 199)])
    settings = {"temperature": 1, "confinement": confinement, "probes": probes, "steps": 64}
    with pytest.raises(ValueError, match="H \\+ γI must be positive definite"):
        flatness.harmonic_free_energy(loss, x, **settings, key=KEY)


def test_traced_confinements_give_nan_and_a_status():
    def measure(gamma):
        return flatness.harmonic_free_energy(
            polynomial(xx=-1, yy=1), [0.0, 0.0], temperature=1, confinement=gamma, key=KEY
        )

    result = jax.vmap(measure)(jnp.array([1.0, 3.0]))
    assert result.ok.tolist() == [False, True]
    np.testing.assert_allclose(result.excess, [np.nan, np.log(5 / 9) / 2], rtol=1e-5)


@pytest.mark.parametrize("name", ["temperature", "confinement", "dt"])
def test_bad_input(name):
    with pytest.raises(ValueError, match=f"{name} must be a finite number above 0"):
        coefficient(polynomial(xx=1), **{name: 0})
