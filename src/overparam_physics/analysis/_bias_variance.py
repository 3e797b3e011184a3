"""The squared error as bias and variance, and the variance by its source."""

import math
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float

from ._sweep import require

if TYPE_CHECKING:
    import xarray as xr

_STREAMS = ("init", "data", "noise", "order", "optimizer")
_JACKKNIFE_GROUPS = 10

Subset = tuple[int, ...]


def _subsets(count: int) -> list[Subset]:
    return [s for size in range(count + 1) for s in combinations(range(count), size)]


def _terms(
    errors: Float[np.ndarray, "*replicas seed sample output"],
) -> Float[np.ndarray, "subset seed sample"]:
    """The squared bias, then the variance due to each set of sources and to no smaller set.

    Two runs that share the sources in A and differ in the rest have errors whose product has
    the mean E[E[error | A]²]. Averaging over all such pairs is what makes this unbiased.
    """
    sizes = errors.shape[:-3]
    subsets, axes = _subsets(len(sizes)), tuple(range(len(sizes)))
    sharing = {}  # the sum over pairs that share at least these sources
    for shared in subsets:
        sums = errors.sum(tuple(set(axes) - set(shared)), keepdims=True)
        sharing[shared] = (sums**2).sum(axes).mean(-1)
    means = {}
    for a in subsets:
        total = sum((-1) ** (len(b) - len(a)) * sharing[b] for b in subsets if {*b} >= {*a})
        means[a] = total / math.prod(n if i in a else n * (n - 1) for i, n in enumerate(sizes))
    return np.array(
        [
            sum((-1) ** (len(a) - len(b)) * means[b] for b in subsets if {*b} <= {*a})
            for a in subsets
        ]
    )


def _estimate(errors: np.ndarray, weights: Float[np.ndarray, "part subset"]) -> np.ndarray:
    """Weighted sums of the terms, and their standard errors."""
    parts = np.tensordot(weights, _terms(errors), 1)
    variance = np.zeros(len(weights))
    for means in (parts.mean(2), parts.mean(1)):  # of each seed, and of each test sample
        if means.shape[1] > 1:
            variance += means.var(axis=1, ddof=1) / means.shape[1]
    for axis, size in enumerate(errors.shape[:-3]):
        if size < 3:  # a jackknife would leave one replica, which has no variance
            return np.stack([parts.mean((1, 2)), np.full(len(weights), np.nan)])
        groups = np.array_split(np.arange(size), min(size, _JACKKNIFE_GROUPS))
        left = [weights @ _terms(np.delete(errors, group, axis)).mean((1, 2)) for group in groups]
        variance += (len(groups) - 1) * np.var(left, axis=0)
    return np.stack([parts.mean((1, 2)), np.sqrt(variance)])


def bias_variance(result: "xr.Dataset") -> "xr.Dataset":
    r"""Split the final models' squared test error, without bias from two replicas up.

    $$\text{risk} = \text{bias}^2 + \sum_{\emptyset \ne A \subseteq \text{sources}} V_A$$

    $V_A$ is the variance that needs every source in $A$ and no other, so no order of
    conditioning has to be chosen. The sources are the sweep's `streams`; a stream that isn't
    among them is held fixed, and so counts as bias. Without any, the one source is `seed`.

    Returns:
        `risk`, `bias_squared` and `variance`; `variance_term`, each $V_A$ along `term`; and
        `variance_from` along `source`, in which the sources of a term share it equally. Each
        has a `_stderr`, a jackknife that errs on the large side and needs three replicas.
        An unbiased estimate of a small part can be negative. A diverged run makes `risk`
        infinite and its parts NaN.
    """
    import xarray as xr

    require(result, "predictions", "targets", hint="; sweep with keep_predictions=True")
    predictions, targets = result["predictions"], result["targets"]
    if "output" in predictions.dims and "output" not in targets.dims:
        raise ValueError("bias_variance splits a squared error, but these targets are classes")
    streams = [name for name in _STREAMS if result.sizes.get(f"{name}_seed", 1) > 1]
    sources, replicas = streams or ["seed"], [f"{name}_seed" for name in streams] or ["seed"]
    if result.sizes.get(replicas[0], 1) < 2:
        raise ValueError("bias_variance needs two seeds, or two replicas of one of the streams")
    varying = [dim for dim in replicas if dim in targets.dims]
    if (targets.max(varying) > targets.min(varying)).any():
        raise ValueError(
            f"the test samples differ along {varying}, so predictions can't be compared; "
            "vary the data with streams={'data': ...}, which holds the test split still"
        )

    errors = predictions.astype(float) - targets
    inner = [*replicas, *(d for d in ("seed", "sample", "point", "output") if d not in replicas)]
    errors = errors.transpose(..., *(dim for dim in inner if dim in errors.dims))
    grid = errors.isel({dim: 0 for dim in inner if dim in errors.dims}, drop=True)
    seeds = errors.sizes.get("seed", 1) if streams else 1
    shape = (grid.size, *(errors.sizes[dim] for dim in replicas), seeds, errors.sizes["sample"], -1)

    subsets = _subsets(len(sources))
    each = np.eye(len(subsets))
    shares = [[(i in s) / max(len(s), 1) for s in subsets] for i in range(len(sources))]
    weights = np.vstack([each.sum(0), each[0], each[1:].sum(0), shares, each[1:]])
    with np.errstate(invalid="ignore", over="ignore"):
        table = np.array([_estimate(cell, weights) for cell in errors.values.reshape(shape)])
    table = table.reshape(*grid.shape, 2, -1)
    if "diverged" in result:
        diverged = result["diverged"].any([dim for dim in inner if dim in result["diverged"].dims])
        diverged = diverged.broadcast_like(grid).transpose(*grid.dims).values
        table[diverged] = np.nan
        table[..., 0, 0] = np.where(diverged, np.inf, table[..., 0, 0])

    columns = {
        "risk": (0, ()),
        "bias_squared": (1, ()),
        "variance": (2, ()),
        "variance_from": (np.s_[3 : 3 + len(sources)], ("source",)),
        "variance_term": (np.s_[3 + len(sources) :], ("term",)),
    }
    variables = {
        name + suffix: ((*grid.dims, *extra), table[..., row, column])
        for name, (column, extra) in columns.items()
        for row, suffix in enumerate(["", "_stderr"])
    }
    terms = [" × ".join(sources[i] for i in subset) for subset in subsets[1:]]
    return xr.Dataset(variables, grid.coords).assign_coords(source=sources, term=terms)
