"""JSON documents, and paths to the fields in them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain, repeat
from typing import Any

from pydantic_core import from_json, to_json

from recwarden.errors import RecwardenError

EACH = "[]"

_KEY = r"[^.\[\]]+"
_PATH = re.compile(rf"({_KEY}|\[\])(\.{_KEY}|\[\])*")


class WireError(RecwardenError):
    """A body does not have the form that its format describes."""


def load(body: bytes) -> Any:
    """Parse JSON. Bare `NaN` passes, as TF-Serving sends it; nesting beyond 200 levels does not."""
    try:
        return from_json(body, allow_inf_nan=True)
    except ValueError as error:
        raise WireError(f"the body is not JSON ({error})") from None


def keys_of(document: Any) -> list[Iterable[str]]:
    """The keys of each object in a document."""
    nodes = [document]
    for node in nodes:
        if type(node) is dict:
            nodes += node.values()
        elif type(node) is list and not {dict, list}.isdisjoint(map(type, node)):
            nodes += node
    return [node for node in nodes if type(node) is dict]


def dump(document: Any) -> bytes:
    return to_json(document)


@dataclass(frozen=True)
class FieldPath:
    """Keys, and `[]` for each element of an array. Its values are nested one list deep for each `[]`.

    >>> path = parse_path("events[].sku")
    >>> path.put({"user": "u"}, ["a", "b"])
    {'user': 'u', 'events': [{'sku': 'a'}, {'sku': 'b'}]}
    >>> path.get({"events": [{"sku": "a", "price": 3}]})
    ['a']
    """

    steps: tuple[str, ...]

    def __str__(self) -> str:
        return ".".join(self.steps).replace(f".{EACH}", EACH)

    @cached_property
    def depth(self) -> int:
        return self.steps.count(EACH)

    @property
    def elements(self) -> FieldPath:
        """The path to the whole elements of the innermost array."""
        return FieldPath(self.steps[: len(self.steps) - self.steps[::-1].index(EACH)])

    def get(self, document: Any, *, required: bool = True) -> Any:
        """The values at this path. A `null` array is empty. Unless `required`, an absent key counts as `null`."""
        return self._get(document, 0, required)

    def _get(self, node: Any, start: int, required: bool) -> Any:
        steps = self.steps
        for at in range(start, len(steps)):
            if (step := steps[at]) == EACH:
                if node is None:
                    return []
                if not isinstance(node, list):
                    raise WireError(f"{self} expects an array where the body has {_sketch(node)}")
                return [self._get(element, at + 1, required) for element in node] if at + 1 < len(steps) else node
            if isinstance(node, dict) and step in node:
                node = node[step]
            elif not required and isinstance(node, dict | None):
                node = None
            else:
                raise WireError(f"{self} expects the key {step!r} where the body has {_sketch(node)}")
        return node

    def put(self, document: Any, values: Any) -> Any:
        """`document`, which may be None, with `values` at this path. Arrays grow or shrink to fit."""
        return _put(document, self.steps, values)

    def put_everywhere(self, document: Any, value: Any) -> Any:
        """`document` with the one `value` at this path, in each element that its arrays already have."""
        if not self.depth:
            return self.put(document, value)

        def spread(found: Any, depth: int) -> Any:
            return [spread(element, depth - 1) for element in found] if depth else value

        return self.put(document, spread(self.get(document, required=False), self.depth))


@cache
def parse_path(text: str) -> FieldPath:
    if not _PATH.fullmatch(text):
        raise ValueError(f"{text!r} is not a field path such as 'sessions[].events[].item_id'")
    return FieldPath(tuple(re.findall(rf"{_KEY}|\[\]", text)))


def _put(node: Any, steps: tuple[str, ...], value: Any) -> Any:
    if not steps:
        return value
    step, rest = steps[0], steps[1:]
    if not isinstance(node, (list if step == EACH else dict) | None):
        raise WireError(f"cannot put {step!r} into {_sketch(node)}")
    if step != EACH:
        fields: Any = node or {}
        return {**fields, step: _put(fields.get(step), rest, value)}
    if not rest:
        return value
    return [_put(old, rest, new) for old, new in zip(chain(node or [], repeat(None)), value, strict=False)]


def _sketch(node: Any) -> str:
    """The kind of a node, without its values, which may be a user's."""
    if isinstance(node, dict):
        return f"an object with the keys {[key[:40] for key in list(node)[:8]]}"
    return {list: "an array", str: "text", bool: "true or false", type(None): "null"}.get(type(node), "a number")
