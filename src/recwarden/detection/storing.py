"""Fitted parts as JSON and named arrays, so that a stored one holds no pickle."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from recwarden.errors import RecwardenError


def take_apart(value: Any, arrays: dict[str, np.typing.NDArray[Any]], name: str = "") -> Any:
    """`value` as JSON, with each array put in `arrays` and named in its place."""
    if isinstance(value, np.ndarray):
        arrays[name] = np.ascontiguousarray(value)
        return {"array": name}
    if is_dataclass(value):
        return {
            field.name: take_apart(getattr(value, field.name), arrays, f"{name}/{field.name}")
            for field in fields(value)
        }
    if isinstance(value, tuple | list):
        return [take_apart(part, arrays, f"{name}/{index}") for index, part in enumerate(value)]
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str | int | float | None):
        return value
    raise RecwardenError(f"a {type(value).__name__} cannot be stored: use a dataclass of arrays, numbers and text")


def put_together(kind: Any, stored: Any, arrays: Mapping[str, Any], actual: Mapping[Any, type]) -> Any:
    """The reverse of `take_apart`. `actual` gives the class that stands in for each abstract one or type variable."""
    if isinstance(stored, list):
        if {list, dict}.isdisjoint(map(type, stored)):
            return tuple(stored)
        part = next(iter(get_args(kind)), Any)
        return tuple(put_together(part, element, arrays, actual) for element in stored)
    if not isinstance(stored, dict):
        return stored
    kind = get_args(kind)[0] if get_origin(kind) is UnionType else kind
    kind = actual.get(kind, get_origin(kind) or kind)
    if not (isinstance(kind, type) and is_dataclass(kind)):
        return arrays[stored["array"]]
    hints = get_type_hints(kind)
    return kind(**{name: put_together(hints[name], part, arrays, actual) for name, part in stored.items()})
