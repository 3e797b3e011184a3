"""Getting back the data that a run saw."""

from collections.abc import Callable

import jax

from ... import _checks
from ...data import Dataset
from .._job import run_at
from ._program import noisy
from ._study import Source, check_sample_count, default_n_train, replica_of


def run_data(
    data: Dataset | Callable[..., Dataset],
    *,
    seed: int,
    label_noise: float = 0.0,
    n_train: int | None = None,
    data_seed: int | None = None,
    noise_seed: int | None = None,
) -> Dataset:
    """The samples and noisy labels that one run of a capacity sweep trained on.

    A model from `load_model` is at a minimum of the loss on these, not on the clean labels.

    Args:
        data: what the sweep was given.
        seed, label_noise, n_train: the run's coordinates.
        data_seed, noise_seed: those too, if the sweep had these `streams`.
    """
    source, seeds = Source(data), {"seed": seed, "data_seed": data_seed, "noise_seed": noise_seed}
    at = {k: _checks.count(k, v, minimum=0) for k, v in seeds.items() if v is not None}
    n_train = _checks.count("n_train", default_n_train(data) if n_train is None else n_train)
    check_sample_count(data, n_train, "data_seed" in at)
    run = run_at(**at, n_train=n_train, label_noise=_checks.number("label_noise", label_noise))
    return noisy(jax.device_put(source.of(run)), replica_of(run))
