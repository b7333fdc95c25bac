"""Item titles, for the report."""

from dataclasses import replace
from pathlib import Path

from recwarden.data import columns
from recwarden.data.database import open_database, reading_errors
from recwarden.data.formats import open_file
from recwarden.data.log import Log
from recwarden.data.options import LogOptions
from recwarden.data.table import Field, Omission, Table
from recwarden.errors import RecwardenError
from recwarden.phrases import counted

_TITLES = [
    noun + word for word in ("title", "name") for noun in ("", "item", "movie", "product", "book", "track", "prod")
]


def with_titles(log: Log, path: Path, options: LogOptions) -> Log:
    """Add the titles of the log's items from a table in any format. An item's first title counts."""
    ids = [*columns.ITEMS, "id"]
    if options.item_column in options.column_names:
        ids.insert(0, columns.plain(str(options.item_column)))
    with open_database() as database, reading_errors(path.name):
        table = open_file(database, path, LogOptions(encoding=options.encoding), {*ids, *_TITLES})
        item, title = _choose(table, ids)
        rows = database.rows(f"SELECT position, {item.sql}, {title.sql}, {table.omission} FROM {table.sql}")
        broken = [position for position, *_, omission in rows if omission and Omission(omission).is_fault]
        lines = table.locate(broken[:1], rows[-1][0] if rows else 0)
    known = log.catalogue.index
    titles = {id_: text for _, id_, text, omission in reversed(rows) if id_ in known and text and not omission}
    if not titles:
        raise RecwardenError(f"{path.name} has a title for none of the log's items, such as {log.catalogue.ids[0]!r}")
    note = f"{path.name}: titles for {len(titles):,} of {counted(len(known), 'item')}"
    if broken:
        note += f"; left out {counted(len(broken), 'malformed row')}, the first on {table.unit} {lines[0]}"
    return replace(log, titles=titles, notes=(*log.notes, f"{note}."))


def _choose(table: Table, ids: list[str]) -> tuple[Field, Field]:
    item = columns.find(table, ids) or table.fields[0]
    others = [field for field in table.fields if field is not item]
    title = columns.find(table, _TITLES)
    if title is None and others and (len(others) == 1 or item.name is None):
        title = others[0]
    if title is None or title is item:
        raise RecwardenError(f"{table.name} needs columns called 'item' and 'title', and has {columns.listing(table)}")
    return item, title
