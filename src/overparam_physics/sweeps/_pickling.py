"""Sending a notebook's functions and models to a worker. Nothing pickled is ever stored."""

import dataclasses
import io
from typing import Any

import cloudpickle
import equinox as eqx

_MADE_BY_THE_METACLASS = "__dict__", "__weakref__", "_abc_impl", "__dataclass_fields__"


def _declare(name: str, bases: tuple[type, ...], fields: dict[str, dict[str, Any]]) -> type:
    namespace = {key: dataclasses.field(kw_only=True, **field) for key, field in fields.items()}
    metaclass: Any = type(eqx.Module)
    return metaclass(name, bases, namespace | {"__annotations__": dict.fromkeys(fields, Any)})


def _complete(cls: type, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        setattr(cls, name, value)


class _Pickler(cloudpickle.Pickler):
    """cloudpickle makes a class empty and fills it later, but equinox reads the fields at once."""

    def reducer_override(self, obj: Any) -> Any:
        by_value = super().reducer_override(obj)
        if by_value is NotImplemented or not (
            isinstance(obj, type) and issubclass(obj, eqx.Module)
        ):
            return by_value
        fields = {
            f.name: {"init": f.init, "metadata": dict(f.metadata)} for f in dataclasses.fields(obj)
        }
        attributes = {k: v for k, v in vars(obj).items() if k not in _MADE_BY_THE_METACLASS}
        return _declare, (obj.__name__, obj.__bases__, fields), attributes, None, None, _complete


def dumps(value: Any) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer).dump(value)
    return buffer.getvalue()
