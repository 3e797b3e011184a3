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


def _eliminate(rates: np.ndarray, leak: np.ndarray, panel: range, width: int) -> None:
    """Replace a panel's rates by its factors, and pass the routes through it to later cells."""
    for cell in panel:
        done, rest = slice(panel.start, cell), slice(cell + 1, cell + 1 + width)
        shares, onward, inward = rates[cell, done], rates[cell, rest], rates[rest, cell]
        onward += shares @ rates[done, rest]
        inward += rates[rest, done] @ rates[done, cell]
        leak[cell] += shares @ leak[done]
        pivot = leak[cell] + onward.sum()
        inward /= pivot
        rates[cell, cell] = -pivot
    # Nearly all the arithmetic is this one product.
    done, rest = slice(panel.start, panel.stop), slice(panel.stop, panel.stop + width)
    rates[rest, rest] += rates[rest, done] @ rates[done, rest]
    leak[rest] += rates[rest, done] @ leak[done]


class Elimination:
    r"""The LU factors of $\mathrm{diag}(\text{leak}) - Q$, where $Q$ generates the jumps."""

    def __init__(self, jumps: Jumps, leak: np.ndarray) -> None:
        cells, width = len(leak), max(offset for offset, _ in jumps)
        panel = max(8, width // 4)
        reach = width + panel
        band = np.zeros((cells + reach, 2 * reach + 1))
        for offset, rates in jumps:
            band[:cells, reach + offset] += rates
        # The band seen as the full matrix of rates; only entries within it are ever touched.
        strides = 2 * reach * band.itemsize, band.itemsize
        rates = as_strided(band[0, reach:], (len(band), len(band)), strides)
        leak = np.concatenate([leak, np.zeros(width)])
        with np.errstate(all="ignore"):  # a cell with no way out shows in `solve`
            for first in range(0, cells, panel):
                _eliminate(rates, leak, range(first, min(first + panel, cells)), width)
        flat = np.negative(band, out=band).ravel()
        # Both factors, transposed, in BLAS's layout for a band.
        self._lower, self._upper = (
            flat[start:][: band[:cells].size].reshape(cells, -1).T for start in (panel, reach)
        )
        self._width = width

    def solve(self, right: np.ndarray, *, transposed: bool = False) -> np.ndarray:
        from scipy.linalg.blas import dtbsv  # pyright: ignore[reportAttributeAccessIssue]

        factors = [{"a": self._lower, "diag": 1}, {"a": self._upper, "lower": 1}]
        solution = right
        for factor in reversed(factors) if transposed else factors:
            solution = dtbsv(self._width, x=solution, trans=not transposed, **factor)
        if not np.isfinite(solution).all():
            raise ValueError(
                "the time to cross a barrier overflows float64 at this temperature; "
                "eyring_kramers(..., log=True) is accurate there"
            )
        return solution
