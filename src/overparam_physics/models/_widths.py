"""Choosing widths by parameter count."""

import bisect
import functools
from collections.abc import Callable

import numpy as np
from jaxtyping import PyTree

from .. import _checks
from ._networks import DeepONet
from ._parameters import count_parameters, outline

Builder = Callable[..., PyTree]
_MAX_WIDTH = 2**30


def _paper_deeponet(width: int, **key: PyTree) -> DeepONet:
    return DeepONet(width=width, **key)


@functools.lru_cache(maxsize=1024)
def _size(model: Builder, width: int) -> int:
    return count_parameters(outline(model, width))


def width_for(n_parameters: float, model: Builder = _paper_deeponet) -> int:
    """The width at which `model(width, *, key)` has nearest to this many parameters.

    The default model is paper 1's DeepONet.
    """
    target = _checks.number("n_parameters", n_parameters, positive=True)
    size = functools.partial(_size, model)
    high = 1
    while size(high) < target:
        high *= 2
        if high > _MAX_WIDTH:
            raise ValueError(f"no width gives the model n_parameters={n_parameters}")
    above = bisect.bisect_left(range(high + 1), target, lo=high // 2 + 1, key=size)
    return min(max(above - 1, 1), above, key=lambda width: abs(np.log(size(width) / target)))


def log_spaced_widths(
    smallest: float, largest: float, count: int, model: Builder = _paper_deeponet
) -> list[int]:
    """Widths evenly spaced in log parameter count, between two counts.

    Fewer than `count` come back where neighbours round to the same width.
    """
    smallest = _checks.number("smallest", smallest, positive=True)
    if _checks.number("largest", largest) < smallest:
        raise ValueError(f"largest must be at least smallest={smallest:g}, got {largest!r}")
    sizes = np.geomspace(smallest, largest, _checks.count("count", count))
    return sorted({width_for(size, model) for size in sizes})
