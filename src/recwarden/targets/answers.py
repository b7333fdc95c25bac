"""From the ids that an outside target returns to item indices, with a count of what was wrong with them."""

from collections.abc import Iterable, Sequence

import numpy as np

from recwarden.data.catalogue import Catalogue
from recwarden.data.histories import MISSING, Ints
from recwarden.errors import RecwardenError

_ENOUGH_TO_JUDGE = 20
_MOST_BAD_IDS = 0.2
_MOST_THIN_ANSWERS = 0.5
_SCORED_ITEMS = 10


class FaultyAnswersError(RecwardenError):
    """So many answers are unusable that a figure built on them would understate the risk."""


class AnswerReader:
    """Reads all the answers of one target. Unknown and repeated ids are left out, and later items move up.

    >>> reader = AnswerReader(Catalogue(("a", "b", "c")))
    >>> reader.encode([["c", "x", "c", "a"]], k=4).tolist()
    [[2, 0, -1, -1]]
    >>> reader.unknown, reader.duplicated
    (1, 1)
    """

    def __init__(self, catalogue: Catalogue) -> None:
        self._index = catalogue.index
        self.answers = self.short = self.empty = 0
        self.ids = self.unknown = self.duplicated = 0
        self._thin = 0
        self._longest = 0
        self._an_unknown_id = ""

    def encode(self, answers: Sequence[Sequence[str]], k: int) -> Ints:
        """`[len(answers), k]`. Raises `FaultyAnswersError` once too many of all the answers so far are faulty."""
        lists = np.full((len(answers), k), MISSING, np.int32)
        full = min(k, len(self._index))
        for row, answer in zip(lists, answers, strict=True):
            items = self._known_items(answer[:k])
            row[: len(items)] = items
            self.answers += 1
            self.empty += not answer
            self.short += 0 < len(answer) < full
            self._thin += len(items) < min(full, _SCORED_ITEMS)
            self._longest = max(self._longest, len(answer))
        if self.answers >= _ENOUGH_TO_JUDGE and (cause := self._cause_to_stop()):
            raise FaultyAnswersError(cause)
        return lists

    def remarks(self) -> list[str]:
        counts: Iterable[tuple[int, str]] = (
            (self.empty, f"{self.answers:,} answers were empty"),
            (self.short, f"{self.answers:,} answers were shorter than asked for"),
            (self.unknown, f"{self.ids:,} returned ids were unknown and left out"),
            (self.duplicated, f"{self.ids:,} returned ids were duplicated within their list and left out"),
        )
        return [f"{count:,} of the target's {what}." for count, what in counts if count]

    def _known_items(self, answer: Sequence[str]) -> list[int]:
        index = self._index
        known = [index[item] for item in answer if item in index]
        distinct = list(dict.fromkeys(known))
        self.ids += len(answer)
        self.unknown += len(answer) - len(known)
        self.duplicated += len(known) - len(distinct)
        if len(known) < len(answer) and not self._an_unknown_id:
            self._an_unknown_id = next(item for item in answer if item not in index)
        return distinct

    def _cause_to_stop(self) -> str | None:
        if self.unknown > _MOST_BAD_IDS * self.ids:
            return (
                f"wrong id map: {self.unknown:,} of the {self.ids:,} ids that the target returned are unknown, such "
                f"as {self._an_unknown_id!r:.40}. Return ids as the log spells them or, if the target has more items "
                "than the log, list them all under `items` in its TOML file"
            )
        if self.duplicated > _MOST_BAD_IDS * self.ids:
            return f"{self.duplicated:,} of the {self.ids:,} ids that the target returned are duplicated in their list"
        if self.empty > _MOST_THIN_ANSWERS * self.answers:
            return (
                f"{self.empty:,} of the target's {self.answers:,} answers are empty. "
                "Check that it knows the items by the ids that the log uses"
            )
        if self._thin > _MOST_THIN_ANSWERS * self.answers:
            return (
                f"{self._thin:,} of the target's {self.answers:,} answers are too short to score, and the longest "
                f"holds {self._longest} ids. Have it return {_SCORED_ITEMS} or more, or lower --k"
            )
        return None
