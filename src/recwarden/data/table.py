"""What every format looks like once it is open."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum


class Omission(IntEnum):
    """Why a row is left out."""

    EMPTY = 1
    REPEATED_HEADER = 2
    TOTALS = 3
    ANONYMOUS = 4
    BROKEN_JSON = 5
    EXTRA_FIELDS = 6
    NO_ITEM = 7
    NO_TIME = 8

    @property
    def is_fault(self) -> bool:
        """Whether the row is damaged, as opposed to a sound row that belongs in no history."""
        return self >= Omission.BROKEN_JSON

    @property
    def reason(self) -> str:
        return {
            Omission.EMPTY: "no event",
            Omission.REPEATED_HEADER: "the header repeated",
            Omission.TOTALS: "totals",
            Omission.ANONYMOUS: "no known user",
            Omission.BROKEN_JSON: "broken JSON",
            Omission.EXTRA_FIELDS: "too many fields",
            Omission.NO_ITEM: "no item",
            Omission.NO_TIME: "a missing or unreadable time",
        }[self]


@dataclass(frozen=True)
class Field:
    name: str | None
    """`None` in a file without a header. Nested fields have dotted names, such as `events.item`."""
    sql: str
    """Its value as text."""
    sample: Sequence[str] = ()
    """Its first values, with a missing one as empty text."""
    is_list: bool = False
    """Whether a row holds a whole list of plain values here."""


def _same_numbers(rows: Sequence[int], total: int) -> Sequence[int]:
    return rows


@dataclass(frozen=True)
class Table:
    name: str
    description: str
    sql: str
    """A relation with the column `position`, which counts rows from 1, and those that `fields` refer to."""
    fields: Sequence[Field]
    omission: str = "NULL"
    """SQL for the `Omission` of a row that is unusable whichever columns are chosen."""
    unit: str = "line"
    locate: Callable[[Sequence[int], int], Sequence[int]] = _same_numbers
    """Given some positions and the last one, their numbers as the owner's editor shows them."""
