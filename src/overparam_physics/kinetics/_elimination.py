"""Linear solves for a Markov chain on a grid, accurate at any temperature.

An ordinary solver takes each pivot as a difference of jump rates, and loses the escape rate in
rounding once a barrier passes about 25 temperatures. Grassmann, Taksar and Heyman's elimination
takes it as the sum of the rates out of a cell. Nothing is subtracted, so each entry of a solution
has full relative accuracy, and a positive right side gives a positive solution.
"""

import numpy as np
from numpy.lib.stride_tricks import as_strided

Jumps = list[tuple[int, np.ndarray]]
"""Pairs of an offset, and each cell's rate of jumping by that offset in the flattened grid."""


class Elimination:
    r"""The LU factors of $\mathrm{diag}(\text{leak}) - Q$, where $Q$ generates the jumps."""

    def __init__(self, jumps: Jumps, leak: np.ndarray) -> None:
        cells, width = len(leak), max(offset for offset, _ in jumps)
        band = np.zeros((cells + width, 2 * width + 1))
        for offset, rates in jumps:
            band[:cells, width + offset] += rates
        # The band seen as the full matrix of rates; only entries within it are ever touched.
        strides = 2 * width * band.itemsize, band.itemsize
        rates = as_strided(band[0, width:], (len(band), len(band)), strides)
        leak = np.concatenate([leak, np.zeros(width)])
        self.lower = np.zeros((width + 1, cells), order="F")
        self.upper = np.zeros((width + 1, cells), order="F")  # transposed, so lower too
        with np.errstate(all="ignore"):  # a cell with no way out shows in `solve`
            for cell in range(cells):
                rest = slice(cell + 1, cell + 1 + width)
                onward = rates[cell, rest]
                pivot = leak[cell] + onward.sum()
                shares = rates[rest, cell] / pivot
                rates[rest, rest] += shares[:, None] * onward
                leak[rest] += shares * leak[cell]
                self.lower[1:, cell] = -shares
                self.upper[0, cell], self.upper[1:, cell] = pivot, -onward
        self.lower[0] = 1

    def solve(self, right: np.ndarray, *, transposed: bool = False) -> np.ndarray:
        from scipy.linalg.blas import dtbsv  # pyright: ignore[reportAttributeAccessIssue]

        first, second = (self.upper, self.lower) if transposed else (self.lower, self.upper)
        width = len(first) - 1
        solution = dtbsv(width, second, dtbsv(width, first, right, lower=1), lower=1, trans=1)
        if not np.isfinite(solution).all():
            raise ValueError(
                "the time to cross a barrier overflows float64 at this temperature; "
                "eyring_kramers(..., log=True) is accurate there"
            )
        return solution
