"""Histories with their lists, and how alike two such batches are."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from recwarden.data.histories import MISSING, Histories, Ints

_TOP = 10


@dataclass(frozen=True, eq=False)
class Answered:
    histories: Histories
    lists: Ints

    def __len__(self) -> int:
        return len(self.lists)

    def take(self, rows: Ints | slice) -> Self:
        return type(self)(self.histories.take(rows), self.lists[rows])

    def rotated(self) -> Self:
        """Pairs each row with another."""
        return self.take(np.roll(np.arange(len(self)), 1))

    def overlap(self, other: Self) -> float:
        """The mean share of the top 10 that a row has in common with the same row of `other`."""
        tops = [(set(ours[:_TOP]), set(theirs[:_TOP])) for ours, theirs in self._unseen(other)]
        return float(np.mean([len(a & b) / max(len(a), len(b)) if a or b else 1.0 for a, b in tops]))

    def same(self, other: Self) -> NDArray[np.bool_]:
        """For each row, whether the top 10 comes in the same order as in `other`."""
        return np.array([ours[:_TOP] == theirs[:_TOP] for ours, theirs in self._unseen(other)])

    def _unseen(self, other: Self) -> list[tuple[list[int], list[int]]]:
        """Both lists less the items of both histories, so that a seen-item filter makes no difference."""
        pairs = []
        for row in range(len(self)):
            skip = {MISSING, *self.histories[row].tolist(), *other.histories[row].tolist()}
            ours, theirs = ([item for item in side.lists[row].tolist() if item not in skip] for side in (self, other))
            depth = min(len(ours), len(theirs)) or _TOP
            pairs.append((ours[:depth], theirs[:depth]))
        return pairs
