"""What a log says about items: how popular each is, which go together, and which follow which."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from recwarden.data.histories import Histories, Ints
from recwarden.detection.calls import scramble
from recwarden.detection.evidence import Floats

_WIDTH = 32
_NEAR = 5
_OPENING = 3
_MOST_EVENTS = 3_000_000
"""Pairs are counted on this many events at most."""
_LOGS = np.log1p(np.arange(256, dtype=np.float32))


def pair(first: Ints, second: Ints) -> Ints:
    keys: Ints = (first.astype(np.int64) << 32) + second
    return keys


def run(oldest: Ints, middle: Ints, newest: Ints) -> Ints:
    return scramble(pair(oldest, middle)) + newest


@dataclass(frozen=True)
class Tally:
    """Counts up to 255 in a hash table that keeps no keys. A key that was never counted seldom reads above 0."""

    counts: NDArray[np.uint8]

    @classmethod
    def of(cls, keys: Ints) -> Self:
        keys, counts = np.unique(keys, return_counts=True)
        tally = cls(np.zeros(1 << min((12 * len(keys) + 1).bit_length(), 25), np.uint8))
        order = np.argsort(counts)
        tally.counts[tally._places(keys[order])] = np.minimum(counts[order], 255)
        return tally

    def log_count(self, keys: Ints) -> Floats:
        return _LOGS.take(self.counts.take(self._places(keys)))

    def _places(self, keys: Ints) -> Ints:
        return (scramble(keys) >> 32) & (len(self.counts) - 1)


@dataclass(frozen=True)
class ItemStatistics:
    """Each array has a last row of zeros, which `MISSING` reads."""

    popularity: Floats
    openings: Floats
    """How often an item is among the first of a history."""
    embeddings: Floats
    leads: Floats
    follows: Floats
    """`leads[a] @ follows[b]` is high where b tends to come soon after a."""
    steps: Tally
    neighbours: Tally
    runs: Tally

    @classmethod
    def fit(cls, histories: Histories, items: int, rng: np.random.Generator, embeddings: Floats | None = None) -> Self:
        """`embeddings`, if given, has a row for each item, and stands in for those learned from the log."""
        first_items = histories.spans(histories.offsets[:-1], np.minimum(histories.lengths, _OPENING)).items
        popularity, openings = (np.log1p(np.bincount(seen, minlength=items)) for seen in (histories.items, first_items))
        order = rng.permutation(len(histories))
        histories = histories.take(order[np.cumsum(histories.lengths[order]) - histories.lengths[order] < _MOST_EVENTS])
        events, rows = histories.items, histories.rows
        gaps = [np.flatnonzero(rows[gap:] == rows[: max(len(rows) - gap, 0)]) for gap in range(1, _NEAR + 1)]
        before = np.concatenate([events[places] for places in gaps])
        after = np.concatenate([events[places + gap] for gap, places in enumerate(gaps, 1)])
        adjacent, soon = slice(len(gaps[0])), slice(len(gaps[0]) + len(gaps[1]))
        if embeddings is None:
            embeddings = _factorise(np.append(before, after), np.append(after, before), items, rng)[0]
        elif embeddings.shape[1] > _WIDTH:
            embeddings = embeddings @ np.linalg.eigh(embeddings.T @ embeddings)[1][:, : -_WIDTH - 1 : -1]
        embeddings = embeddings / np.maximum(np.linalg.norm(embeddings, axis=1, keepdims=True), 1e-6)
        leads, follows = _factorise(before[soon], after[soon], items, rng)
        return cls(
            popularity=_with_blank(popularity),
            openings=_with_blank(openings),
            embeddings=_with_blank(embeddings),
            leads=_with_blank(leads),
            follows=_with_blank(follows),
            steps=Tally.of(pair(before[adjacent], after[adjacent])),
            neighbours=Tally.of(pair(np.minimum(before, after), np.maximum(before, after))),
            runs=Tally.of(run(events[gaps[1]], events[gaps[1] + 1], events[gaps[1] + 2])),
        )


def _with_blank(table: Floats) -> Floats:
    return np.concatenate([table, np.zeros_like(table[:1])]).astype(np.float32, order="C")


def _factorise(first: Ints, second: Ints, items: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Two `[items, width]` factors of the pairs' positive pointwise mutual information."""
    from scipy.sparse import csr_array
    from sklearn.utils.extmath import randomized_svd

    counts: Any = csr_array((np.ones(len(first), np.float32), (first, second)), shape=(items, items)).tocoo()
    expected = np.bincount(first, minlength=items)[counts.row] * np.bincount(second, minlength=items)[counts.col]
    # Adding to what chance would give keeps one meeting of two rare items from counting as much as many.
    counts.data = np.log1p(counts.data / (expected / max(len(first), 1) + 1)).astype(np.float32)
    seed = int(rng.integers(2**31))
    left, strengths, right = randomized_svd(counts.tocsr(), min(_WIDTH, items), n_iter=3, random_state=seed)
    return left * np.sqrt(strengths), right.T * np.sqrt(strengths)
