"""Data generation beside SciPy's `solve_ivp`, on the same functions and at equal accuracy.

    python benchmarks/equations.py

SciPy gets a plain-Python right-hand side (faster than NumPy on scalars), and its fastest
method at the loosest tolerance whose worst error is no more than ours, or than 1e-7.
"""

import math
from functools import partial

import jax
import jax.random as jr
import numpy as np
from _race import alternate, ratio, timed
from scipy.integrate import solve_ivp

import overparam_physics as op

KEY, CHECKED = jr.key(0), 60


def pendulum(coefficients, t, **settings):
    first, rest = coefficients[0], coefficients[:0:-1]

    def field(t, s):
        z, last, before = 2 * float(t) - 1, 0.0, 0.0
        for coefficient in rest:
            last, before = coefficient + 2 * z * last - before, last
        return s[1], first + z * last - before - math.sin(s[0])

    return solve_ivp(field, (0, t[0, 0]), [0, 0], **settings).y[:1, -1]


def antiderivative(coefficients, t, **settings):
    modes = [complex(a, -b) for a, b in coefficients[::-1]]

    def field(t, s):
        angle, total = 2 * math.pi / 2.4 * t, 0j
        z = complex(math.cos(angle), math.sin(angle))
        for mode in modes:
            total = total * z + mode
        return (total.real,)

    return solve_ivp(field, (0, t[0, 0]), [0], **settings).y[:, -1]


def diffusion_reaction(coefficients, points, **settings):
    angles = np.outer(np.arange(1, 200) / 200, np.arange(len(coefficients))) * 2 * np.pi / 2.4
    source = np.hstack([np.cos(angles), np.sin(angles)]) @ np.ravel(coefficients, order="F")

    def field(t, s):
        return 400 * np.convolve(s, [1, -2, 1], "same") + 0.01 * s**2 + source

    bands = {"lband": 1, "uband": 1} if settings["method"] == "LSODA" else {}
    times, order = np.unique(points[:, 1], return_inverse=True)
    s = solve_ivp(field, (0, times[-1]), 0 * source, t_eval=times, **settings, **bands).y
    first = np.clip((200 * points[:, 0]).astype(int) - 1, 0, 197)
    nodes = np.pad(s, ((1, 1), (0, 0)))[first + np.arange(4)[:, None], order]
    return np.polyval(np.polyfit(np.arange(4), nodes, 3), 200 * points[:, 0] - first)


def compare(reference, space, each, sizes):
    """`each` is the number of labels from one solve."""
    generate = getattr(op.data, reference.__name__)
    first_call, data = timed(partial(generate, 1000, 200, key=KEY))
    print(f"\n{reference.__name__}: the first call, for 1,200 labels, takes {first_call:.2f} s")

    solves = min(CHECKED, 1000 // each)
    labels = np.asarray(data.train.targets)[: solves * each]
    points = np.asarray(data.train.inputs[1], float)[: solves * each].reshape(solves, each, -1)
    keys = [jr.split(jr.fold_in(jr.split(KEY)[0], i))[0] for i in range(solves)]
    with jax.enable_x64(True):
        functions = [space.draw(key).tolist() for key in keys]

    def scipy(method, tolerance):
        settings = {"method": method, "rtol": tolerance, "atol": tolerance}
        problems = zip(functions, points, strict=True)
        return np.concatenate([reference(*problem, **settings) for problem in problems])

    exact = scipy("DOP853", 1e-13)
    error, calls = np.abs(labels - exact).max(), {}
    for method in ("RK45", "DOP853", "LSODA"):
        for tolerance in 10.0 ** np.arange(-5, -12, -0.5):
            if np.abs(scipy(method, tolerance) - exact).max() <= max(error, 1e-7):
                calls[method] = partial(scipy, method, tolerance)
                break
    ours = {size + 200: partial(generate, size, 200, key=KEY) for size in sizes}
    seconds, results = alternate(calls | ours, rounds=2)
    theirs = {method: seconds[method][1:] / len(labels) for method in calls}
    fastest = min(theirs.values(), key=np.median)
    for method, a_label in theirs.items():
        worst = np.abs(results[method] - exact).max()
        print(f"  solve_ivp {method}: {1 / np.median(a_label):,.0f} labels/s, error {worst:.0e}")
    for count in ours:
        a_label = seconds[count][1:] / count
        print(
            f"  ours, {count:,} labels: {1 / np.median(a_label):,.0f} labels/s, error {error:.0e}; "
            f"{ratio(fastest, a_label)} the fastest, {ratio(theirs['RK45'], a_label)} RK45"
        )


def main():
    compare(pendulum, op.data.Chebyshev(), 1, [1000, 100_000])
    compare(antiderivative, op.data.GaussianRandomField(), 1, [1000, 100_000])
    compare(diffusion_reaction, op.data.GaussianRandomField(), 100, [1000, 100_000])


if __name__ == "__main__":
    main()
