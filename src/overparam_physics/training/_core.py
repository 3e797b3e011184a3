"""The one training loop. Pure: it works under `jit` and `vmap`."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.random as jr
import optax
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray, PyTree, UInt32

from .._execution import on_cpu
from .._precision import full_precision
from ..data import Dataset, Split
from ..models import partition
from ..models._predict import apply
from ._batches import sample_order
from ._objective import Procedure, predict
from ._subspace import Basis, project_model, project_samples

_ORDER_BLOCK = 4096  # sample indices shuffled at a time


class Clock(NamedTuple):
    """How far training has come. Runs under one `vmap` share it, so their loop stays one loop."""

    step: Int[ArrayLike, ""] = 0
    epoch: Int[ArrayLike, ""] = 0
    offset: Int[ArrayLike, ""] = 0  # samples used of this epoch
    evaluations: Int[ArrayLike, ""] = 0  # made so far at multiples of `eval_every`


class State(NamedTuple):
    """A run's trainable parameters, now and at the least selection loss so far."""

    params: PyTree
    optimizer: optax.OptState
    selected: PyTree
    selected_loss: Float[Array, ""]


class Evaluations(NamedTuple):
    """Scores by split, loss first; NaN has become +inf."""

    scores: Float[Any, "evaluation split score"]
    constant: Bool[Any, " evaluation"]  # all training samples get the same prediction


class Randomness(NamedTuple):
    order_seed: UInt32[Array, ""]
    model_key: PRNGKeyArray

    @staticmethod
    def of(key: PRNGKeyArray) -> "Randomness":
        order_key, model_key = jr.split(key)
        return Randomness(jr.bits(order_key, dtype=jnp.uint32), model_key)


def start(model: Any, optimizer: optax.GradientTransformation) -> State:
    """The state before the first step."""
    params, _ = partition(model)
    state = State(params, optimizer.init(params), params, jnp.array(jnp.inf))
    # A weak type would harden in the first chunk, and compile the second anew.
    return jax.tree.map(lambda x: jnp.asarray(x, jnp.asarray(x).dtype), state)


def selection_split(splits: Iterable[str]) -> int:
    """The index of the split that selects: validation, else training, and never test."""
    names = list(splits)
    return names.index("validation" if "validation" in names else "train")


def _evaluate(model: Any, data: Dataset, procedure: Procedure) -> Evaluations:
    outputs = {name: predict(model, split) for name, split in data.splits.items()}
    scores = jnp.stack(
        [procedure.scores(outputs[name], s.targets) for name, s in data.splits.items()]
    )
    spread = jnp.ptp(outputs["train"], axis=(0, 1) if data.train.aligned else 0).max()
    constant = spread <= 1e-6 * jnp.abs(outputs["train"]).max()
    return Evaluations(jnp.where(jnp.isnan(scores), jnp.inf, scores), constant)


