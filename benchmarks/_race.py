"""Timing several ways to do the same work."""

import time

import jax
import numpy as np


def timed(call):
    """The seconds that `call()` takes, and its result."""
    began = time.perf_counter()
    result = jax.block_until_ready(call())
    return time.perf_counter() - began, result


def alternate(calls, rounds):
    """Each call's seconds in a first round and in `rounds` more, and its last result.

    The calls take turns, so that a drift in the machine's speed touches all alike.
    """
    seconds, results = {name: [] for name in calls}, {}
    for _ in range(1 + rounds):
        for name, call in calls.items():
            elapsed, results[name] = timed(call)
            seconds[name].append(elapsed)
    return {name: np.array(times) for name, times in seconds.items()}, results


def ratio(theirs, ours):
    """The median and the range of the speed-up, from the seconds of the same rounds."""
    ratios = np.divide(theirs, ours)
    digits = 2 if np.median(ratios) < 10 else 0
    return f"{np.median(ratios):.{digits}f}× ({ratios.min():.{digits}f}–{ratios.max():.{digits}f})"


def race(title, work, peers, ours, rounds=3):
    """Print a row, and return each one's result.

    A cell has millions of `work` a second, for `ours` the speed-up over the fastest peer, and the
    seconds of the first call.
    """
    seconds, results = alternate(peers | ours, rounds)
    fastest = min((seconds[name][1:] for name in peers), key=np.median)
    cells = [
        f"{name} {work / np.median(times[1:]) / 1e6:.3g}"
        + f", {ratio(fastest, times[1:])}" * (name in ours)
        + f", first {times[0]:.1f} s"
        for name, times in seconds.items()
    ]
    print(f"| {title} | {' | '.join(cells)} |", flush=True)
    return results
