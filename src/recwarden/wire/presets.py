"""The formats of well-known servers."""

from collections.abc import Mapping
from typing import Any

from recwarden.errors import RecwardenError, one_line_errors
from recwarden.wire.base import Format
from recwarden.wire.fields import FieldFormat
from recwarden.wire.v2 import V2Format

PRESETS: dict[str, tuple[type[Format], dict[str, Any]]] = {
    "json": (FieldFormat, {"history": "histories[][]", "k": "k", "answer": "items[][]"}),
    "v2": (V2Format, {"history": "history", "k": "k", "answer": "items"}),
    "bentoml": (FieldFormat, {"history": "histories[][]", "k": "k", "answer": "[][]"}),
    "tf-serving": (FieldFormat, {"history": "instances[][]", "answer": "predictions[][]", "rectangular": True}),
    "gorse": (
        FieldFormat,
        {
            "history": "[].ItemId",
            "time": "[].Timestamp",
            "fixed": {"[].FeedbackType": "like"},
            "k": "?n",
            "offset": "?offset",
            "answer": "[].Id",
            "scores": "[].Score",
        },
    ),
}


def make_format(preset: str, changes: Mapping[str, Any] | None = None) -> Format:
    """The format of `preset`, with any of its settings replaced by `changes`.

    >>> make_format("json", {"id_type": "integer"}).write_request([["4", "7"]], 2).body
    b'{"histories":[[4,7]],"k":2}'
    """
    if preset not in PRESETS:
        raise RecwardenError(f"unknown preset {preset!r}: choose {', '.join(PRESETS)}")
    kind, settings = PRESETS[preset]
    with one_line_errors("format"):
        return kind.model_validate({**settings, **(changes or {})})
