"""The owner's item list: which ids a target knows, and the index that its model gives each."""

import csv
import json
from collections import Counter
from pathlib import Path

from pydantic import NonNegativeInt, StrictInt, StrictStr, TypeAdapter

from recwarden.errors import RecwardenError, one_line_errors

_JSON_ITEMS: TypeAdapter[list[str | int] | dict[str, int]] = TypeAdapter(
    list[StrictStr | StrictInt] | dict[str, NonNegativeInt]
)


def read_items(path: Path, *, first_index: int = 0) -> dict[str, int]:
    """Id to index, from one id a line, a JSON array, or a JSON object that gives each id its index."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix.lower() == ".json":
            with one_line_errors(str(path)):
                listed = _JSON_ITEMS.validate_python(json.loads(text))
        else:
            listed = list(_lines(path, text))
    except OSError as error:
        raise RecwardenError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, csv.Error) as error:
        raise RecwardenError(f"cannot read {path}: {error}") from None
    if not listed:
        raise RecwardenError(f"{path} lists no item")
    what, keys = ("index", listed.values()) if isinstance(listed, dict) else ("id", map(str, listed))
    [(commonest, times)] = Counter(keys).most_common(1)
    if times > 1:
        raise RecwardenError(f"{path} holds the {what} {commonest!r} {times} times")
    return listed if isinstance(listed, dict) else {str(item): index for index, item in enumerate(listed, first_index)}


def _lines(path: Path, text: str) -> list[str]:
    ids = [line.strip() for line in text.rstrip().splitlines()]
    if "" in ids:
        raise RecwardenError(f"{path}: line {ids.index('') + 1} is empty, which leaves the later indices in doubt")
    return ids
