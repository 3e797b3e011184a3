"""From a run's evaluations to the variables of the result."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float

from ...data import Dataset
from ...training._chunks import evaluation_steps, has_diverged
from ...training._core import selection_split
from ...training._objective import Procedure
from .._job import Arrays

_DESCRIPTIONS = {
    "best": "least {} over all evaluations (on the test split, an oracle's choice)",
    "selected": "{} of the selected model",
    "endpoint": "mean {} over the last min(10,000, steps/5) steps",
    "history": "{} at each evaluation",
}


def _scores(procedure: Procedure) -> list[tuple[str, str]]:
    """Each score's name, and the ending of its variables' names."""
    return [("loss", ""), *((name, f"_{name}") for name, _ in procedure.metrics)]


def declare(procedure: Procedure, data: Dataset, steps: int, predictions: bool) -> dict[str, Any]:
    """The parts of the layout that describe the outputs."""
    coords = {
        "split": list(data.splits),
        "step": evaluation_steps(steps, procedure.eval_every).tolist(),
    }
    dims: dict[str, list[str]] = {"baseline": ["split"]}
    descriptions = {"baseline": "loss of the constant that fits the training labels"}
    for score, ending in _scores(procedure):
        for kind, text in _DESCRIPTIONS.items():
            dims[kind + ending] = ["split", "step"] if kind == "history" else ["split"]
            descriptions[kind + ending] = text.format(score)
    dtype = str(jnp.result_type(float))
    variables = {k: [[len(coords[dim]) for dim in own], dtype] for k, own in dims.items()}
    variables |= {
        "selected_step": [[], "int64"],
        "diverged": [[], "bool"],
        "collapsed": [[], "bool"],
    }
    if predictions:
        samples = ["sample", "point"][: 1 + data.test.aligned]
        dims["targets"] = dims["predictions"] = [*samples, "output"]
        for name in "targets", "predictions":  # the least shape: any outputs add to it
            variables[name] = [list(data.test.targets.shape), dtype]
    labelled = {name: [[name], values] for name, values in coords.items()}
    return {"variables": variables, "dims": dims, "coords": labelled, "descriptions": descriptions}


def summarize(
    scores: Float[np.ndarray, "evaluation split score"],
    constant: Bool[np.ndarray, " evaluation"],
    procedure: Procedure,
    steps: int,
    splits: list[str],
) -> Arrays:
    at = evaluation_steps(steps, procedure.eval_every)
    diverged, chosen = has_diverged(scores[:, 0, 0]), scores[:, selection_split(splits), 0].argmin()
    endpoint = (
        scores[at > steps - min(10_000, steps / 5)].mean(axis=0, dtype=float).astype(scores.dtype)
    )
    summaries = {
        "best": scores.min(axis=0),
        "selected": scores[chosen],
        "endpoint": np.where(diverged, np.inf, endpoint),
        "history": scores.transpose(1, 0, 2),
    }
    return {
        kind + ending: values[..., index]
        for index, (_, ending) in enumerate(_scores(procedure))
        for kind, values in summaries.items()
    } | {
        "selected_step": np.asarray(at[chosen]),
        "diverged": diverged,
        "collapsed": np.asarray(constant[-1] & ~diverged),
    }
