"""What drivers that loop on the host show while they run, and leave when they are stopped."""

import warnings
from typing import Any


def progress_bar(total: float, unit: str, show: bool, done: float = 0) -> Any:
    """A bar for a terminal or a notebook."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress not found")  # then the bar is text
        from tqdm.auto import tqdm

    layout = "{l_bar}{bar}| {n:.0f}/{total:.0f} {unit}s [{elapsed}<{remaining}{postfix}]"
    return tqdm(
        total=total, initial=done, unit=unit, disable=not show, bar_format=layout, smoothing=0.05
    )


def attach_result(error: BaseException, result: Any) -> None:
    """Keep the finished work reachable from the exception that ends the call."""
    error.result = result  # pyright: ignore[reportAttributeAccessIssue]
    error.add_note(
        "The work so far is in this exception's `result`; at a prompt, `sys.last_value.result`."
    )
