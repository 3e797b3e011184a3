"""The antiderivative example of Lu, Jin and Karniadakis, published at a test MSE of 9.3e-7.

Theirs too is the error at the least training loss, looked for every 1,000 steps.

python examples/antiderivative.py [--steps 50000] [--seeds 1]
"""

import argparse

import jax.random as jr

import overparam_physics as op

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=50_000)
parser.add_argument("--seeds", type=int, default=1)
args = parser.parse_args()

for seed in range(args.seeds):
    data_key, model_key, train_key = jr.split(jr.key(seed), 3)
    data = op.data.antiderivative(10_000, 100_000, key=data_key)
    model = op.models.DeepONet(sensors=100, width=40, depth=2, key=model_key)
    adam = op.optimizers.adam(1e-3)
    trained = op.train(model, adam, data, steps=args.steps, eval_every=1000, key=train_key)
    test = trained.history["loss"].sel(split="test")
    print(
        f"seed {seed}: test MSE {test.sel(step=trained.selected_step):.2g} at step "
        f"{trained.selected_step}, where the training loss is least; {test[-1]:.2g} at the end",
        flush=True,
    )
