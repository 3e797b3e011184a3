"""Telling whether two experiments are the same: settings exactly, numbers within rounding."""

import dis
import functools
import hashlib
import inspect
import json
import types
from dataclasses import dataclass, field
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

_LIBRARIES = {"diffrax", "equinox", "jax", "numpy", "optax", "overparam_physics", "scipy"}
_MUTATIONS = {"append", "extend", "pop", "setdefault", "STORE_SUBSCR"}
_EMPTY_CELL = types.CellType()
_BLOCKS = 512
_GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Approx:
    """Numbers that another device or version may round differently."""

    values: ArrayLike
    rtol: float = 0
    atol: ArrayLike = 0

    def matches(self, stored: Any) -> bool:
        return np.shape(stored) == np.shape(self.values) and np.allclose(
            self.values, stored, self.rtol, np.asarray(self.atol), equal_nan=True
        )


def sketch(array: ArrayLike) -> Approx:
    """At most 513 numbers, one of which moves if any entry does."""
    rows = np.atleast_1d(np.asarray(array))
    if rows.size == 0:
        return Approx([])
    blocks = np.array_split(rows.reshape(len(rows), -1), min(len(rows), _BLOCKS))

    def floats(block: np.ndarray) -> np.ndarray:
        return np.nan_to_num(block.astype(float), nan=0.5, posinf=1.5, neginf=-1.5)

    # Columns count equally whatever their units, unless they hold only rounding errors.
    scale = np.sqrt(np.sum([np.square(floats(block)).sum(0) for block in blocks], 0) / len(rows))
    scale = np.maximum(scale, max(scale.max() / 100, 1e-30))
    weights = 1 + np.arange(blocks[0].size) * _GOLDEN_RATIO % 1
    sums = [(floats(b) / scale).ravel() @ weights[: b.size] / b.size**0.5 for b in blocks]
    return Approx([np.log(scale).mean(), *sums], rtol=1e-6, atol=5e-5)


def describe_value(name: str, value: Any, seen: tuple[Any, ...] = ()) -> dict[str, Any]:
    """Entries for a setting: a number, text, an array, a function or a pytree of them."""
    entries = {}
    for path, leaf in jax.tree.leaves_with_path(value, is_leaf=lambda leaf: leaf is None):
        label = name + jax.tree_util.keystr(path)
        if isinstance(leaf, jax.Array) and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key):
            entries[label] = jax.random.key_data(leaf).tolist()
        elif eqx.is_array(leaf) and leaf.dtype.kind in "fiub" and leaf.ndim:
            entries |= {f"shape of {label}": list(leaf.shape), label: sketch(leaf)}
        elif eqx.is_array(leaf) or isinstance(leaf, bool | int | float | str | None):
            entries[label] = repr(np.asarray(leaf).tolist())
        else:
            entries |= describe_function(label, leaf, seen)
    return entries


def describe_function(name: str, function: Any, seen: tuple[Any, ...] = ()) -> dict[str, Any]:
    """Entries for a function's code, and for the values and functions that it reads."""
    if any(function is other for other in seen):
        return {}
    seen = (*seen, function)
    if isinstance(function, functools.partial):
        bound = describe_value(f"{name} arguments", (function.args, function.keywords), seen)
        return describe_function(name, function.func, seen) | bound
    if isinstance(function, eqx.Module):
        return {name: type(function).__qualname__} | describe_value(name, function, seen)
    function = inspect.unwrap(function) if callable(function) else function
    if not isinstance(function, types.FunctionType):
        return {name: str(getattr(function, "__name__", type(function).__qualname__))}
    text, names = _code(function.__code__)
    if str(function.__module__).split(".")[0] in _LIBRARIES:
        entries, read = {name: function.__qualname__}, {}  # their code changes with an upgrade
    else:
        entries = {f"code of {name}": hashlib.sha256(text.encode()).hexdigest()[:12]}
        read = {key: function.__globals__[key] for key in names if key in function.__globals__}
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    read |= {key: cell.cell_contents for key, cell in cells if cell != _EMPTY_CELL}
    read |= {"defaults": function.__defaults__} | (function.__kwdefaults__ or {})
    for key, value in sorted(read.items()):
        is_log = isinstance(value, list | dict) and names & _MUTATIONS
        if not is_log and not isinstance(value, types.ModuleType):
            entries |= describe_value(f"{key} in {name}", value, seen)
    return entries


def _code(code: types.CodeType) -> tuple[str, set[str]]:
    """Text that changes with the code but not with its place in a file, and the names it uses."""
    text = f"{code.co_code.hex()} {code.co_names}"
    names = {*code.co_names, *(instruction.opname for instruction in dis.get_instructions(code))}
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            inner_text, inner_names = _code(constant)
            text, names = text + inner_text, names | inner_names
        else:
            text += repr(sorted(map(repr, constant)) if type(constant) is frozenset else constant)
    return text, names


def as_json(entries: dict[str, Any]) -> dict[str, Any]:
    return {
        name: np.asarray(entry.values, float).tolist() if isinstance(entry, Approx) else entry
        for name, entry in entries.items()
    }


def differences(stored: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """One line for each entry that both have, and that differs."""
    lines = []
    for name, entry in now.items():
        if name not in stored:
            continue
        if not isinstance(entry, Approx):
            if entry != stored[name]:
                lines.append(f"{name}: {stored[name]} in the store, {entry} now")
        elif not entry.matches(stored[name]):
            lines.append(f"{name}: the values differ beyond rounding")
    return lines


@dataclass(frozen=True)
class Pinned:
    """A function as a key to compiled code, with the constants that it reads just now.

    JAX alone would go on using a notebook's old global, and file the runs under the new one.
    """

    value: Any = field(compare=False)
    key: tuple[Any, str]

    @staticmethod
    def of(value: Any) -> "Pinned":
        is_plain = isinstance(value, types.FunctionType | functools.partial)
        reads = json.dumps(as_json(describe_function("", value))) if is_plain else ""
        return Pinned(value, (id(value), reads))
