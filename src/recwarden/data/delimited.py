"""CSV and its relatives: where the table starts, what separates its columns, and on which line each row is."""

import csv
import glob
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from recwarden.data.columns import plain
from recwarden.data.database import LONGEST_LINE, literal
from recwarden.data.table import Field, Omission, Table
from recwarden.data.text import Text
from recwarden.errors import RecwardenError
from recwarden.phrases import counted

# In order of preference: a file with semicolons may have decimal commas, and any file may have spaces.
_SEPARATORS = {"::": "'::'", "\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
_HEADER_ROWS = 50
_NUMBER = re.compile(r"[-+]?\d[-+\d.,:/ TZ]*")


@dataclass(frozen=True)
class _Record:
    line: int
    last_line: int
    cells: Sequence[str]


def open_delimited(text: Text, separator: str | None, header: bool | None, names: Collection[str]) -> Table:
    """`names` are the plain column names by which a header is known."""
    head = text.head()
    readings = {
        candidate: _filled(_records(head, candidate)) for candidate in ([separator] if separator else _SEPARATORS)
    }
    separator = max(readings, key=lambda candidate: _fit(readings[candidate], names))
    records = [record for record in readings[separator] if len(record.cells) > 1]
    if not records:
        raise RecwardenError(f"{text.name} has only one column: name its --separator, or its --format")

    first = None if header is False else _known_header(records, names)
    if first is None:
        width = Counter(len(record.cells) for record in records).most_common(1)[0][0]
        records = [record for record in records if len(record.cells) == width]
        # A spreadsheet pads its title rows to the table's width.
        first = next((record for record in records if sum(map(bool, record.cells)) > 1), records[0])
        header = _looks_like_header(first, records) if header is None else header
    else:
        header = True
    skip = first.last_line if header else first.line - 1
    sample = [record.cells for record in records if record.line > skip]
    fields = [
        Field(name if header else None, _trimmed(f"c{i}"), [row[i] if i < len(row) else "" for row in sample])
        for i, name in enumerate(first.cells)
    ]
    described = [f"separated by {_SEPARATORS.get(separator, repr(separator))}"]
    described.append(f"header on line {first.line}" if header else "no header")
    if first.line > 1:
        described.append(f"{counted(first.line - 1, 'line')} above the table left out")
    # One spare column catches the rows that have too many fields.
    cells = [f"c{i}" for i in range(len(fields) + 1)]
    quote = literal('"' if len(separator) == 1 else "")
    types = ", ".join(f"{cell}: 'VARCHAR'" for cell in cells)
    omission = f"""CASE
        WHEN trim({cells[-1]}) <> '' THEN {Omission.EXTRA_FIELDS}
        WHEN c0 IS NULL OR c0 < '!' THEN if(trim(concat({", ".join(cells)})) = '', {Omission.EMPTY}, NULL)
    END"""
    # Only a serial scan can pad short rows, and so give every row a position.
    sql = f"""read_csv(
        {literal(glob.escape(str(text.path)))}, auto_detect = false, header = false, hive_partitioning = false,
        skip = {_rows_above(head, separator, skip)}, delim = {literal(separator)}, quote = {quote}, escape = {quote},
        columns = {{{types}}}, null_padding = true, strict_mode = false, parallel = false,
        max_line_size = {LONGEST_LINE}, buffer_size = {2 * LONGEST_LINE}
    ) WITH ORDINALITY AS source({", ".join(cells)}, position)"""
    return Table(text.name, ", ".join(described), sql, fields, omission, locate=partial(_locate, text, separator, skip))


def _trimmed(cell: str) -> str:
    # Trimming every value would take longer than parsing the file.
    return f"CASE WHEN prefix({cell}, ' ') OR suffix({cell}, ' ') THEN trim({cell}) ELSE {cell} END"


def _records(lines: Iterable[str], separator: str) -> Iterator[_Record]:
    """Every row, blank ones too. One with broken quotes has the single cell `"`."""
    if len(separator) > 1:
        for number, line in enumerate(lines, 1):
            yield _Record(number, number, line.split(separator) if line != "\n" else [])
        return
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", strict=True)
    while True:
        start = reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = ['"']
        yield _Record(start, reader.line_num, cells)


def _filled(records: Iterable[_Record]) -> list[_Record]:
    stripped = (_Record(record.line, record.last_line, [cell.strip() for cell in record.cells]) for record in records)
    return [record for record in stripped if any(record.cells)]


def _rows_above(head: Sequence[str], separator: str, skip: int) -> int:
    return sum(1 for _ in _records(head[:skip], separator))


def _fit(records: Sequence[_Record], names: Collection[str]) -> tuple[int, bool, bool]:
    """How well a separator explains the file."""
    split = [record for record in records if len(record.cells) > 1]
    header = _known_header(split, names)
    return min(_known(header, names), 2) if header else 0, 2 * len(split) > len(records), bool(split)


def _known(record: _Record, names: Collection[str]) -> int:
    return len({name for cell in record.cells if (name := plain(cell)) in names})


def _known_header(records: Sequence[_Record], names: Collection[str]) -> _Record | None:
    """The row with the most familiar names, above the first row of data."""
    best, most = None, 0
    for record in records[:_HEADER_ROWS]:
        known = _known(record, names)
        numbers = any(_NUMBER.fullmatch(cell) for cell in record.cells)
        if best and numbers and most > 1:
            break
        if known > most and (known > 1 or not numbers):
            best, most = record, known
    return best


def _looks_like_header(first: _Record, records: Sequence[_Record]) -> bool:
    """Whether a row without numbers stands above a column of them."""
    below = [record.cells for record in records if record.line > first.line]
    return not any(_NUMBER.fullmatch(cell) for cell in first.cells) and any(
        2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in column) > len(column) for column in zip(*below, strict=True)
    )


def _locate(text: Text, separator: str, skip: int, positions: Sequence[int], total: int) -> Sequence[int]:
    """The line of each row. DuckDB passes over blank lines and quoted line breaks without counting them."""
    if skip + total == text.lines or not (positions or text.has_quotes):
        return [skip + position for position in positions]
    lines = dict.fromkeys(positions, 0)
    count = 0
    with text.open() as file:
        for record in _records(file, separator):
            if record.cells == ['"'] and (record.last_line > record.line or record.line == text.lines):
                raise RecwardenError(f"{text.name}, line {record.line}: a quote opens and is not properly closed")
            if record.cells and record.line > skip:
                count += 1
                if count in lines:
                    lines[count] = record.line
    if count != total:
        raise RecwardenError(f"{text.name} has stray quotes, which leave it unclear where its rows end")
    return [lines[position] for position in positions]
