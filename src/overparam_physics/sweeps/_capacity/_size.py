"""What one run costs, read from its trace."""

import functools
from typing import Any, NamedTuple

import equinox as eqx
import jax

from ..._execution import on_cpu
from ...data import Dataset
from ...models import count_parameters, partition
from ...training._core import Clock
from ...training._objective import check_fit, predict
from ...training._subspace import could_pay
from .. import _memory
from .._traces import can_batch, working_memory
from .._workers import local_slots
from ._program import Program, Replica, advance_one, begin_one, draw_one


class Size(NamedTuple):
    parameters: int
    state: int  # bytes
    memory: int  # bytes
    work: int  # about the multiply-adds in a step's forward pass
    outputs: tuple[int, ...]  # the shape of a prediction for one label
    can_batch: bool
    wants_basis: bool

    def most_replicas(self) -> int:
        """Batching pays while a step is mostly overhead, which on a GPU it nearly always is."""
        if not on_cpu():
            useful = 256
        elif self.parameters > 50_000 or self.work > 1.6e6 or not self.can_batch:
            useful = 1  # side by side they would fall out of the cache
        else:
            useful = 16 if self.work < 2e5 else 8
        sharing = len(local_slots()) if on_cpu() else 2
        return min(useful, _memory.device_memory() // (sharing * self.memory))


def size_of(program: Program, data: Dataset, replica: Replica) -> Size:
    """Also raises if the model or the optimiser doesn't suit the data. Compiles nothing."""
    leaves, structure = jax.tree.flatten((data, replica))
    canonical = jax.dtypes.canonicalize_dtype
    outlines = tuple(jax.ShapeDtypeStruct(x.shape, canonical(x.dtype)) for x in leaves)
    return _traced_size(program, structure, outlines)


@functools.lru_cache(maxsize=1024)
def _traced_size(program: Program, structure: Any, outlines: tuple[Any, ...]) -> Size:
    data, replica = jax.tree.unflatten(structure, outlines)
    model = eqx.filter_eval_shape(program.model, replica)
    check_fit(model, data, program.procedure)
    if not (parameters := count_parameters(model)):
        raise ValueError("model has no floating-point arrays to train")
    state = eqx.filter_eval_shape(begin_one, program, replica)[0]
    run = program, data, None, replica, jax.eval_shape(draw_one, data, replica)
    trace = eqx.filter_make_jaxpr(advance_one)(*run, state, Clock(), 1, 1)[0]
    batch = program.procedure.batch_size or len(data.train)

    def residuals(model: Any, data: Dataset) -> Any:
        params, rest = partition(model)
        samples = data.train.take(slice(batch))
        return jax.vjp(lambda params: predict(eqx.combine(params, rest), samples), params)[1]

    # The state goes into a chunk and comes out, and is copied and packed for the store.
    memory = 5 * _memory.nbytes(state) + 2 * _memory.nbytes(data) + working_memory(trace.jaxpr)
    memory += _memory.nbytes(eqx.filter_eval_shape(residuals, model, data))
    return Size(
        parameters=parameters,
        state=_memory.nbytes(state),
        memory=memory,
        work=parameters * batch,
        outputs=eqx.filter_eval_shape(predict, model, data.train).shape[1 + data.train.aligned :],
        can_batch=can_batch(trace.jaxpr),
        wants_basis=could_pay(model, data.train, program.procedure.batch_size),
    )
