"""Training one model, with progress."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import equinox as eqx
import numpy as np
import optax
from jaxtyping import PRNGKeyArray

from .. import _state
from .._progress import attach_result, progress_bar
from ..data import Dataset
from ._chunks import (
    CAPACITY,
    chunks,
    evaluation_steps,
    has_diverged,
    selected_params,
)
from ._compile import compile_training
from ._core import Clock, Randomness, advance, selection_split, start
from ._objective import Loss, check_fit, check_optimizer, check_steps, procedure_for
from ._subspace import could_pay, find_basis

if TYPE_CHECKING:
    import xarray as xr

Model = TypeVar("Model")


@dataclass(frozen=True, repr=False)
class Trained(Generic[Model]):
    """The outcome of `train`.

    Attributes:
        model: the model after the last step.
        selected_model: the one with the least validation loss, else training loss.
        selected_step: the step at which that was.
        history: `loss` and each metric, over `step` and `split`.
        diverged: the training loss overflowed or ended a million times above its start.
        collapsed: the model gives every training sample the same prediction.
    """

    model: Model
    selected_model: Model
    selected_step: int
    history: "xr.Dataset"
    diverged: bool
    collapsed: bool

    def __repr__(self) -> str:
        def losses(step: int) -> str:
            at_step = self.history["loss"].sel(step=step).to_series()
            return f"step {step}: " + ", ".join(f"{k} loss {v:.3g}" for k, v in at_step.items())

        flags = " (diverged)" * self.diverged + " (collapsed to a constant)" * self.collapsed
        final, selected = losses(int(self.history["step"][-1])), losses(self.selected_step)
        return f"Trained{flags}\n  final, {final}\n  selected, {selected}"


_chunk = compile_training(functools.partial(advance, capacity=CAPACITY))
_start, _randomness = compile_training(start), compile_training(Randomness.of)


def train(
    model: Model,
    optimizer: optax.GradientTransformation,
    data: Dataset,
    *,
    steps: int,
    batch_size: int | None = None,
    eval_every: int = 250,
    loss: Loss | None = None,
    metrics: Mapping[str, Loss] | None = None,
    progress: bool = True,
    key: PRNGKeyArray,
) -> Trained[Model]:
    """Train any equinox model with any optax optimiser.

    This loops on the host; `training.fit` is the same run as a pure function. After Ctrl-C, the
    `KeyboardInterrupt` has the run so far as its `result`.

    Args:
        model: takes one sample, and a `key` if it has such an argument.
        batch_size: None is the full batch. Batches are reshuffled each epoch, and one that
            reaches the end of an epoch is filled from the next.
        eval_every: every split is scored at step 0, at these intervals and at the last step.
        loss: `(predictions, targets)` to a number, or to numbers that are averaged. The default
            is the squared error, or the cross-entropy where the data has classes.
        metrics: more such functions to record, by name.
        key: for the order of the batches and the model's own randomness.
    """
    import xarray as xr

    steps = check_steps("steps", steps)
    procedure = procedure_for(data, batch_size, eval_every, loss, metrics)
    check_optimizer(optimizer)
    key = _state.typed_key(key)
    check_fit(model, data, procedure)
    basis = find_basis(data.train) if could_pay(model, data.train, procedure.batch_size) else None
    chunk = functools.partial(_chunk, model, optimizer, data, procedure, _randomness(key), basis)
    logs = []

    def outcome(state: Any) -> Trained[Model]:
        scores, constant = (np.concatenate(rows) for rows in zip(*logs, strict=True))
        at = evaluation_steps(steps, procedure.eval_every)[: len(scores)]
        names = ["loss", *dict(procedure.metrics)]
        history = xr.Dataset(
            {name: (("step", "split"), scores[..., i]) for i, name in enumerate(names)},
            {"step": at, "split": list(data.splits)},
        )
        selecting = scores[:, selection_split(data.splits), 0]
        selected = selected_params(state, selecting) if at[-1] == steps else state.selected
        diverged = bool(has_diverged(scores[:, 0, 0]))
        return Trained(
            model=eqx.combine(state.params, model),
            selected_model=eqx.combine(selected, model),
            selected_step=int(at[selecting.argmin()]),
            history=history,
            diverged=diverged,
            collapsed=bool(constant[-1]) and not diverged,
        )

    state = initial = _start(model, optimizer)
    try:
        with progress_bar(steps, "step", progress) as bar:
            for state, clock, log in chunks(chunk, initial, Clock(), steps, procedure.eval_every):  # noqa: B007
                if len(log.scores):
                    logs.append(log)
                    bar.set_postfix(loss=f"{log.scores[-1, 0, 0]:.3g}", refresh=False)
                bar.update(int(clock.step) - bar.n)  # pyright: ignore[reportArgumentType]
    except KeyboardInterrupt as interrupt:
        if logs:
            attach_result(interrupt, outcome(state))
        raise
    return outcome(state)
