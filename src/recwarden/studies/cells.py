"""What a cell is: settings that give result rows. The runner knows nothing else."""

import os
from abc import ABC, abstractmethod
from pathlib import Path

from pydantic import ConfigDict, ValidationInfo

from recwarden.files import digest
from recwarden.plugins import by_content, resolve
from recwarden.settings import Settings
from recwarden.studies.store import Store

CELLS = {
    "extraction": "recwarden.studies.extraction:Extraction",
    "detection": "recwarden.studies.detection:Detection",
    "classifier": "recwarden.studies.classifier:Stealing",
    "watermark": "recwarden.studies.watermark:Watermarking",
}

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


def from_study(path: str, info: ValidationInfo) -> Path:
    """A path from the study's folder, in which `$NAME` is an environment variable."""
    folder: Path = (info.context or {}).get("folder", Path())
    return (folder / Path(os.path.expandvars(path)).expanduser()).absolute()


def key_of(settings: object) -> str:
    return digest(by_content(settings))
