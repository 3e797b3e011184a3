"""How often `analysis.verdict` sees a peak, on synthetic curves with and without one.

python benchmarks/verdict.py [curves in each case]
"""

import sys
from functools import partial
from itertools import product

import numpy as np
import xarray as xr

import overparam_physics as op

rng = np.random.default_rng(1)
SEEDS, POINTS, CENTER = (3, 5, 8, 16), (7, 16), 0.47

# Log errors. A flat stretch is the hard case: any wiggle in it is noise.
NO_PEAK = {
    "flat": lambda x: 0 * x,
    "falling": lambda x: 3 * np.exp(-6 * x),
    "rising to a plateau": lambda x: 5.0 * (x > 0),
    "U": lambda x: 8 * (x - 0.5) ** 2,
    "U with flat rims": lambda x: -3.0 * (abs(x - 0.5) < 0.1),
}
NOISE = {
    "Gaussian": lambda s: 0.2 * rng.normal(size=s),
    "Student, 2 d.f.": lambda s: 0.2 * rng.standard_t(2, s),
    "Cauchy": lambda s: 0.2 * rng.standard_t(1, s),
    "skewed": lambda s: 0.2 * rng.lognormal(size=s),
    "15% dead runs": lambda s: 0.2 * rng.normal(size=s) + 3 * (rng.random(s) < 0.15),
    "uneven": lambda s: 0.2 * rng.standard_t(3, s) * rng.lognormal(0, 0.7, (*s[:2], 1)),
    "shared by a seed": lambda s: 0.2 * rng.standard_t(3, s) + rng.normal(0, 0.5, (s[0], 1, s[2])),
}


def peaks(shape, noise, points, seeds, trials):
    x = np.linspace(0, 1, points)
    errors = np.exp(np.clip(shape(x)[:, None] + noise((trials, points, seeds)), -80, 80))
    errors = xr.DataArray(errors, dims=("trial", "width", "seed"))
    errors = errors.expand_dims(split=["train", "test"])
    result = xr.Dataset(
        {"endpoint": errors, "best": errors, "baseline": 1e-40 * errors},
        {"n_parameters": ("width", np.round(10 ** (2 + 4 * x))), "n_train": 1000},
    )
    return [curve.peak for curve in op.analysis.verdict(result).curves]


def share(found):
    return np.mean([peak.status == "found" for peak in found])


def table(title, cell):
    print(f"\n| {title} | " + " | ".join(f"{seeds} seeds" for seeds in SEEDS) + " |")
    for name, noise in NOISE.items():
        print(f"| {name} | " + " | ".join(cell(noise, seeds) for seeds in SEEDS) + " |", flush=True)


def false_peaks(trials, noise, seeds):
    cases = product(NO_PEAK.values(), POINTS)
    rates = [share(peaks(shape, noise, points, seeds, trials)) for shape, points in cases]
    return f"{np.mean(rates):.1%} / {max(rates):.1%}"


def power(trials, covered, noise, seeds):
    rates = []
    for height in (2, 4):

        def shape(x, height=height):
            return np.log(height) * np.exp(-(((x - CENTER) / 0.17) ** 2))

        found = peaks(shape, noise, 9, seeds, trials)
        places = [peak.n_parameters for peak in found if peak.n_parameters]
        covered.extend(p.low <= 10 ** (2 + 4 * CENTER) <= p.high for p in places)
        rates.append(f"{share(found):.0%}")
    return " / ".join(rates)


def main(trials=500):
    covered = []
    table("False peaks: mean / worst shape", partial(false_peaks, trials))
    table("Power: peak of 2× / 4×", partial(power, trials // 2, covered))
    print(f"\nThe interval holds the true place of {np.mean(covered):.1%} of the peaks found.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
