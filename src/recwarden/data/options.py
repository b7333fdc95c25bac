"""How a log is to be read: the keywords of `read_log`, and the `[log]` table of a config."""

import io
from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveInt, field_validator

from recwarden.settings import Settings

Column = PositiveInt | str
"""A column's name, or its position counted from 1."""
Format = Literal["csv", "seq", "jsonl", "parquet"]
DateOrder = Literal["day-first", "month-first"]


class LogOptions(Settings):
    """Whatever is left as `None` is worked out from the file."""

    format: Format | None = None
    encoding: str = "utf-8"
    separator: str | None = Field(None, min_length=1, max_length=4)
    header: bool | None = None
    user_column: Column | None = None
    item_column: Column | None = None
    time_column: Column | None = None
    file_order: bool = False
    date_order: DateOrder | None = None
    time_format: str | None = None
    anonymous: tuple[str, ...] = ("NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "None", "<NA>", "\\N")
    max_bad_share: float = Field(0.01, ge=0, le=1)
    core: PositiveInt | None = None
    max_items: PositiveInt | None = None
    titles: Path | None = None

    @property
    def column_names(self) -> list[str]:
        """The columns that were picked by name."""
        given = self.user_column, self.item_column, self.time_column
        return [column for column in given if isinstance(column, str) and not column.isdecimal()]

    @field_validator("separator", mode="before")
    @classmethod
    def _spell_out(cls, separator: object) -> object:
        if separator in ('"', "\n", "\r"):
            raise ValueError("a quote or a line end cannot separate columns")
        return {"tab": "\t", "\\t": "\t", "space": " "}.get(str(separator), separator)

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise ValueError("not a known text encoding: try utf-8, latin-1, cp1252 or utf-16") from None
        return encoding
