"""The local learning coefficient: half the number of dimensions that the loss holds."""

import equinox as eqx
from jaxtyping import Array, Bool, Float, PRNGKeyArray, PyTree, ScalarLike

from .. import _state
from .._execution import compiled
from .._status import show
from . import _chains
from ._estimate import Estimate
from ._objective import Loss, Objective, finite, objective


class LearningCoefficient(eqx.Module):
    """The coefficient as `value` ± `stderr`, and the conditions under which it was measured."""

    value: Float[Array, ""]
    stderr: Float[Array, ""]
    temperature: Float[Array, ""]
    confinement: Float[Array, ""]
    ok: Bool[Array, ""]
    """The chains mixed and stayed in the basin."""
    diagnostics: _chains.Diagnostics

    def __repr__(self) -> str:
        return (
            f"Learning coefficient {Estimate(self.value, self.stderr)} "
            f"at θ = {show(self.temperature)}, γ = {show(self.confinement)}\n  {self.diagnostics}"
        )


def learning_coefficient(
    loss: Loss,
    params: PyTree,
    *,
    temperature: ScalarLike,
    confinement: ScalarLike,
    dt: ScalarLike,
    steps: int = 10_000,
    n_paths: int = 8,
    key: PRNGKeyArray,
) -> LearningCoefficient:
    r"""The local learning coefficient, by Langevin sampling around a minimum.

    $$\hat\lambda = \frac{\mathbb{E}[f] - f(x^*)}{\theta}, \qquad
    p(x) \propto e^{-(f(x) + \gamma |x - x^*|^2 / 2) / \theta}$$

    A quadratic well gives $\frac12 \sum_i \lambda_i / (\lambda_i + \gamma)$. The convention
    $e^{-b f - \gamma' |x - x^*|^2/2}$ is `temperature=1/b, confinement=γ'/b`.

    Args:
        confinement: γ, in the units of the Hessian.
        dt: stable below 2 over the largest curvature that a chain meets.
        steps: of each chain, rounded up to a multiple of 20; the first fifth is discarded.
            Flat directions mix once `steps * dt * confinement` is about 30.
    """
    settings = _chains.sampler(temperature, confinement, dt, steps, n_paths)
    key = _state.typed_key(key)
    return _sample(finite(objective(loss, params)), settings, key)


@compiled
def _sample(
    problem: Objective, settings: _chains.Sampler, key: PRNGKeyArray
) -> LearningCoefficient:
    rise, diagnostics = _chains.mean_rise(problem, settings, key)
    theta, gamma = settings.temperature, settings.confinement
    value, stderr = rise.value / theta, rise.stderr / theta
    return LearningCoefficient(value, stderr, theta, gamma, diagnostics.ok, diagnostics)
