"""Many histories of different lengths, in two flat arrays."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.signedinteger[Any]]

MISSING = -1
"""Fills the end of a list that holds fewer than k items."""


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """The concatenation of `range(start, start + length)` for each pair."""
    ends = np.cumsum(lengths)
    indices: Ints = np.repeat(starts - (ends - lengths), lengths) + np.arange(int(lengths.sum()))
    return indices


@dataclass(frozen=True, eq=False)
class Histories:
    """History `i` is `items[offsets[i]:offsets[i + 1]]`, oldest first. Items are indices into a catalogue.

    >>> Histories.from_lists([[4, 5, 6], [7]]).last(2).to_lists()
    [[5, 6], [7]]
    """

    items: Ints
    offsets: Ints

    @classmethod
    def from_lengths(cls, items: ArrayLike, lengths: ArrayLike) -> Self:
        return cls(np.asarray(items, np.int32), np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]))

    @classmethod
    def from_lists(cls, lists: Sequence[Sequence[int]]) -> Self:
        return cls.from_lengths(np.fromiter(chain.from_iterable(lists), np.int32), [len(row) for row in lists])

    @classmethod
    def from_rows(cls, rows: Ints) -> Self:
        return cls.from_lengths(rows.reshape(-1), np.full(len(rows), rows.shape[1]))

    @classmethod
    def from_padded(cls, padded: Ints, lengths: Ints) -> Self:
        return cls.from_lengths(padded[np.arange(padded.shape[1]) < lengths[:, None]], lengths)

    @classmethod
    def concatenate(cls, parts: Iterable[Histories]) -> Self:
        parts = [cls.from_lists([]), *parts]
        return cls.from_lengths(np.concatenate([p.items for p in parts]), np.concatenate([p.lengths for p in parts]))

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def rows(self) -> Ints:
        """The history that each of `items` belongs to."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def final_items(self) -> Ints:
        """The newest item of each history. None may be empty."""
        return self.items[self.offsets[1:] - 1]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> Ints:
        return self.items[self.offsets[row] : self.offsets[row + 1]]

    def __iter__(self) -> Iterator[Ints]:
        return (self[row] for row in range(len(self)))

    def to_lists(self) -> list[list[int]]:
        return [history.tolist() for history in self]

    def spans(self, starts: Ints, lengths: Ints) -> Self:
        """New histories cut from the flat `items`."""
        return self.from_lengths(self.items[ranges(starts, lengths)], lengths)

    def take(self, rows: Ints | NDArray[np.bool_] | slice) -> Self:
        return self.spans(self.offsets[:-1][rows], self.lengths[rows])

    def last(self, count: int) -> Self:
        """The newest `count` items of each history."""
        lengths = np.minimum(self.lengths, count)
        return self.spans(self.offsets[1:] - lengths, lengths)

    def drop_last(self, count: int | NDArray[Any] = 1) -> Self:
        return self.spans(self.offsets[:-1], np.maximum(self.lengths - count, 0))

    def padded(self, fill: int = 0, width: int | None = None) -> Ints:
        """`[histories, width]`, filled on the right. `width` defaults to the longest history, and is never less."""
        width = int(self.lengths.max(initial=0)) if width is None else width
        padded = np.full((len(self), width), fill, np.int64)
        padded[np.arange(width) < self.lengths[:, None]] = self.items
        return padded
