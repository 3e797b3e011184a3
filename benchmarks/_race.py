"""Timing several ways to do the same work."""

import time

import jax


def race(title, work, peers, ours, repeats=2):
    """Print millions of `work` a second and the first call's seconds. Return each one's result."""
    results, rates, cells = {}, {}, []
    for name, call in (peers | ours).items():
        seconds = []
        for _ in range(1 + repeats):
            began = time.perf_counter()
            results[name] = jax.block_until_ready(call())
            seconds.append(time.perf_counter() - began)
        rates[name] = work / min(seconds[1:]) / 1e6
        gain = f", {rates[name] / max(rates[peer] for peer in peers):.1f}×" if name in ours else ""
        cells.append(f"{name} {rates[name]:.3g}{gain} ({seconds[0]:.1f} s)")
    print(f"| {title} | {' | '.join(cells)} |", flush=True)
    return results
