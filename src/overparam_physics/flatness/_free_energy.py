"""The free energy of a minimum, tethered so that flat directions don't make it infinite."""

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, PRNGKeyArray, PyTree, ScalarLike

from .. import _checks, _state
from .._execution import compiled
from .._status import show
from . import _chains
from ._estimate import Estimate, mean_of
from ._objective import Loss, Objective, at_once, finite, in_blocks, objective
from ._spectrum import quadrature, signs, tridiagonal

_COUPLINGS = 8


class FreeEnergy(eqx.Module):
    """A free energy as `value` ± `stderr`, and the conditions under which it was measured."""

    value: Float[Array, ""]
    excess: Float[Array, ""]
    """`value` less that of a zero loss under the same tether: a flat direction adds nothing."""
    stderr: Float[Array, ""]
    temperature: Float[Array, ""]
    confinement: Float[Array, ""]
    ok: Bool[Array, ""]
    """H + γI is positive definite, or the chains mixed and stayed in the basin."""
    diagnostics: _chains.Diagnostics | None

    @property
    def local_entropy(self) -> Float[Array, ""]:
        r"""$-F/\theta$: the log of the weight of the minimum's vicinity."""
        return -self.value / self.temperature

    def __repr__(self) -> str:
        return (
            f"Free energy {Estimate(self.value, self.stderr)} (excess {show(self.excess)}) "
            f"at θ = {show(self.temperature)}, γ = {show(self.confinement)}"
        ) + ("" if self.diagnostics is None else f"\n  {self.diagnostics}")


def _of_tether(size: int, temperature: Array, stiffness: Array) -> Array:
    return size * temperature / 2 * jnp.log(stiffness / (2 * jnp.pi * temperature))


def harmonic_free_energy(
    loss: Loss,
    params: PyTree,
    *,
    temperature: ScalarLike,
    confinement: ScalarLike,
    key: PRNGKeyArray,
    probes: int = 16,
    steps: int = 128,
) -> FreeEnergy:
    r"""The local free energy, with the loss expanded to second order.

    $$F = f(x^*) - \tfrac12 g^\top (H + \gamma I)^{-1} g
    + \frac\theta2 \log\det\frac{H + \gamma I}{2\pi\theta}$$

    Exact where there are at most `probes * steps` parameters. Beyond that it is Lanczos
    quadrature, and `stderr` includes the change over the second half of the steps. If
    $H + \gamma I$ isn't positive definite it raises, or under `jit` gives NaN and `ok=False`.
    """
    theta = _state.scalar("temperature", temperature, positive=True)
    gamma = _state.scalar("confinement", confinement)
    probes = _checks.count("probes", probes, minimum=2)
    steps, key = _checks.count("steps", steps, minimum=2), _state.typed_key(key)
    problem = finite(objective(loss, params))
    result, least = _harmonic(problem, theta, gamma, probes, steps, key)
    if not _checks.is_traced(result) and not result.ok:
        raise ValueError(
            f"H + γI must be positive definite, but the Hessian has an eigenvalue of {least:.3g} "
            f"or less, and confinement is {confinement:.3g}; raise it, or use sampled_free_energy"
        )
    return result


