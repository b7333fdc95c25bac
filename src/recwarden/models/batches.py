"""Training examples, and their grouping into rectangles with little padding."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from recwarden.data.histories import MISSING, Histories, Ints, ranges


@dataclass(frozen=True, eq=False)
class Examples:
    """Sequences with a wanted list after some of their prefixes.

    The list for the prefix that ends at `sequences.items[t]` is `lists[labels[t]]`, unless that label is `MISSING`.
    """

    sequences: Histories
    labels: Ints
    lists: Ints

    @classmethod
    def of_next_items(cls, histories: Histories) -> "Examples":
        """After each prefix, a list of one: the item that followed."""
        inputs = histories.drop_last()
        following = histories.spans(histories.offsets[:-1] + 1, inputs.lengths).items
        return cls(inputs, np.arange(len(following)), following[:, None])

    @cached_property
    def places(self) -> Ints:
        """The indices into `sequences.items` that have a list."""
        return np.flatnonzero(self.labels != MISSING)

    def __len__(self) -> int:
        return len(self.places)

    def spans(self, starts: Ints, lengths: Ints) -> "Examples":
        return Examples(self.sequences.spans(starts, lengths), self.labels[ranges(starts, lengths)], self.lists)

    def take(self, rows: Ints | slice) -> "Examples":
        return self.spans(self.sequences.offsets[:-1][rows], self.sequences.lengths[rows])

    def prefixes(self, places: Ints) -> Histories:
        """The whole prefix that ends at each of `places`."""
        starts = self.sequences.offsets[np.searchsorted(self.sequences.offsets, places, "right") - 1]
        return self.sequences.spans(starts, places + 1 - starts)


@dataclass(frozen=True)
class Batch:
    """`tokens` is `[rows, longest]`, padded on the right. `labels[r, p]` belongs to column `places[r, p]` of row `r`."""

    tokens: Ints
    lengths: Ints
    places: Ints | None
    """None stands for every column."""
    labels: Ints
    """Rows of `lists`, or `MISSING`."""
    lists: Ints


def windows(histories: Histories, width: int) -> tuple[Ints, Ints]:
    """The starts and lengths that cut each history into pieces of `width`, the short piece at its old end."""
    counts = -(-histories.lengths // width)
    ends = np.repeat(histories.offsets[1:], counts) - width * ranges(np.zeros_like(counts), counts)
    starts = np.maximum(ends - width, np.repeat(histories.offsets[:-1], counts))
    return starts, ends - starts


def buckets(lengths: Ints, tokens: int, rng: np.random.Generator | None = None) -> list[Ints]:
    """Groups of rows of like length, each of at most `tokens` once padded (or one row). Shuffled if `rng` is given."""
    order = np.argsort(-lengths if rng is None else rng.random(len(lengths)) - lengths, kind="stable")
    groups, start = [], 0
    while start < len(order):
        size = max(1, tokens // int(lengths[order[start]]))
        groups.append(order[start : start + size])
        start += size
    return groups if rng is None else [groups[index] for index in rng.permutation(len(groups))]
