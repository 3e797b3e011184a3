"""The library's main job at a tiny size. `.ci/release` runs it in each installation."""

import sys
from pathlib import Path

import jax.random as jr
import xarray as xr

import overparam_physics as op

package = Path(op.__file__).parent
assert package.is_relative_to(sys.prefix), f"{package} is not the installed copy"
assert (package / "py.typed").exists()

data = op.data.pendulum(n_train=64, n_test=64, key=jr.key(0))
result = op.capacity_sweep(data, widths=[8, 12, 16], steps=1000, store="runs", progress=False)
errors = result["history"].sel(split="train")
assert result["finished"].all()
assert (errors.isel(step=-1) < errors.isel(step=0)).all()

loaded = op.load("runs")
xr.testing.assert_equal(loaded, result)

report = op.analysis.verdict(loaded)
assert report.sel().counted_threshold == 64
print(report)

op.plot.double_descent(loaded, verdict=report)[0, 0].figure.savefig("double_descent.png")
assert Path("double_descent.png").stat().st_size > 10_000
