"""Data sets from the user's arrays."""

from typing import Any, Literal, overload

import jax
import jax.random as jr
import numpy as np
from jaxtyping import PRNGKeyArray

from .. import _checks, _state
from ._conversion import as_inputs, as_numbers, check_resolved, to_device
from ._dataset import Dataset, Split
from ._scaling import Standardized, standardized

Layout = Literal["paired", "aligned"]
Samples = tuple[Any, Any]


@overload
def from_arrays(
    train: Samples,
    test: Samples | float,
    validation: Samples | float | None = None,
    *,
    layout: Layout | None = None,
    classes: int | None = None,
    standardize: Literal[True, "inputs"],
    key: PRNGKeyArray | None = None,
) -> Standardized: ...


@overload
def from_arrays(
    train: Samples,
    test: Samples | float,
    validation: Samples | float | None = None,
    *,
    layout: Layout | None = None,
    classes: int | None = None,
    standardize: bool = False,
    key: PRNGKeyArray | None = None,
) -> Dataset: ...


def from_arrays(
    train: Samples,
    test: Samples | float,
    validation: Samples | float | None = None,
    *,
    layout: Layout | None = None,
    classes: int | None = None,
    standardize: bool | Literal["inputs"] = False,
    key: PRNGKeyArray | None = None,
) -> Dataset:
    """A data set from NumPy or JAX arrays, lists or pandas objects, matched by position.

    Each split is `(inputs, targets)`. With k outputs, the targets have a last axis of k more.

    | Layout | `inputs` | `targets` |
    | --- | --- | --- |
    | plain | x (n, features) | (n,) |
    | `"paired"` | the tuple of u (n, sensors) and t (n, d) | (n,) |
    | `"aligned"` | the tuple of u (n, sensors) and shared t (p, d) | (n, p) |

    Args:
        train: the training samples, or all samples if other splits are fractions.
        test: samples, or the fraction of `train` to hold out at random, with `key`. Samples with
            the same input function stay on one side.
        validation: likewise, or None.
        layout: needed only where the shapes fit both.
        classes: the number of classes, if the targets are labels 0, 1, ...
        standardize: scale inputs and targets, or `"inputs"` alone, to zero mean and unit
            variance on the training split. Errors are then in these units, and the result is
            `Standardized`, which converts new inputs and predictions.
    """
    _state.choice("layout", layout, (None, "paired", "aligned"))
    _state.choice("standardize", standardize, (False, True, "inputs"))
    classes = None if classes is None else _checks.count("classes", classes, minimum=2)
    given = {"train": train, "test": test}
    if validation is not None:
        given["validation"] = validation
    fractions = {
        name: _checks.number(name, value, positive=True)
        for name, value in given.items()
        if name != "train" and not _checks.is_many(value)
    }
    arrays = {name: _read(name, value) for name, value in given.items() if name not in fractions}
    _check_columns({name: given[name] for name in arrays})
    aligned = _is_aligned(arrays, layout)
    splits = {name: _split(name, *pair, aligned, classes) for name, pair in arrays.items()}
    _check_alike(splits)
    if fractions:
        splits |= _hold_out(splits["train"], fractions, key)
    if not standardize or standardize == "inputs":
        check_resolved("train targets", np.asarray(splits["train"].targets))
    if standardize:
        return standardized(splits, classes, targets=standardize != "inputs" and classes is None)
    inputs = jax.tree.leaves(splits["train"].inputs)
    parts = ["inputs"] if len(inputs) == 1 else ["functions u", "points t"]
    for part, array in zip(parts, inputs, strict=True):
        check_resolved(f"train {part}", array)
    return Dataset(**jax.tree.map(to_device, splits), classes=classes)


def _read(name: str, samples: Any) -> Samples:
    if not isinstance(samples, tuple | list) or len(samples) != 2:
        raise ValueError(f"{name} must be the pair (inputs, targets), got {type(samples).__name__}")
    inputs, targets = samples
    if isinstance(inputs, list) and len(inputs) == 2 and len(targets) != 2:
        raise ValueError(
            f"{name} inputs is a list of two; give functions and points as a tuple (u, t)"
        )
    return as_inputs(name, inputs), as_numbers(f"{name} targets", targets)


def _check_columns(given: dict[str, Any]) -> None:
    """Tables are read by position, so reordered columns would be silently wrong."""

    def tables(samples: Samples) -> list[Any]:
        inputs, targets = samples
        return [*inputs, targets] if isinstance(inputs, tuple) else [inputs, targets]

    for name, samples in given.items():
        for ours, theirs in zip(tables(given["train"]), tables(samples), strict=False):
            expected, found = (list(getattr(table, "columns", [])) for table in (ours, theirs))
            if expected and found and expected != found:
                raise ValueError(f"{name} has the columns {found}, but train has {expected}")