@compiled
def _harmonic(
    problem: Objective, theta: Array, gamma: Array, probes: int, steps: int, key: PRNGKeyArray
) -> tuple[FreeEnergy, Array]:
    center, size = problem.center, problem.size
    floor, gradient = jax.value_and_grad(problem)(center)
    # Logs are taken relative to γ, or the excess would be lost in the rounding of the rest.
    unit = jnp.where(gamma > 0, gamma, 1)

    def entropic(nodes: Array) -> Array:
        return theta / 2 * jnp.log1p((nodes + (gamma - unit)) / unit)

    if size <= probes * steps:
        nodes, axes = jnp.linalg.eigh(problem.dense_hessian())
        slide = jnp.sum((gradient @ axes) ** 2 / (nodes + gamma)) / 2
        change, stderr = entropic(nodes).sum() - slide, jnp.zeros_like(slide)
    else:
        multiply = problem.hessian()

        def run(numbers: Array) -> tuple[Array, Array]:
            rows = jnp.where(numbers[:, None] == 0, gradient, signs(key, numbers, center))
            return tridiagonal(multiply, rows, steps)

        # On a core, these long recurrences run a quarter faster one at a time.
        diagonals, links = in_blocks(run, jnp.arange(probes + 1), at_once(size, on_a_core=1))

        def after(steps: int) -> tuple[Estimate, Array]:
            nodes, weights = quadrature(diagonals[:, :steps], links[:, :steps])
            nodes = nodes.at[0].set(jnp.where(gradient.any(), nodes[0], nodes[1]))
            slide = jnp.sum(gradient**2) * jnp.sum(weights[0] / (nodes[0] + gamma)) / 2
            return mean_of(size * jnp.sum(weights * entropic(nodes), axis=1)[1:] - slide), nodes

        (full, nodes), (half, _) = after(steps), after(steps // 2)
        change, stderr = full.value, jnp.hypot(full.stderr, full.value - half.value)
    # Rounding leaves a zero eigenvalue on either side of zero.
    ok = nodes.min() + gamma > jnp.finfo(nodes.dtype).eps * jnp.abs(nodes).max()
    change = jnp.where(ok, floor + change, jnp.nan)
    value = change + _of_tether(size, theta, unit)
    excess = change + jnp.where(gamma > 0, 0, jnp.inf)
    return FreeEnergy(value, excess, stderr, theta, gamma, ok, None), nodes.min()


def sampled_free_energy(
    loss: Loss,
    params: PyTree,
    *,
    temperature: ScalarLike,
    confinement: ScalarLike,
    dt: ScalarLike,
    steps: int = 10_000,
    n_paths: int = 8,
    key: PRNGKeyArray,
) -> FreeEnergy:
    r"""The local free energy, by Langevin sampling.

    $$e^{-F/\theta} = \int e^{-(f(x) + \gamma |x - x^*|^2 / 2) / \theta}\,dx$$

    The loss is switched on gradually: $F - F_\text{tether} = \int_0^1 \mathbb{E}_s[f]\,ds$,
    with $sf$ in place of $f$. The arguments are those of `learning_coefficient`, and the cost
    is eight times as much, for eight values of $s$.
    """
    settings = _chains.sampler(temperature, confinement, dt, steps, n_paths)
    key = _state.typed_key(key)
    return _integrate(finite(objective(loss, params)), settings, key)


@compiled
def _integrate(problem: Objective, settings: _chains.Sampler, key: PRNGKeyArray) -> FreeEnergy:
    theta, gamma, dtype = settings.temperature, settings.confinement, problem.center.dtype
    # A mode of curvature λ sets in at s = γ/λ, and a stable step means λ < 2/dt. So the
    # integrand is smooth in u = log(1 + s/(γ dt)).
    onset = gamma * settings.dt
    nodes, weights = np.polynomial.legendre.leggauss(_COUPLINGS)
    half = jnp.log1p(1 / onset) / 2
    couplings = (onset * jnp.expm1(half * (nodes + 1))).astype(dtype)
    weights = (weights * half * (couplings + onset)).astype(dtype)
    rises, checks = lax.map(
        lambda pair: _chains.mean_rise(problem, settings, *pair),
        (jr.split(key, _COUPLINGS), couplings),
    )
    excess = problem(problem.center) + weights @ rises.value
    # At weak coupling the chains are meant to roam.
    diagnostics = _chains.Diagnostics(checks.r_hat.max(), checks.left_basin[-1])
    value = excess + _of_tether(problem.size, theta, gamma)
    stderr = jnp.linalg.norm(weights * rises.stderr)
    return FreeEnergy(value, excess, stderr, theta, gamma, diagnostics.ok, diagnostics)
