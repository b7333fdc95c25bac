"""A study's result rows as CSV and Parquet."""

import csv
import io
import json
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from recwarden.data.database import literal, open_database
from recwarden.files import write_atomically
from recwarden.studies.cells import Row, Value


def write_rows(rows: Sequence[Row], folder: Path) -> None:
    names = list(dict.fromkeys(name for row in rows for name in row))
    lines: list[Sequence[Value]] = [names, *([row.get(name) for name in names] for row in rows)]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_as_text, line) for line in lines)
    write_atomically(folder / "rows.csv", text.getvalue().encode())

    types = ", ".join(f"{literal(name)}: '{_type(row.get(name) for row in rows)}'" for name in names)
    with open_database() as database, tempfile.TemporaryDirectory() as scratch:
        source, target = Path(scratch, "rows.json"), Path(scratch, "rows.parquet")
        source.write_text(json.dumps(rows))
        database.rows(f"COPY (FROM read_json({literal(str(source))}, columns = {{{types}}})) TO {literal(str(target))}")
        write_atomically(folder / "rows.parquet", target.read_bytes())


def _as_text(value: Value) -> Value:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r")) else value


def _type(values: Iterable[Value]) -> str:
    found = {type(value) for value in values if value is not None}
    kinds: dict[str, set[type]] = {"BIGINT": {int}, "DOUBLE": {int, float}, "BOOLEAN": {bool}}
    return next((name for name, allowed in kinds.items() if found <= allowed), "VARCHAR")
