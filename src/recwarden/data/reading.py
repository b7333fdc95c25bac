"""From whatever the owner has to a `Log`."""

import glob
import os
from collections.abc import Iterable, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any

from recwarden.data.catalogue import Catalogue
from recwarden.data.events import read_events
from recwarden.data.filters import k_core, most_active_items
from recwarden.data.log import Log
from recwarden.data.named import DATA_SETS, fetch
from recwarden.data.options import LogOptions
from recwarden.data.titles import with_titles
from recwarden.errors import RecwardenError, one_line_errors
from recwarden.phrases import counted


def read_log(source: Any, **options: Any) -> Log:
    """Read a file, a folder, a pattern, a list of those, a data set's name, a data frame, or `{user: [item, ...]}`.

    `options` are the fields of `LogOptions`. Users and items are sorted by id as text, so the same events give the
    same log in any format.

    >>> read_log({"bo": ["tea", "jam"], "al": ["jam"]}).to_dict()
    {'al': ['jam'], 'bo': ['tea', 'jam']}
    """
    with one_line_errors("log options"):
        settings = LogOptions(**options)
    log = _read(source, settings)
    if settings.max_items:
        log = most_active_items(log, settings.max_items)
    if settings.core:
        log = k_core(log, settings.core)
    return with_titles(log, settings.titles.expanduser(), settings) if settings.titles else log


def _read(source: Any, options: LogOptions) -> Log:
    if isinstance(source, Log):
        return source
    if isinstance(source, Mapping):
        return _from_histories(source)
    if hasattr(source, "columns") or hasattr(source, "__arrow_c_stream__"):
        return read_events("data frame", [source], options)
    entries = [source] if isinstance(source, str | os.PathLike) or not isinstance(source, Iterable) else list(source)
    if not entries or not all(isinstance(entry, str | os.PathLike) for entry in entries):
        raise RecwardenError("a log is a path, a list of paths, a data frame, or a dict of histories")
    paths = [path for entry in entries for path in _files(Path(entry).expanduser())]
    if len({path.resolve() for path in paths}) < len(paths):
        raise RecwardenError("a file is given twice, which would double its events")
    name = paths[0].name if len(paths) == 1 else f"{paths[0].name} and {len(paths) - 1:,} more"
    return read_events(name, paths, options)


def _files(path: Path) -> list[Path]:
    """A name is a data set's, or a pattern, only if no file has it."""
    if path.is_dir():
        # Spark and its kin leave `_SUCCESS` and hidden checksums beside the parts.
        found = [
            file
            for file in path.rglob("*")
            if file.is_file() and not any(part.startswith((".", "_")) for part in file.relative_to(path).parts)
        ]
        if not found:
            raise RecwardenError(f"the folder {path} holds no files")
    elif path.exists():
        found = [path]
    elif str(path) in DATA_SETS:
        found = [fetch(str(path))]
    elif not (found := [Path(match) for match in glob.glob(str(path), recursive=True)]):  # noqa: PTH207
        raise RecwardenError(f"cannot read {path}: no such file")
    return sorted(found)


def _from_histories(source: Mapping[Any, Any]) -> Log:
    histories: dict[str, list[str]] = {}
    for user, history in source.items():
        if isinstance(history, str | bytes | Mapping | set) or not isinstance(history, Iterable):
            raise RecwardenError(f"each history is a list of item ids, oldest first, not {type(history).__name__}")
        if _as_id(user) in histories:
            raise RecwardenError(f"user {_as_id(user)!r} is given twice, as a number and as text")
        histories[_as_id(user)] = [item if type(item) is str else _as_id(item) for item in history]
    users = sorted(user for user, history in histories.items() if history)
    if not users:
        raise RecwardenError("the histories hold no events")
    catalogue = Catalogue(tuple(sorted({item for history in histories.values() for item in history})))
    empty = len(histories) - len(users)
    notes = (f"Left out {counted(empty, 'user')} with no event.",) if empty else ()
    return Log("histories", users, catalogue, catalogue.encode([histories[user] for user in users]), notes=notes)


def _as_id(value: object) -> str:
    if not isinstance(value, str | Integral):
        raise RecwardenError(f"an id is text or a whole number, not {value!r}")
    return str(value)
