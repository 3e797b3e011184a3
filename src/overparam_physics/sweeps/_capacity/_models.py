"""Getting a trained model back from a store."""

from collections.abc import Callable
from typing import Any, Literal

import equinox as eqx
import jax
import numpy as np

from ..._checks import plain
from ..._comparison import differences
from ..._identity import Pinned
from ...models import partition
from .._job import Value, run_at
from .._load import open_store
from .._store import Folder, environment
from . import _packing
from ._probes import describe_model
from ._program import default_model, stream_key
from ._study import seed_of


def load_model(
    store: Folder,
    *,
    model: Callable[..., Any] | None = None,
    which: Literal["final", "selected"] = "final",
    steps: int | None = None,
    **coordinates: Value | None,
) -> Any:
    """One run's model, by its coordinates: `load_model(store, width=21, seed=0)`.

    `sweeps.run_data` gives the samples and noisy labels that it trained on.

    Args:
        model: the function that the sweep was given, if any. Another architecture raises.
        steps: as in `load`.
        coordinates: a value for each axis that has more than one.
    """
    if which not in ("final", "selected"):
        raise ValueError(f"which must be 'final' or 'selected', got {which!r}")
    opened, layout = open_store(store, steps)
    if not layout.steps:
        raise ValueError(f"{opened.folder} is not the store of a capacity sweep")
    if coordinates.get("batch_size", 0) in (None, "full"):
        coordinates["batch_size"] = np.inf
    at = {name: values[0] for name, values in layout.axes.items() if len(values) == 1}
    at |= {name: plain(value) for name, value in coordinates.items()}
    for name in dict.fromkeys([*at, *layout.axes]):
        if name not in layout.axes:
            raise ValueError(f"the store has no axis {name!r}; it has {list(layout.axes)}")
        if at.get(name) not in layout.axes[name]:
            raise ValueError(
                f"{name} must be one of {layout.axes[name]} for steps={layout.steps}, "
                f"got {at.get(name)!r}"
            )
    run = run_at(**at)
    if (saved := opened.state(run, layout.steps)) is None or run not in opened.outputs[
        layout.steps
    ]:
        raise ValueError(f"the run {at} is unfinished, or was made with keep_models=False")

    build = Pinned.of(model or default_model(layout.attrs["input_shapes"], layout.attrs["outputs"]))
    axes = tuple(layout.coords["n_parameters"][0][1:])
    request = next(
        r for r in opened.requests.values() if all(v in r.layout.axes[k] for k, v in run)
    )
    now = describe_model(build, axes, request.layout) | environment()
    stored = request.experiment | {"precision": request.environment["precision"]}
    if lines := differences(stored, now):
        advice = "" if model else "; pass the function that the sweep had as `model=`"
        raise ValueError(f"model is not the store's architecture{advice}:\n  - {lines[0]}")

    key = stream_key("init", np.uint32(seed_of(run, "init")))
    initial = eqx.filter_jit(build.value)(
        int(at["width"]), key=key, **{name: at[name] for name in axes}
    )
    # The last evaluation, if off the grid, is not in the state's own selection.
    is_final = (
        which == "final" or opened.outputs[layout.steps][run]["selected_step"] == layout.steps
    )
    params = _packing.unpack(
        "params" if is_final else "selected", saved.state, partition(initial)[0]
    )
    return eqx.combine(jax.device_put(params), initial)
