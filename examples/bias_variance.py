"""Where the peak of random-feature regression comes from.

python examples/bias_variance.py [figure.png]
"""

import sys

import jax

import overparam_physics as op

jax.config.update("jax_enable_x64", True)  # the fit is ill-conditioned at the peak

result = op.capacity_sweep(
    lambda n, *, key: op.data.gaussian_linear(n, features=15, key=key),
    model=lambda width, *, key: op.models.RandomFeatures(15, width, key=key),
    optimizer=op.optimizers.least_squares(),
    widths=[4, 8, 16, 28, 35, 46, 60, 120, 300],
    n_train=40,
    label_noise=0.5,
    steps=1,
    batch_size=None,
    seeds=1,
    streams={"init": 6, "data": 6, "noise": 4},
    keep_predictions=True,
)
parts = op.analysis.bias_variance(result)
print(parts["variance_term"].squeeze().to_pandas().round(3).to_string())
op.plot.bias_variance(parts).figure.savefig(sys.argv[1] if sys.argv[1:] else "bias_variance.png")
