"""Opens each kind of file, and data frames, as a `Table`."""

import glob
import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from recwarden.data.database import LONGEST_LINE, Database, identifier, literal
from recwarden.data.delimited import open_delimited
from recwarden.data.options import Format, LogOptions
from recwarden.data.table import Field, Omission, Table
from recwarden.data.text import SAMPLE_ROWS, Text, copy_text
from recwarden.errors import RecwardenError

_SUFFIXES: dict[str, Format] = {
    ".seq": "seq",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
}
_PLAIN = "VARCHAR"
_UNREAD_SUFFIXES = {".xlsx", ".xls", ".ods", ".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".pkl", ".npz", ".feather"}


def open_file(database: Database, path: Path, options: LogOptions, names: Collection[str]) -> Table:
    """`names` are the plain column names by which a header is known."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if options.format is None and suffix in _UNREAD_SUFFIXES:
        raise RecwardenError(f"{path.name}: {suffix} files are not read: unpack it, or save it as CSV or Parquet")
    kind = options.format or _SUFFIXES.get(suffix)
    if kind == "parquet":
        scan = f"read_parquet({literal(glob.escape(str(path.absolute())))}, hive_partitioning = false)"
        return _typed(database, path.name, "Parquet", _numbered(scan))
    text = copy_text(path, options.encoding, database.folder)
    if kind == "seq":
        return _sequences(text)
    if kind == "jsonl" or (kind is None and text.head()[0].startswith('{"')):
        return _json_lines(database, text)
    return open_delimited(text, options.separator, options.header, names)


def open_frame(database: Database, frame: object) -> Table:
    database.connection.register("frame", frame)
    if not hasattr(frame, "__len__"):
        # A stream gives its rows only once, and the sample would use up the first of them.
        database.rows("CREATE TABLE streamed AS FROM frame")
        return _typed(database, "data frame", "a stream of rows", _numbered("streamed"))
    return _typed(database, "data frame", "in memory", _numbered("frame"))


def _numbered(scan: str) -> str:
    return f"(SELECT row_number() OVER () AS position, struct_pack(*COLUMNS(*)) AS record FROM {scan})"


def _lines(text: Text) -> str:
    """The lines that are not blank. With one column, DuckDB gives a row for every line, so positions are lines."""
    return f"""(FROM read_csv(
        {literal(glob.escape(str(text.path)))}, auto_detect = false, header = false, hive_partitioning = false,
        delim = chr(1) || chr(2), quote = '', escape = '', columns = {{line: 'VARCHAR'}},
        max_line_size = {LONGEST_LINE}, buffer_size = {2 * LONGEST_LINE}
    ) WITH ORDINALITY AS source(line, position) WHERE regexp_matches(line, '\\S'))"""


def _sequences(text: Text) -> Table:
    words = "list_filter(string_split(replace(line, chr(9), ' '), ' '), lambda word: word <> '')"
    if not any(len(line.split()) > 1 for line in text.head()):
        raise RecwardenError(f"{text.name}: each line should be a user id and then item ids, separated by spaces")
    return Table(
        text.name,
        "one history a line",
        f"(SELECT position, {words} AS words FROM {_lines(text)})",
        [Field("user", "words[1]"), Field("item", _unnest("words[2:]"), is_list=True)],
        omission=f"if(len(words) < 2, {Omission.EMPTY}, NULL)",
    )


def _json_lines(database: Database, text: Text) -> Table:
    shape: Any = _PLAIN
    for line in text.head():
        with suppress(ValueError, RecursionError):
            if isinstance(record := json.loads(line), dict):
                shape = _widen(shape, record)
    if shape == _PLAIN:
        raise RecwardenError(f"{text.name} is not JSON Lines: each line should be one whole JSON object")
    structure = literal(json.dumps(shape))
    sql = f"(SELECT position, json_transform(try_cast(line AS JSON), {structure}) AS record FROM {_lines(text)})"
    table = _typed(database, text.name, "JSON Lines", sql)
    return replace(table, unit="line", omission=f"if(record IS NULL, {Omission.BROKEN_JSON}, NULL)")


def _widen(shape: Any, value: Any) -> Any:
    """The nesting of `shape` and `value` together, as DuckDB writes a type. Plain values are all read as text."""
    if isinstance(value, dict) and value and not isinstance(shape, list):
        shape = {} if shape == _PLAIN else shape
        for key, inner in value.items():
            # DuckDB takes names that differ only in case for the same name.
            if key in shape or (key and key.lower() not in map(str.lower, shape)):
                shape[key] = _widen(shape.get(key, _PLAIN), inner)
    elif isinstance(value, list) and not isinstance(shape, dict):
        shape = [_PLAIN] if shape == _PLAIN else shape
        for inner in value:
            shape[0] = _widen(shape[0], inner)
    return shape


def _typed(database: Database, name: str, description: str, sql: str) -> Table:
    """A table whose rows are the structs in the column `record`."""
    database.rows(f"CREATE OR REPLACE TABLE sample AS SELECT record FROM {sql} LIMIT {SAMPLE_ROWS}")
    fields = []
    for field in _flatten(database.connection.table("sample").types[0], "record", (), in_list=False):
        values = database.rows(f"SELECT {field.sql} FROM sample LIMIT {SAMPLE_ROWS}")
        fields.append(replace(field, sample=[value or "" for (value,) in values]))
    if not fields:
        raise RecwardenError(f"{name} has no column of plain values")
    return Table(name, description, sql, fields, unit="row")


def _flatten(kind: Any, sql: str, path: tuple[str, ...], *, in_list: bool, is_list: bool = False) -> Iterator[Field]:
    """The plain values inside a DuckDB type. Choosing one that lies in a list makes a row of each element."""
    if kind.id == "struct":
        for name, child in kind.children:
            yield from _flatten(child, f"({sql}).{identifier(name)}", (*path, name), in_list=in_list)
    elif kind.id in ("list", "array"):
        if not in_list:
            yield from _flatten(kind.children[0][1], _unnest(f"{sql}[:]"), path, in_list=True, is_list=True)
    else:
        text = f"CAST({sql} AS VARCHAR)"
        if kind.id in ("float", "double"):
            # pandas turns a column of whole numbers into floats as soon as one is missing.
            text = f"nullif(regexp_replace({text}, '\\.0$|^-?nan$', ''), '')"
        yield Field(".".join(path), text, is_list=is_list)


def _unnest(values: str) -> str:
    """An empty list gives one row too, so that it is counted."""
    return f"unnest(if(len({values}) > 0, {values}, [NULL]))"