def advance(
    model: Any,
    optimizer: optax.GradientTransformation,
    data: Dataset,
    procedure: Procedure,
    randomness: Randomness,
    basis: Basis | None,
    state: State,
    clock: Clock,
    until: Int[ArrayLike, ""],
    last: Int[ArrayLike, ""],
    *,
    capacity: int,
) -> tuple[State, Clock, Evaluations]:
    """Train up to step `until`, evaluating at each multiple of `eval_every` and at step `last`.

    `model` gives the structure and the frozen parts, and `basis`, if any, spans the training
    inputs. The evaluations fill the first rows of `capacity`, which must hold them all. Where a run
    is cut into calls doesn't change its result.
    """
    _, rest = partition(model)
    update = optax.with_extra_args_support(optimizer).update
    order_seed, model_key = randomness
    with full_precision():
        samples = project_samples(data.train, basis)
    n, batch_size, every = len(data.train), procedure.batch_size, procedure.eval_every
    block = min(every, max(_ORDER_BLOCK // batch_size, 1)) if batch_size else every

    def take_step(step: Array, batch: Split, params: PyTree, moments: PyTree) -> tuple[Any, Any]:
        def loss(params: PyTree, tuned: bool = False) -> Array:
            model = project_model(eqx.combine(params, rest), basis)
            outputs = apply(model, batch, jr.fold_in(model_key, step), tuned)
            return jnp.mean(procedure.loss(outputs, batch.targets))

        value, grad = jax.value_and_grad(loss)(params, tuned=on_cpu())
        updates, moments = update(grad, moments, params, value=value, grad=grad, value_fn=loss)
        return optax.apply_updates(params, updates), moments

    def take_steps(state: State, clock: Any, count: Array) -> tuple[State, Clock]:
        rows = None
        if batch_size:
            rows = sample_order(order_seed, n, clock.epoch, clock.offset, block * batch_size)
            rows = rows.reshape(block, batch_size)

        def body(i: Array, carry: tuple[Any, Any]) -> tuple[Any, Any]:
            batch = samples if rows is None else samples.take(rows[i])
            return take_step(clock.step + i, batch, *carry)

        params, moments = jax.lax.fori_loop(0, count, body, (state.params, state.optimizer))
        epochs, offset = (
            jnp.divmod(clock.offset + count * batch_size, n) if batch_size else (count, 0)
        )
        clock = Clock(
            clock.step + count, clock.epoch + epochs, jnp.int32(offset), clock.evaluations
        )
        return state._replace(params=params, optimizer=moments), clock

    def evaluate(params: PyTree) -> Evaluations:
        return _evaluate(eqx.combine(params, rest), data, procedure)

    def stretch(carry: tuple[State, Any, Evaluations, Array]) -> tuple[Any, ...]:
        state, clock, log, _ = carry
        due, row = clock.evaluations * every, clock.evaluations - first
        state, clock = take_steps(
            state, clock, jnp.minimum(jnp.minimum(due, until) - clock.step, block)
        )
        on_grid = clock.step == due

        def record(selected: PyTree, best: Array, log: Evaluations) -> tuple[Any, ...]:
            found = evaluate(state.params)
            loss = found.scores[selection_split(data.splits), 0]
            # An evaluation off the grid selects nothing here: a longer run would not make it.
            better = on_grid & (loss < best)
            selected, best = optax.tree.where(better, (state.params, loss), (selected, best))
            return selected, best, jax.tree.map(lambda rows, x: rows.at[row].set(x), log, found)

        kept = state.selected, state.selected_loss, log
        selected, best, log = jax.lax.cond(
            on_grid | (clock.step == last), record, lambda *x: x, *kept
        )
        clock = clock._replace(evaluations=clock.evaluations + on_grid)
        return (
            state._replace(selected=selected, selected_loss=best),
            clock,
            log,
            jnp.less(clock.step, until),
        )

    clock, until = jax.tree.map(jnp.int32, (clock, until))
    first = clock.evaluations
    shape = capacity, len(data.splits), 1 + len(procedure.metrics)
    log = Evaluations(jnp.full(shape, jnp.nan, float), jnp.zeros(capacity, bool))
    with full_precision():
        carry = jax.lax.while_loop(lambda c: c[3], stretch, (state, clock, log, jnp.array(True)))
    return carry[:3]


def count_evaluations(steps: int, eval_every: int) -> int:
    """At step 0, at each multiple of `eval_every`, and at the last step."""
    return -(-steps // eval_every) + 1


def fit(
    model: Any,
    optimizer: optax.GradientTransformation,
    data: Dataset,
    procedure: Procedure,
    *,
    steps: int,
    key: PRNGKeyArray,
) -> tuple[Any, Float[Array, "evaluation split score"]]:
    """A whole run as one pure function: the final model, and the scores at each evaluation."""
    capacity = count_evaluations(steps, procedure.eval_every)
    run = model, optimizer, data, procedure, Randomness.of(key), None
    state, _, log = advance(*run, start(model, optimizer), Clock(), steps, steps, capacity=capacity)
    return eqx.combine(state.params, model), log.scores
