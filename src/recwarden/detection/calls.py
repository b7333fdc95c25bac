"""Calls to a recommender, cut down to what the features need."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from recwarden.data.histories import MISSING, Histories, Ints
from recwarden.detection.evidence import Stream

RECENT = 32
DEPTH = 100
"""How much of a list is remembered."""


def scramble(keys: Ints) -> Ints:
    """64-bit hashes. Every bit of a key reaches the high bits of its hash."""
    mixed = keys.astype(np.int64) * -0x61C8864680B583EB
    mixed ^= mixed >> 29
    mixed *= -0x40A7B892E31B1A47
    return mixed


@dataclass(frozen=True, eq=False)
class Calls(Stream):
    prints: Ints
    """Equal for two calls that ask the same, and never 0."""
    recent: Ints
    """`[calls, RECENT]`: the newest items that the catalogue knows, newest first, filled up with `MISSING`."""
    lists: Ints
    """`[calls, at most DEPTH]`: the target's answers, filled up with `MISSING`."""

    @classmethod
    def along(cls, histories: Histories, lists: Ints) -> Self:
        """A call for every prefix, with each history as an account. `lists` has a row for each."""
        rows, places = histories.rows, np.arange(len(histories.items))
        depths = places - histories.offsets[rows]
        sums = np.cumsum(np.append(0, scramble(histories.items + (depths + 1 << 32))))
        back = np.arange(RECENT)
        recent = np.where(back <= depths[:, None], histories.items[np.maximum(places[:, None] - back, 0)], MISSING)
        return cls(rows, (sums[1:] - sums[places - depths]) | 1, recent, lists[:, :DEPTH])
