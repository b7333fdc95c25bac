"""From whatever the owner has to a `Log`."""

import csv
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from recwarden.data.catalogue import Catalogue
from recwarden.data.log import Log
from recwarden.data.options import LogOptions
from recwarden.errors import one_line_errors


def read_log(source: Any, **options: Any) -> Log:
    """Read a path, several paths, or `{user: [item, ...]}`. Users and items are sorted by id."""
    with one_line_errors("log options"):
        LogOptions(**options)
    if isinstance(source, Log):
        return source
    if isinstance(source, Mapping):
        return _from_histories("histories", source)
    paths = [Path(path) for path in ([source] if isinstance(source, str | os.PathLike) else source)]
    histories: dict[str, list[str]] = {}
    for path in paths:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        if path.suffix == ".seq":
            for user, *items in filter(None, map(str.split, lines)):
                histories.setdefault(user, []).extend(items)
        else:
            for row in sorted(csv.DictReader(lines), key=lambda row: float(row["timestamp"])):
                histories.setdefault(row["user"], []).append(row["item"])
    return _from_histories(paths[0].name, histories)


def _from_histories(name: str, histories: Mapping[str, Sequence[str]]) -> Log:
    users = sorted(histories)
    catalogue = Catalogue(tuple(sorted({item for history in histories.values() for item in history})))
    return Log(name, users, catalogue, catalogue.encode([histories[user] for user in users]))
