"""What a user's function or setting consists of, so that an edit to it is noticed."""

import argparse
import dis
import functools
import hashlib
import inspect
import json
import os
import sys
import sysconfig
import types
from dataclasses import dataclass, field
from typing import Any

import equinox as eqx
import jax
import numpy as np

from . import _checks
from ._comparison import as_json, sketch

_LIBRARY_PATHS = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_MUTATORS = {"add", "append", "clear", "extend", "insert", "pop", "setdefault", "update"}
_EMPTY_CELL = types.CellType()


def _is_users(module: str | None) -> bool:
    """A library's code changes with an upgrade, so only its name counts."""
    path = getattr(sys.modules.get(module or ""), "__file__", None) or ""
    is_ours = str(module).split(".")[0] in (__package__, *sys.stdlib_module_names)
    return not is_ours and not path.startswith(_LIBRARY_PATHS) and "site-packages" not in path


def describe(name: str, value: Any, seen: tuple[Any, ...] = ()) -> dict[str, Any]:
    """Entries for numbers, text, arrays, functions and objects, or a pytree of them."""
    if any(value is other for other in seen):
        return {}
    seen = (*seen, value)
    if type(value) in (list, tuple) and len(value) > 64 and isinstance(value[0], int | float):
        return {name: _digest(repr(value))}
    if isinstance(value, dict):  # as a pytree it would need keys that sort
        parts = {f"[{key!r}]": item for key, item in value.items()}
    elif value is not None and not jax.tree_util.all_leaves([value]):
        children = jax.tree.leaves_with_path(value, is_leaf=lambda node: node is not value)
        parts = {jax.tree_util.keystr(path): child for path, child in children}
    else:
        return _describe_leaf(name, value, seen)
    entries = {}
    if isinstance(value, eqx.Module) and _is_users(type(value).__module__):
        entries = describe(f"class of {name}", type(value), seen)
        parts = {f".{key}": item for key, item in vars(value).items()}  # with the static fields
    for suffix, part in parts.items():
        entries |= describe(name + suffix, part, seen)
    return entries


def _describe_leaf(name: str, value: Any, seen: tuple[Any, ...]) -> dict[str, Any]:
    if _checks.is_traced(value):
        return {}
    if _checks.is_key(value):
        return {name: jax.random.key_data(value).tolist()}
    if isinstance(value, int | float | complex | str | os.PathLike | range | None):
        return {name: repr(value.item() if isinstance(value, np.generic) else value)}
    if hasattr(value, "__array__") and not isinstance(value, type):
        array = np.asarray(value)
        if array.ndim and array.dtype.kind in "fiub":
            return {f"shape of {name}": list(array.shape), name: sketch(array)}
        return {name: _digest(repr(array.tolist())) if array.ndim else repr(array.item())}
    if isinstance(value, functools.partial):
        parts = {"": value.func, " arguments": (value.args, value.keywords)}
    elif isinstance(value, types.MethodType):
        parts = {"": value.__func__, " object": value.__self__}
    elif callable(value) and hasattr(value, "__wrapped__"):
        wrapper = getattr(getattr(value, "__code__", None), "co_name", "")
        parts = {"": inspect.unwrap(value), " wrapper": wrapper}
    elif isinstance(value, types.FunctionType):
        return _describe_function(name, value, seen)
    elif isinstance(value, type) and _is_users(value.__module__):
        own = (
            item
            for item in vars(value).items()
            if item[0] in ("__call__", "__init__") or item[0][:2] != "__"
        )
        parts = {f".{key}": item for key, item in own}
    elif isinstance(value, types.SimpleNamespace | argparse.Namespace):
        parts = {"": vars(value)}
    elif _is_users(type(value).__module__) and not isinstance(value, type):
        parts = {"": getattr(value, "__dict__", {}), " class": type(value)}
    else:
        return {name: str(getattr(value, "__name__", type(value).__qualname__))}
    return {
        k: v
        for suffix, part in parts.items()
        for k, v in describe(name + suffix, part, seen).items()
    }


def _describe_function(
    name: str, function: types.FunctionType, seen: tuple[Any, ...]
) -> dict[str, Any]:
    text, names, written = _read_code(function.__code__)
    entries, read = {name: function.__qualname__}, {}
    if _is_users(function.__module__):
        entries = {f"code of {name}": _digest(text)}
        read = {key: function.__globals__[key] for key in names if key in function.__globals__}
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    read |= {key: cell.cell_contents for key, cell in cells if cell != _EMPTY_CELL}
    read |= {"defaults": function.__defaults__} | (function.__kwdefaults__ or {})
    for key, value in sorted(read.items()):
        if isinstance(value, types.ModuleType):
            value = {
                k: v for k, v in vars(value).items() if k in names and _is_users(value.__name__)
            }
        elif key in written:  # a log or a counter, not a setting
            continue
        entries |= describe(f"{key} in {name}", value, seen)
    return entries


def _read_code(code: types.CodeType) -> tuple[str, set[str], set[str]]:
    """Text that changes with the code but not with its line, and the names it uses and changes."""
    text, names, written = f"{code.co_code.hex()} {code.co_names}", set(code.co_names), set()
    steps = list(dis.get_instructions(code))
    for step, second, third in zip(steps, steps[1:], steps[2:] + steps[-1:], strict=False):
        changes_it = (
            second.opname in ("STORE_ATTR", "COPY")  # x.a = ..., x.a += ...
            or (second.opname in ("LOAD_ATTR", "LOAD_METHOD") and second.argval in _MUTATORS)
            or third.opname == "STORE_SUBSCR"  # x[k] = ...
            or (third.opname == "COPY" and third.arg == 2)  # x[k] += ...
        )
        is_loaded = step.opname in ("LOAD_GLOBAL", "LOAD_DEREF")
        is_assigned = step.opname in ("STORE_GLOBAL", "STORE_DEREF")
        if is_assigned or (is_loaded and changes_it):
            written.add(step.argval)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            inner = _read_code(constant)
            text, names, written = text + inner[0], names | inner[1], written | inner[2]
        else:
            text += repr(sorted(map(repr, constant)) if type(constant) is frozenset else constant)
    return text, names, written


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def describe_whole(name: str, value: Any) -> dict[str, Any]:
    """With an entry that differs when a part was added or removed."""
    entries = describe(name, value)
    return entries | {f"set of parts of {name}": _digest(repr(sorted(entries)))}


def fingerprint(value: Any) -> str:
    """Text that changes with the code and the values that a function reads just now."""
    return _digest(json.dumps(as_json(describe("", value)), sort_keys=True))


@dataclass(frozen=True)
class Pinned:
    """A function as a key to compiled code.

    JAX alone would go on using a notebook's old global, and file the runs under the new one.
    """

    value: Any = field(compare=False)
    key: tuple[int, str]

    @staticmethod
    def of(value: Any) -> "Pinned":
        return Pinned(value, (id(value), fingerprint(value)))
