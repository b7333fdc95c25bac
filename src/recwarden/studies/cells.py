"""What a cell is: settings that give result rows. The runner knows nothing else."""

import hashlib
from abc import ABC, abstractmethod
from functools import cache
from pathlib import Path

from pydantic import ConfigDict

from recwarden.errors import RecwardenError
from recwarden.files import digest
from recwarden.plugins import is_file_reference, resolve
from recwarden.settings import Settings
from recwarden.studies.store import Store

CELLS = {"extraction": "recwarden.studies.extraction:Extraction"}

Value = str | int | float | bool | None
Row = dict[str, Value]


class Cell(Settings, ABC):
    """Its fields are the settings that a study can vary. They are checked before any cell runs."""

    # A default of 1 and a setting of 1.0 must give one key.
    model_config = ConfigDict(validate_default=True)

    @abstractmethod
    def run(self, store: Store) -> list[Row]: ...

    def identity(self) -> object:
        """All that decides the rows."""
        return self.model_dump()


def cell_class(name: str) -> type[Cell]:
    found: type[Cell] = resolve("cell", name, CELLS)
    return found


def key_of(settings: object) -> str:
    """A name for `settings`, in which a file counts by its content and not by where it lies."""
    return digest(_by_content(settings))


def _by_content(value: object) -> object:
    if isinstance(value, dict):
        return {name: _by_content(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_by_content(inner) for inner in value]
    if isinstance(value, str) and is_file_reference(value):
        file, _, name = value.rpartition(":")
        return [_by_content(Path(file)), name]
    if isinstance(value, Path):
        if not value.is_file():
            raise RecwardenError(f"cannot read {value}: no such file")
        return _file_digest(value, value.stat().st_mtime_ns, value.stat().st_size)
    return value


@cache
def _file_digest(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