def _is_aligned(arrays: dict[str, Samples], layout: Layout | None) -> bool:
    pairs = [(*inputs, y) for inputs, y in arrays.values() if isinstance(inputs, tuple)]
    if layout and not pairs:
        raise ValueError(f"layout={layout!r} needs inputs given as the tuple (u, t)")
    if layout or not pairs:
        return layout == "aligned"
    paired = all(len(t) == len(u) for u, t, _ in pairs)
    aligned = all(y.shape[1:2] == (len(t),) for _, t, y in pairs)
    if paired and aligned:
        u, t, y = pairs[0]
        raise ValueError(
            f"u {u.shape}, t {t.shape} and targets {y.shape} fit two layouts: pass "
            "layout='aligned' if all functions share the points, or layout='paired' if each has "
            "one point and several outputs"
        )
    return aligned


def _split(
    name: str, inputs: Any, targets: np.ndarray, aligned: bool, classes: int | None
) -> Split:
    shapes = f"inputs {jax.tree.map(np.shape, inputs)} and targets {targets.shape}"
    per_sample = [inputs[0]] if aligned else jax.tree.leaves(inputs)
    if any(len(array) != len(targets) for array in per_sample):
        raise ValueError(
            f"{name} has {shapes}, whose lengths differ; each needs a row per sample, "
            "except the shared points of aligned targets"
        )
    if aligned and targets.shape[1:2] != (len(inputs[1]),):
        raise ValueError(f"{name} has {shapes}; aligned targets need a column per point")
    sample_axes = 1 + aligned
    if targets.shape[sample_axes:] == (1,):
        targets = targets[..., 0]
    if targets.ndim > sample_axes + (classes is None):
        wanted = "one label" if classes else "a number or a vector"
        raise ValueError(f"{name} has {shapes}; each target must be {wanted}")
    if classes:
        wrong = np.argwhere((targets != targets.round()) | (targets < 0) | (targets >= classes))
        if len(wrong):
            raise ValueError(
                f"{name} targets hold {targets[tuple(wrong[0])]} at row {wrong[0, 0]}; "
                f"with classes={classes} the labels are 0 to {classes - 1}"
            )
        targets = targets.astype(np.int32)
    return Split(inputs, targets, aligned)  # pyright: ignore[reportArgumentType]


def _check_alike(splits: dict[str, Split]) -> None:
    def sample_shapes(split: Split) -> Any:
        inputs = jax.tree.map(lambda array: array.shape[1:], split.inputs)
        return inputs, split.targets.shape[1 + split.aligned :]

    for name, split in splits.items():
        found, expected = sample_shapes(split), sample_shapes(splits["train"])
        if found != expected:
            raise ValueError(
                f"a {name} sample has (inputs, target) shapes {found}, a train sample {expected}"
            )


def _groups(samples: Split) -> np.ndarray:
    """A number for each sample, which those with the same input function share."""
    if not isinstance(samples.inputs, tuple):
        return np.arange(len(samples))
    rows = np.asarray(samples.inputs[0]) + 0.0  # -0.0 becomes 0.0
    numbers: dict[int, int] = {}  # by hash: a collision only keeps two functions together
    return np.array([numbers.setdefault(hash(row.tobytes()), len(numbers)) for row in rows])


def _hold_out(
    samples: Split, fractions: dict[str, float], key: PRNGKeyArray | None
) -> dict[str, Split]:
    if key is None:
        raise ValueError(f"holding out the fractions {fractions} needs key=jax.random.key(seed)")
    groups = _groups(samples)
    n_groups = int(groups.max()) + 1
    sizes = {name: round(fraction * n_groups) for name, fraction in fractions.items()}
    sizes["train"] = n_groups - sum(sizes.values())
    # Shuffled, so that the first n training samples are a fair subset of sorted data.
    entropy = np.asarray(jr.bits(_state.typed_key(key), (4,), np.uint32))
    rank = np.random.default_rng(entropy).permutation(n_groups)
    order = np.argsort(rank[groups], kind="stable")
    ranks, first, splits = rank[groups][order], 0, {}
    for name, size in sizes.items():
        if size < 1:
            raise ValueError(
                f"the {name} split would be empty: {fractions} of {n_groups} distinct inputs"
            )
        splits[name] = samples.take(order[(ranks >= first) & (ranks < first + size)])
        first += size
    return splits
