"""What a run's trace tells before anything compiles."""

from collections.abc import Iterator

from jax.extend.core import Jaxpr, JaxprEqn, subjaxprs

from .._execution import on_cpu
from ._memory import nbytes

_FACTORISATIONS = {
    *("cholesky", "eig", "eigh", "geqp3", "geqrf", "hessenberg", "householder_product", "lu"),
    *("qr", "schur", "svd", "triangular_solve", "tridiagonal", "tridiagonal_solve"),
}


def _equations(jaxpr: Jaxpr) -> Iterator[JaxprEqn]:
    yield from jaxpr.eqns
    for inner in subjaxprs(jaxpr):
        yield from _equations(inner)


def working_memory(jaxpr: Jaxpr) -> int:
    """Bytes, guessed from the largest value anywhere in the trace."""
    values = (variable for equation in _equations(jaxpr) for variable in equation.outvars)
    return 3 * max((nbytes(value.aval) for value in values), default=0)


def can_batch(jaxpr: Jaxpr) -> bool:
    """On the CPU, batched LAPACK calls wait on XLA's own threads, and deadlock once all wait."""
    names = (equation.primitive.name for equation in _equations(jaxpr))
    return not on_cpu() or _FACTORISATIONS.isdisjoint(names)
