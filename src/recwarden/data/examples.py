"""What a model learns from: sequences, and the lists wanted along them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from recwarden.data.histories import MISSING, Histories, Ints, ranges

_LISTS_AT_ONCE = 20_000


@dataclass(frozen=True, eq=False)
class Examples:
    """Sequences with a wanted list after some of their prefixes.

    The list for the prefix that ends at `sequences.items[t]` is `lists[labels[t]]`, unless that label is `MISSING`.
    """

    sequences: Histories
    labels: Ints
    lists: Ints

    @classmethod
    def of_next_items(cls, histories: Histories) -> Examples:
        """After each prefix, a list of one: the item that followed."""
        inputs = histories.drop_last()
        following = histories.spans(histories.offsets[:-1] + 1, inputs.lengths).items
        return cls(inputs, np.arange(len(following)), following[:, None])

    @classmethod
    def concatenate(cls, parts: Sequence[Examples]) -> Examples:
        firsts = np.cumsum([0, *(len(part.lists) for part in parts)])
        labels = [np.where(p.labels == MISSING, MISSING, p.labels + at) for p, at in zip(parts, firsts, strict=False)]
        sequences = Histories.concatenate(part.sequences for part in parts)
        return cls(sequences, np.concatenate(labels), np.concatenate([part.lists for part in parts]))

    @cached_property
    def places(self) -> Ints:
        """The indices into `sequences.items` that have a list."""
        return np.flatnonzero(self.labels != MISSING)

    def __len__(self) -> int:
        return len(self.places)

    def counts(self, items: int) -> Ints:
        """How many lists hold each of the catalogue's `items`."""
        counts = np.zeros(items, np.int64)
        for start in range(0, len(self.lists), _LISTS_AT_ONCE):
            part = self.lists[start : start + _LISTS_AT_ONCE]
            counts += np.bincount(part[part != MISSING], minlength=items)
        return counts

    def spans(self, starts: Ints, lengths: Ints) -> Examples:
        return Examples(self.sequences.spans(starts, lengths), self.labels[ranges(starts, lengths)], self.lists)

    def take(self, rows: Ints | slice) -> Examples:
        return self.spans(self.sequences.offsets[:-1][rows], self.sequences.lengths[rows])

    def prefixes(self, places: Ints) -> Histories:
        """The whole prefix that ends at each of `places`."""
        starts = self.sequences.offsets[np.searchsorted(self.sequences.offsets, places, "right") - 1]
        return self.sequences.spans(starts, places + 1 - starts)
