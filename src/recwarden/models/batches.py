"""Grouping sequences into rectangles with little padding."""

from dataclasses import dataclass

import numpy as np

from recwarden.data.histories import MISSING, Histories, Ints, ranges


@dataclass(frozen=True)
class Batch:
    """`tokens` is `[rows, longest]`, padded on the right. `labels[r, p]` is for column `places[r, p]` of row `r`."""

    tokens: Ints
    lengths: Ints
    places: Ints | None
    """None stands for every column."""
    labels: Ints
    """Rows of `lists`, or `MISSING`."""
    lists: Ints

    @property
    def wanted(self) -> Ints:
        """`[labelled places, k]`, row by row, as `Network.labelled_states` gives their states."""
        lists: Ints = self.lists[self.labels[self.labels != MISSING]]
        return lists


def lists_per_step(tokens: int) -> int:
    """The fewest lists that a copy's step learns from, when its batches are of `tokens`."""
    return max(tokens // 4, 1)


def windows(histories: Histories, width: int) -> tuple[Ints, Ints]:
    """The starts and lengths that cut each history into pieces of `width`, the short piece at its old end."""
    counts = -(-histories.lengths // width)
    ends = np.repeat(histories.offsets[1:], counts) - width * ranges(np.zeros_like(counts), counts)
    starts = np.maximum(ends - width, np.repeat(histories.offsets[:-1], counts))
    return starts, ends - starts


def buckets(lengths: Ints, tokens: int, rng: np.random.Generator | None = None) -> list[Ints]:
    """Groups of rows of like length, each of at most `tokens` once padded (or one row). Shuffled if `rng` is given."""
    order = np.argsort(-lengths if rng is None else rng.random(len(lengths)) - lengths, kind="stable")
    groups: list[Ints] = []
    start = 0
    while start < len(order):
        size = max(1, tokens // int(lengths[order[start]]))
        groups.append(order[start : start + size])
        start += size
    return groups if rng is None else [groups[index] for index in rng.permutation(len(groups))]
