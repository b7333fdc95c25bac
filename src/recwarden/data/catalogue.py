"""The one map between the owner's item ids and dense indices."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from recwarden.data.histories import MISSING, Histories, Ints
from recwarden.errors import RecwardenError


@dataclass(frozen=True)
class Catalogue:
    """Item `i` has the id `ids[i]`. Ids are opaque text: `007` and `7` are two items."""

    ids: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def index(self) -> dict[str, int]:
        return {item: position for position, item in enumerate(self.ids)}

    def check_k(self, k: int) -> None:
        if not 1 <= k <= len(self):
            raise RecwardenError(f"k is {k:,}, but must be from 1 to the catalogue's {len(self):,} items")

    def encode(self, histories: Sequence[Sequence[str]]) -> Histories:
        if any(isinstance(history, str) for history in histories):
            raise RecwardenError("each history is a list of item ids, not one string")
        index = self.index
        try:
            return Histories.from_lists([[index[item] for item in history] for history in histories])
        except KeyError as error:
            hint = "" if isinstance(error.args[0], str) else " (ids are text)"
            raise RecwardenError(f"item {error.args[0]!r} is not in the catalogue{hint}") from None

    def decode(self, rows: Histories | Ints) -> list[list[str]]:
        """The ids in each history, or in each row of `[lists, k]`."""
        ids = self.ids
        return [[ids[item] for item in row.tolist() if item != MISSING] for row in rows]
