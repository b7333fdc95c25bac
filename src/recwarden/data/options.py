"""How a log is to be read: the keywords of `read_log`, and the `[log]` table of a config."""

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

    @field_validator("separator", mode="before")
    @classmethod
    def _spell_out(cls, separator: object) -> object:
        return (
            {"tab": "\t", "\\t": "\t", "space": " "}.get(separator, separator)
            if isinstance(separator, str)
            else separator
        )
