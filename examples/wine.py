"""Paper 2's Table 1: does predator–prey training cure an overfitted regression on Wine?

Needs scikit-learn (the `examples` extra). Every setting is chosen by cross-validation within the
training set of its split. Each ± is the half-width of a 95% interval over the splits.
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
    """For each method, the weights fitted to the `used` rows, by setting and then by time."""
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
    untuned = chased(op.optimizers.PredatorForce.paper(), 0.15)
    tuned = jax.vmap(lambda w, d: chased(*op.dynamics.constants_for(width=w, depth=d)))(
        WIDTHS, DEPTHS
    )
    return {
        "linear": jnp.pad(linear, ((0, 0), (0, len(gram) - n)))[None],
        "quadratic": plain[None],
        "predator–prey": tuned,
        "predator–prey, tail-averaged": tuned[:, tuned.shape[1] // 2 :].mean(1, keepdims=True),
        "predator–prey, section 5.3's constants": untuned[None],
        "early stopping": plain[:, None],
        "ridge": jax.lax.map(ridge, PENALTIES)[:, None],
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
        errors = ((weights[:, :, -1] @ features.T - targets) ** 2 * held_out[:, None]).sum((0, 2))
        chosen = weights[-1, jnp.nanargmin(errors)]
        predictions, fit = (
            chosen @ test_features.T,
            jnp.mean((features @ chosen[-1] - targets) ** 2),
        )
        right = jnp.clip(jnp.round(predictions[-1]), 0, 2) == test_targets
        test = jnp.mean((predictions - test_targets) ** 2, axis=1)
        scores[method] = jnp.array([test[-1], 100 * right.mean(), fit, test[-1] - test.min()])
    return scores


def one_split(key, scaling, split):
    train, test, targets, test_targets = train_test_split(
        INPUTS, CLASSES, test_size=0.2, random_state=split
    )
    scaler = SCALERS[scaling]().fit(train)
    train, test = (PolynomialFeatures(2).fit_transform(scaler.transform(x)) for x in (train, test))
    return evaluate(jr.fold_in(key, split), train, targets, test, test_targets)


def interval(values, digits=4, overlap=0.0):
    """Splits share their data, for which Nadeau and Bengio add `overlap` = n_test / n_train."""
    margin = stats.t.ppf(0.975, SPLITS - 1) * np.sqrt(1 / SPLITS + overlap) * values.std(ddof=1)
    return f"{values.mean():.{digits}f} ± {margin:.{digits}f}"


result = op.sweep(one_split, {"scaling": list(SCALERS), "split": range(SPLITS)}, progress=False)
result = result.squeeze("seed").drop_vars("finished")
for scaling in SCALERS:
    scores = {method: v.values.T for method, v in result.sel(scaling=scaling).items()}
    print(f"Table 1, with {scaling} inputs\n| | MSE loss | Accuracy, % |")
    for method in ("linear", "quadratic", "predator–prey"):
        print(f"| {method} | {interval(scores[method][0], 3)} | {interval(scores[method][1], 1)} |")

    print(
        "| | Train | Test − quadratic | Corrected | Splits won | Rise from the least test error |"
    )
    for method, (error, _, fit, rise) in scores.items():
        change = error - scores["quadratic"][0]
        cells = (
            interval(change),
            interval(change, overlap=1 / 4),
            (change < 0).sum(),
            interval(rise),
        )
        print(f"| {method} | {fit.mean():.4f}", *cells, sep=" | ", end=" |\n")
    gains = scores["quadratic"][0] - scores["predator–prey"][0]
    print(f"Predator–prey's largest gain on any split: {gains.max():.3f}")
    print(f"The quadratic model's deviation between splits: {scores['quadratic'][0].std():.3f}\n")
