"""What every plot needs."""

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEGEND_ENTRIES = 10


def axes_or_new(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=(6, 4.2), layout="constrained")[1]


def graded_styles(name: str, values: np.ndarray) -> list[dict[str, Any]]:
    """A colour for each of these ascending values, and labels for as many as a legend holds."""
    import matplotlib

    colors = matplotlib.colormaps["viridis"](np.linspace(0, 0.9, len(values)))
    named = np.linspace(0, len(values) - 1, _LEGEND_ENTRIES).round()
    return [
        {"color": color, "label": f"{name} {value:.4g}" if index in named else None}
        for index, (value, color) in enumerate(zip(values, colors, strict=True))
    ]


def literal(text: object) -> str:
    """A user's text, safe from being read as mathematics."""
    return str(text).replace("$", r"\$")
