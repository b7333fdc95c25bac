"""What a cell is: settings that give result rows. The runner knows nothing else."""

from abc import ABC, abstractmethod

from pydantic import ConfigDict

from recwarden.files import digest
from recwarden.plugins import by_content, resolve
from recwarden.settings import Settings
from recwarden.studies.store import Store

CELLS = {
    "extraction": "recwarden.studies.extraction:Extraction",
    "detection": "recwarden.studies.detection:Detection",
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


def key_of(settings: object) -> str:
    return digest(by_content(settings))
