"""What every plot needs."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def axes_or_new(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=(6, 4.2), layout="constrained")[1]


def literal(text: object) -> str:
    """A user's text, safe from being read as mathematics."""
    return str(text).replace("$", r"\$")
