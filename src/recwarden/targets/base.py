"""What a target is."""

from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np

from recwarden.data.catalogue import Catalogue
from recwarden.data.histories import Histories, Ints
from recwarden.errors import RecwardenError

SCORES_AT_ONCE = 1 << 25
"""The most that an outside model is asked to work out in one batch."""


class TargetStoppedError(RecwardenError):
    """The target refused or failed for too long. What it answered before still counts."""


class Meter(Protocol):
    """The oracle's side of one batch of calls. `rows` index the histories of that batch. Use it from one thread."""

    def charge(self, rows: Ints) -> Ints:
        """Pay, on disk, for one attempt at `rows`. Returns the leading rows that the budget covers: send only those."""

    def record(self, rows: Ints, lists: Ints) -> None:
        """Store `[len(rows), k]` answers on disk."""


class Session(Protocol):
    """A batch of histories that a target keeps between calls, so that it need not read each one again."""

    def append(self, items: Ints) -> None:
        """Add one item to each of the first `len(items)` histories. The other histories have ended."""

    def top_k(self, k: int) -> Ints:
        """The lists of the histories that have not ended."""


def histories_of(columns: list[Ints]) -> Histories:
    """The histories that have not ended, from all that was appended to a session."""
    return Histories.from_rows(np.stack([column[: len(columns[-1])] for column in columns], axis=1))


class Target(ABC):
    """A recommender as an outsider sees it. A list is item indices, best first, filled up with `MISSING`."""

    catalogue: Catalogue
    description: str
    """A few words for the report. No secrets."""
    identity: str
    """Changes when the target does, as far as can be told, so that a run never resumes against another one."""
    batch_size: int = 256
    free: bool = False
    """True if a call leaves no trace and costs nothing, so that one cut off by a crash need not be charged."""
    exposes_scores: bool = False
    """Whether any answer so far held scores."""

    @abstractmethod
    def top_k(self, histories: Histories, k: int) -> Ints:
        """`[len(histories), k]`. No history is empty."""

    def ask(self, histories: Histories, k: int, meter: Meter) -> None:
        """Answer each history: charge every attempt before it is made, and record each answer as it arrives.

        Returns early when the budget is spent. Raises `TargetStoppedError` when the target no longer answers.
        """
        for start in range(0, len(histories), self.batch_size):
            rows = meter.charge(np.arange(start, min(start + self.batch_size, len(histories))))
            if not len(rows):
                return
            meter.record(rows, self.top_k(histories.take(rows), k))

    def recommend(self, histories: list[list[str]], k: int) -> list[list[str]]:
        """By ids. Items that it does not know are left out, and a history of nothing else gets an empty list."""
        known = [[item for item in history if item in self.catalogue.index] for history in histories]
        asked = self.catalogue.encode(list(filter(None, known)))
        lists = iter(self.catalogue.decode(self.top_k(asked, min(k, len(self.catalogue)))) if len(asked) else ())
        return [next(lists) if history else [] for history in known]

    def session(self, rows: int, steps: int) -> Session | None:
        """A quicker way to grow `rows` histories from nothing to at most `steps` items, if the target has one."""
        return None

    def announce(self, calls: int) -> None:  # noqa: B027
        """Tell the user what `calls` calls will mean for this target, before the first is made."""

    def remarks(self) -> list[str]:
        """What the report should say about the answers so far, such as how many held unknown ids."""
        return []

    def close(self) -> None:  # noqa: B027
        """Release connections and processes."""
