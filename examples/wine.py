"""Paper 2's Table 1: does predator–prey training cure an overfitted regression on Wine?

Needs scikit-learn (the `examples` extra). Every setting is chosen by cross-validation within the
training set of its split.
"""

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import optax
from scipy import stats
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, StandardScaler

import overparam_physics as op

SPLITS, FOLDS, STEPS, EVERY, RATE = 60, 3, 5000, 50, 0.01
WIDTHS, DEPTHS = np.reshape(np.meshgrid([0.1, 0.3, 1, 3], [1e-3, 1e-2, 0.1, 1]), (2, -1))
PENALTIES = np.geomspace(1e-5, 10, 25)
SCALERS = {"standardised": StandardScaler, "min–max": MinMaxScaler}
INPUTS, CLASSES = load_wine(return_X_y=True)


def descend(optimizer, gram, moment):
    """The weights at every `EVERY`-th full-batch step on the mean squared error, from zero."""

    def step(_, carry):
        weights, state = carry
        updates, state = optimizer.update(2 * (gram @ weights - moment), state, weights)
        return optax.apply_updates(weights, updates), state

    def record(carry, _):
        carry = jax.lax.fori_loop(0, EVERY, step, carry)
        return carry, carry[0]

    start = jnp.zeros_like(moment)
    return jax.lax.scan(record, (start, optimizer.init(start)), length=STEPS // EVERY)[1]


def candidates(features, targets, used, direction):
    """For each method, the weights that each of its settings gives on the `used` rows."""
    rows = features.T * used / used.sum()
    gram, moment = rows @ features, rows @ targets

    def chased(force, speed):
        predator = force.reach / 2 * direction  # within reach, so that it pushes from the start
        optimizer = op.optimizers.predator_prey(RATE, force=force, speed=speed, predator=predator)
        return descend(optimizer, gram, moment)

    def ridge(penalty):
        return jnp.linalg.solve(gram + penalty * jnp.diag(jnp.arange(len(gram)) > 0), moment)

    n = 1 + INPUTS.shape[1]  # the constant and the linear features come first
    linear = descend(optax.sgd(RATE), gram[:n, :n], moment[:n])
    plain = descend(optax.sgd(RATE), gram, moment)
    tuned = jax.vmap(lambda w, d: chased(*op.dynamics.constants_for(width=w, depth=d)))(
        WIDTHS, DEPTHS
    )
    return {
        "linear": jnp.pad(linear[-1:], ((0, 0), (0, len(gram) - n))),
        "quadratic": plain[-1:],
        "predator–prey, section 5.3's constants": chased(op.optimizers.PredatorForce.paper(), 0.15)[
            -1:
        ],
        "predator–prey, tuned": tuned[:, -1],
        "predator–prey, tuned and tail-averaged": tuned[:, tuned.shape[1] // 2 :].mean(1),
        "early stopping": plain,
        "ridge": jax.lax.map(ridge, PENALTIES),
    }


@jax.jit
def evaluate(key, features, targets, test_features, test_targets):
    direction = jr.normal(key, features.shape[1:])
    direction /= jnp.linalg.norm(direction)
    # A row for each fold, and a last one that holds out nothing.
    held_out = jnp.arange(len(targets)) % FOLDS == jnp.arange(FOLDS + 1)[:, None]
    fits = jax.lax.map(lambda out: candidates(features, targets, ~out, direction), held_out)
    scores = {}
    for method, weights in fits.items():
        errors = ((weights @ features.T - targets) ** 2 * held_out[:, None]).sum((0, 2))
        chosen = weights[-1, jnp.nanargmin(errors)]
        predictions, fit = test_features @ chosen, jnp.mean((features @ chosen - targets) ** 2)
        right = jnp.clip(jnp.round(predictions), 0, 2) == test_targets
        scores[method] = jnp.array([jnp.mean((predictions - test_targets) ** 2), right.mean(), fit])
    return scores


def one_split(key, scaling, split):
    train, test, targets, test_targets = train_test_split(
        INPUTS, CLASSES, test_size=0.2, random_state=split
    )
    scaler = SCALERS[scaling]().fit(train)
    train, test = (PolynomialFeatures(2).fit_transform(scaler.transform(x)) for x in (train, test))
    return evaluate(jr.fold_in(key, split), train, targets, test, test_targets)


result = op.sweep(one_split, {"scaling": list(SCALERS), "split": range(SPLITS)}, progress=False)
result = result.squeeze("seed").drop_vars("finished")
# Splits share their data, so Nadeau and Bengio's term n_test / n_train widens the interval.
spread = stats.t.ppf(0.975, SPLITS - 1) * np.sqrt([1 / SPLITS, 1 / SPLITS + 1 / 4])
for scaling in SCALERS:
    print(f"| {scaling} | Train | Test | Accuracy | Test − quadratic | 95% | Corrected |")
    baseline = result["quadratic"].sel(scaling=scaling).values[:, 0]
    for method, scores in result.sel(scaling=scaling).items():
        error, accuracy, fit = scores.values.T
        plain, corrected = spread * np.std(error - baseline, ddof=1)
        print(
            f"| {method} | {fit.mean():.4f} | {error.mean():.4f} ± {stats.sem(error):.4f} "
            f"| {accuracy.mean():.1%} "
            f"| {np.mean(error - baseline):+.4f} | ±{plain:.4f} | ±{corrected:.4f} |"
        )
