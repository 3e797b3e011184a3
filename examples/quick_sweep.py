"""Double descent of a DeepONet on the forced pendulum, at a size that takes about a minute."""

import jax.random as jr

import overparam_physics as op

data = op.data.pendulum(n_train=200, n_test=1000, key=jr.key(0))
result = op.capacity_sweep(
    data, widths=[4, 6, 9, 14, 25, 64], label_noise=[0, 0.1], seeds=3, steps=20_000
)
axes = op.plot.double_descent(result)
axes[0, 0].figure.savefig("double_descent.png", dpi=150)
