"""The owner's item list: which ids a target knows, and the index that its model gives each."""

import csv
import json
from collections import Counter
from pathlib import Path

from recwarden.errors import RecwardenError


def read_items(path: Path, *, first_index: int = 0) -> dict[str, int]:
    """Id to index, from one id a line, a JSON array, or a JSON object that gives each id its index."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        listed = _from_json(text) if path.suffix.lower() == ".json" else _from_lines(text)
    except OSError as error:
        raise RecwardenError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, csv.Error) as error:
        raise RecwardenError(f"cannot read {path}: {error}") from None
    if not listed:
        raise RecwardenError(f"{path} lists no item")
    what, keys = ("index", listed.values()) if isinstance(listed, dict) else ("id", listed)
    [(commonest, times)] = Counter(keys).most_common(1)
    if times > 1:
        raise RecwardenError(f"{path} holds the {what} {commonest!r} {times} times")
    return listed if isinstance(listed, dict) else {item: index for index, item in enumerate(listed, first_index)}


def _from_json(text: str) -> list[str] | dict[str, int]:
    listed = json.loads(text)
    if isinstance(listed, list) and all(type(item) in (str, int) for item in listed):
        return list(map(str, listed))
    if isinstance(listed, dict) and all(type(index) is int and index >= 0 for index in listed.values()):
        return listed
    raise ValueError("expected an array of ids, or an object from each id to its index")


def _from_lines(text: str) -> list[str]:
    rows = [[cell.strip() for cell in row] for row in csv.reader(text.rstrip().splitlines())]
    for number, row in enumerate(rows, 1):
        if len(row) != 1 or not row[0]:
            raise ValueError(f"line {number} must hold one id, in quotes if it has a comma")
    return [item for [item] in rows]
