"""Does temperature flatten the DeepONet's endpoint peak? See docs/temperature-study.md.

About half an hour on two cores. It resumes from `runs/temperature-study`.
"""

import functools

import matplotlib.pyplot as plt
import numpy as np
import optax
import xarray as xr
from scipy import stats

import overparam_physics as op

RATE = 1e-4


def heated(model, *, key, temperature):
    noise = op.optimizers.thermal_noise(RATE, temperature, key=key)
    return optax.chain(op.optimizers.adam(RATE), noise)


def decayed(model, *, key, decay):
    return optax.adamw(RATE, weight_decay=decay)


def chased(model, *, key, speed):
    """Paper 2's force on Adam's gradient, with a reach of 0.01 and this speed per parameter."""
    root = op.models.count_parameters(model) ** 0.5
    reach, plateau = 0.01 * root, 2 * speed * root
    force = op.optimizers.PredatorForce(
        plateau=plateau,
        reach=reach,
        steepness=1e3 / reach,
        strength=33 * plateau * reach,
        screening=10 / reach,
    )

    def predator(params):
        return optax.tree.add_scale(params, 0.01, optax.tree.random_like(key, params))

    chase = op.optimizers.predator_prey(RATE, force=force, speed=speed * root, predator=predator)
    return optax.chain(optax.scale_by_adam(), chase)


def sharpness(model, data, *, key):
    return op.flatness.sharpness(op.flatness.training_loss(data), model, key=key)


def batch_temperature(model, data, *, key):
    loss = op.flatness.training_loss(data)
    return op.flatness.effective_temperature(
        loss, model, learning_rate=RATE, batch_size=32, optimizer="adam", key=key
    )


def sweep(optimizer, measurements=None, **settings):
    return op.capacity_sweep(
        functools.partial(op.data.pendulum, n_test=1000, n_validation=500),
        widths=[7, 14, 21, 32, 64],
        label_noise=0.1,
        seeds=8,
        steps=50_000,
        optimizer=optimizer,
        optimizer_settings=settings,
        measurements=measurements,
        store=f"runs/temperature-study/{optimizer.__name__}",
    ).squeeze("label_noise")


hot = sweep(
    heated,
    {"sharpness": sharpness, "batch": batch_temperature},
    temperature=[0, 1e-5, 1e-4, 1e-3, 1e-2],
)
decay = sweep(decayed, decay=[0.03, 0.3, 3.0])
chase = sweep(chased, speed=[0.003, 0.03, 0.3])
cold, warm = hot.sel(temperature=0, drop=True), hot.drop_sel(temperature=0)


def error(result, split="test", kind="endpoint"):
    return result[kind].sel(split=split, drop=True)


def chosen(result, setting, split):
    """Each seed's error at the setting with that seed's least validation error."""
    return error(result, split).isel(
        {setting: error(result, "validation").argmin(setting)}, drop=True
    )


def interval(logs):
    """A geometric mean with its 95% t-interval; each seed has its own data."""
    low, high = np.exp(stats.ttest_1samp(logs, 0).confidence_interval())
    return f"{np.exp(np.mean(logs)):.2f} [{low:.2f}, {high:.2f}]"


def table(title, rows, cell):
    print(
        f"\n{title}\n\n| Width | "
        + " | ".join(map(str, hot.width.values))
        + " |\n"
        + "| --- " * 6
        + "|"
    )
    for name, values in rows.items():
        print(
            f"| {name} | " + " | ".join(map(cell, values.transpose("width", "seed").values)) + " |"
        )


def methods(split):
    return {f"θ = {t:g}": error(hot.sel(temperature=t), split) for t in warm.temperature.values} | {
        "θ by validation": chosen(warm, "temperature", split),
        "predator–prey": chosen(chase, "speed", split),
        "weight decay": chosen(decay, "decay", split),
        "early stopping": error(cold, split, "selected"),
    }


def median(values):
    return f"{np.median(values):.2g}"


ratios = {name: np.log(values / error(cold)) for name, values in methods("test").items()}
table("100 × test error", {"θ = 0": np.log(100 * error(cold))}, interval)
table("Test error over that at θ = 0", ratios, interval)
table("Median training error", {"θ = 0": error(cold, "train")} | methods("train"), median)
table("Mini-batch noise at θ = 0", {"θ": cold["batch"], "isotropy": cold["batch.isotropy"]}, median)
table(
    "Median sharpness",
    {f"θ = {t:g}": hot["sharpness"].sel(temperature=t) for t in (0, 1e-3, 1e-2)},
    median,
)
for result, setting in (warm, "temperature"), (chase, "speed"), (decay, "decay"):
    picks = error(result, "validation").idxmin(setting).to_series().value_counts().to_dict()
    print(
        f"\n{setting} chosen: {picks}; {result.n_diverged} diverged, {result.n_collapsed} collapsed"
    )

print("\nPeak height: the error at width 21 over that at width 7")
for name, values in ({"θ = 0": error(cold)} | methods("test")).items():
    print(f"  {name}: {interval(np.log(values.sel(width=21) / values.sel(width=7)).values)}")

print("\nSpearman correlation of sharpness with the gap, with a bootstrap over seeds")
final = hot["history"].isel(step=-1)
pairs = xr.concat(
    [hot["sharpness"], final.sel(split="test", drop=True) - final.sel(split="train", drop=True)],
    "quantity",
)
pairs = pairs.transpose("quantity", "width", "temperature", "seed").values


def spearman(groups):
    """The mean over groups, each of which is a pair of samples."""
    return np.nanmean([stats.spearmanr(x.ravel(), y.ravel()).statistic for x, y in groups])


comparisons = {
    "across widths, θ = 0": lambda p: [p[:, :, 0]],
    "within a width, across seeds, θ = 0": lambda p: zip(*p[:, :, 0], strict=True),
    "within a width and temperature, across seeds": lambda p: zip(
        *p.reshape(2, -1, p.shape[-1]), strict=True
    ),
    "within a width, across temperatures and seeds": lambda p: zip(*p, strict=True),
}
resamples = np.random.default_rng(0).integers(0, 8, (1000, 8))
for name, groups in comparisons.items():
    low, high = np.nanquantile(
        [spearman(groups(pairs[..., seeds])) for seeds in resamples], [0.025, 0.975]
    )
    print(f"  {name}: {spearman(groups(pairs)):.2f} [{low:.2f}, {high:.2f}]")

figure, axes = plt.subplots(2, 2, figsize=(11, 8), layout="constrained")
op.plot.double_descent(hot, "endpoint", ax=axes[:, 0])
op.plot.phase_diagram(hot, ax=axes[0, 1])
op.plot.gap_against_flatness(hot, ax=axes[1, 1])
figure.savefig("temperature_study.png", dpi=90)
