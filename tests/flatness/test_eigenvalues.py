import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from overparam_physics import flatness, models
from overparam_physics.flatness import hessian_eigenvalues

KEY, SIZE, K = jr.key(0), 200, 8
SPECTRA = {
    "identity": np.ones(SIZE),
    "zero": np.zeros(SIZE),
    "two values": np.r_[[5] * 6, [1] * 194],
    "repeats above a continuum": np.r_[[5] * 5, 4, 4, np.linspace(-1, 3, 193)],
    "low rank": np.r_[3, 2, np.zeros(198)],
    "zeros on top": np.r_[np.zeros(4), -np.linspace(0.1, 5, 196)],
    "negative": -np.arange(1.0, 201),
    "largest in size is negative": np.r_[-100, np.linspace(0, 1, 199) ** 8],
    "nearly repeated": np.r_[1 + 1e-4 * np.arange(5), np.linspace(0, 0.9, 195)],
    "tiny": 1e-12 * np.arange(SIZE),
    "huge": 1e15 * np.arange(SIZE),
}


def check(result, spectrum, rtol=1e-5):
    scale = np.abs(spectrum).max()
    assert result.converged
    assert np.all(result.residuals <= rtol * scale * 1.001)
    np.testing.assert_allclose(result.values, np.sort(spectrum)[::-1][:K], atol=3 * rtol * scale)


@pytest.mark.parametrize("rotate", [False, True])
@pytest.mark.parametrize("name", SPECTRA)
def test_known_spectra(quadratic, name, rotate):
    result = hessian_eigenvalues(*quadratic(SPECTRA[name], rotate), K, key=KEY)
    check(result, SPECTRA[name])
    np.testing.assert_allclose(result.vectors @ result.vectors.T, np.eye(K), atol=1e-4)


@given(st.lists(st.tuples(st.integers(-9, 9), st.integers(1, 9)), max_size=9), st.integers(0, 99))
def test_any_multiplicities(quadratic, groups, seed):
    top = [value for value, copies in groups for _ in range(copies)]
    spectrum = np.r_[top, np.linspace(-9, -3, SIZE - len(top))]
    check(hessian_eigenvalues(*quadratic(spectrum), K, key=jr.key(seed)), spectrum)


def test_a_network_against_its_dense_hessian(net):
    loss, model, hessian = net
    result = hessian_eigenvalues(loss, model, K, key=KEY)
    check(result, np.linalg.eigvalsh(hessian))
    vectors = np.hstack([np.reshape(leaf, (K, -1)) for leaf in jax.tree.leaves(result.vectors)])
    residuals = vectors @ hessian - np.asarray(result.values)[:, None] * vectors
    np.testing.assert_allclose(result.residuals, np.linalg.norm(residuals, axis=1), atol=5e-6)


def test_float64_under_jit_and_vmap(quadratic):
    with jax.enable_x64(True):
        loss, x = quadratic(SPECTRA["repeats above a continuum"])

        def solve(factor):
            return hessian_eigenvalues(lambda x: factor * loss(x), x, K, key=KEY)

        results = jax.jit(jax.vmap(solve))(jnp.array([2.0, jnp.nan]))
        np.testing.assert_allclose(results.values[0, :7], [10] * 5 + [8] * 2, atol=1e-12)
        assert results.converged.tolist() == [True, False]
        assert np.isnan(results.values[1]).all()


def test_says_when_it_has_not_converged(quadratic):
    with pytest.warns(UserWarning, match="not converged"):
        result = hessian_eigenvalues(*quadratic(np.arange(SIZE)), K, key=KEY, rtol=1e-12)
    assert not result.converged
    assert "converged False" in repr(result)


def test_every_eigenvalue_of_a_small_pytree_but_none_of_its_frozen_part():
    params = {"a": 1.0, "b": [2.0, 3.0], "c": models.Frozen(jnp.ones(2))}

    def loss(p):
        return p["a"] ** 2 - (p["b"] ** 2).sum() + 9 * (p["c"].value ** 2).sum()

    np.testing.assert_allclose(hessian_eigenvalues(loss, params, 3, key=KEY).values, [2, -2, -2])
    with pytest.raises(ValueError, match="at most the number of parameters, 3, got 4"):
        hessian_eigenvalues(loss, params, 4, key=KEY)


def test_memory_follows_the_batch_and_not_the_data():
    def loss(w, x):
        return jnp.mean(jnp.tanh(x @ w) ** 2)

    def scratch(x, batch_size):
        def top(w, x):
            return flatness.hessian_trace(flatness.BatchedLoss(loss, x, batch_size), w, key=KEY)

        compiled = jax.jit(top).lower(np.ones((1, 500), "f"), x).compile()
        return compiled.memory_analysis().temp_size_in_bytes

    one_activation = 100_000 * 500 * 4
    assert scratch(np.ones((100_000, 1), "f"), 100) < one_activation / 20


@pytest.mark.parametrize(
    ("loss", "params", "k", "message"),
    [
        (jnp.sum, [1.0], 0, "k must be a whole number"),
        (jnp.square, [1.0, 2.0], 1, "loss must return one real number"),
        (lambda x: jnp.log(x).sum(), [-1.0], 1, "loss must be finite at params, got nan"),
        (jnp.sum, [np.nan], 1, "params must be finite"),
        (jnp.sum, eqx.nn.Identity(), 1, "params must be an array"),
    ],
)
def test_bad_input(loss, params, k, message):
    with pytest.raises(ValueError, match=message):
        hessian_eigenvalues(loss, params, k, key=KEY)
