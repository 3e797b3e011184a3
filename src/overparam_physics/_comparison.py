"""Comparing descriptions of experiments: settings exactly, and numbers within rounding."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

_BLOCKS = 512
_GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Approx:
    """Numbers that another device or version may round differently."""

    values: ArrayLike
    rtol: float = 0
    atol: ArrayLike = 0

    def matches(self, stored: Any) -> bool:
        return np.shape(stored) == np.shape(self.values) and np.allclose(
            self.values, stored, self.rtol, np.asarray(self.atol), equal_nan=True
        )


def sketch(array: ArrayLike) -> Approx:
    """At most 513 numbers, one of which moves if any entry does."""
    rows = np.atleast_1d(np.asarray(array))
    if rows.size == 0:
        return Approx([])
    blocks = np.array_split(rows.reshape(len(rows), -1), min(len(rows), _BLOCKS))

    def floats(block: np.ndarray) -> np.ndarray:
        return np.nan_to_num(block.astype(float), nan=0.5, posinf=1.5, neginf=-1.5)

    # Columns count equally whatever their units, unless they hold only rounding errors.
    scale = np.sqrt(np.sum([np.square(floats(block)).sum(0) for block in blocks], 0) / len(rows))
    scale = np.maximum(scale, max(np.median(scale) / 100, 1e-30))
    weights = 1 + np.arange(blocks[0].size) * _GOLDEN_RATIO % 1
    sums = [(floats(b) / scale).ravel() @ weights[: b.size] / b.size**0.5 for b in blocks]
    return Approx([np.log(scale).mean(), *sums], rtol=1e-6, atol=5e-5)


def as_json(entries: dict[str, Any]) -> dict[str, Any]:
    return {
        name: np.asarray(entry.values, float).tolist() if isinstance(entry, Approx) else entry
        for name, entry in entries.items()
    }


def differences(stored: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """One line for each entry that both have, and that differs."""
    lines = []
    for name, entry in now.items():
        if name not in stored:
            continue
        if not isinstance(entry, Approx):
            if entry != stored[name]:
                lines.append(f"{name}: {stored[name]} in the store, {entry} now")
        elif not entry.matches(stored[name]):
            lines.append(f"{name}: the values differ beyond rounding")
    return lines
