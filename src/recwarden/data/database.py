"""The short-lived DuckDB database in which a log is read."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from recwarden.errors import RecwardenError

LONGEST_LINE = 16 << 20


@dataclass(frozen=True)
class Database:
    connection: duckdb.DuckDBPyConnection
    folder: Path
    """Private scratch space, removed with the database."""

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(query).fetchall()

    def value(self, query: str) -> Any:
        return self.rows(query)[0][0]


@contextmanager
def open_database() -> Iterator[Database]:
    with tempfile.TemporaryDirectory(prefix="recwarden-") as folder:
        config: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            # Past this, DuckDB works on disk.
            "memory_limit": "2GB",
            "temp_directory": str(Path(folder, "spill")),
        }
        with duckdb.connect(config=config) as connection:
            connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield Database(connection, Path(folder))


@contextmanager
def reading_errors(subject: str) -> Iterator[None]:
    """Turn DuckDB's failure to read `subject` into one line."""
    try:
        yield
    except duckdb.Error as error:
        too_long = "Maximum line size" in str(error)
        cause = f"a line is longer than {LONGEST_LINE >> 20} MiB" if too_long else str(error).splitlines()[0]
        raise RecwardenError(f"cannot read {subject}: {cause}") from None


def literal(text: str) -> str:
    """`text` as an SQL string."""
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    """`name` as an SQL column name."""
    return '"' + name.replace('"', '""') + '"'
