"""Answered calls that wait for detection, which is many times cheaper in batches."""

import hashlib
from collections.abc import Mapping, Sequence
from operator import itemgetter
from struct import Struct

import numpy as np

from recwarden.data.histories import MISSING
from recwarden.detection.calls import RECENT, Calls
from recwarden.guard.accounts import Account
from recwarden.wire.base import Question

_MOST_WAITING = 50_000
_RECENT, _BLANKS = Struct(f"{RECENT}i"), (MISSING,) * RECENT


class Intake:
    def __init__(self, index: Mapping[str, int], depth: int) -> None:
        self._index, self._depth, self._list = index, depth, Struct(f"{depth}i")
        self.unexamined: dict[int, int] = {}
        """For each account, its calls here and in the batch under way."""
        self._empty()

    def __len__(self) -> int:
        return len(self._tags)

    @property
    def full(self) -> bool:
        return len(self._tags) >= _MOST_WAITING

    def add(self, account: Account, question: Question, lists: Sequence[Sequence[str]]) -> int:
        """Returns how many calls found no room."""
        if self.full:
            return len(lists)
        tag, depth = account.tag, self._depth
        self._labels[tag] = account.label
        self.unexamined[tag] = self.unexamined.get(tag, 0) + len(lists)
        for history, ranked in zip(question.histories, lists, strict=True):
            asked = f"{question.k} {question.offset} " + "\0".join(history)
            self._tags.append(tag)
            self._prints.append(hashlib.sha256(asked.encode(errors="surrogatepass")).digest()[:8])
            recent = self._known(history[: -RECENT - 1 : -1])
            if len(recent) < RECENT:
                recent = (self._known(history[::-1]) if len(history) > RECENT else recent) + _BLANKS
            self._recent.append(_RECENT.pack(*recent[:RECENT]))
            known = self._known(ranked[:depth])
            if len(known) < depth:
                # A full list must not look like a short one for its new items.
                known += (known[-1:] if known and len(ranked) >= depth else (MISSING,)) * (depth - len(known))
            self._lists.append(self._list.pack(*known))
        return 0

    def take(self) -> tuple[Calls, dict[int, str]]:
        """All that waits, and each account's label."""
        calls = Calls(
            accounts=np.array(self._tags, np.int64),
            prints=np.frombuffer(b"".join(self._prints), np.int64) | 1,
            recent=np.frombuffer(b"".join(self._recent), np.int32).reshape(-1, RECENT),
            lists=np.frombuffer(b"".join(self._lists), np.int32).reshape(-1, self._depth),
        )
        labels = self._labels
        self._empty()
        return calls, labels

    def done(self, calls: Calls) -> None:
        for tag, count in zip(calls.distinct.tolist(), np.diff(calls.offsets).tolist(), strict=True):
            if left := self.unexamined.pop(tag) - count:
                self.unexamined[tag] = left

    def _known(self, ids: Sequence[str]) -> tuple[int, ...]:
        """An item that is new since the fit is passed over, so that it is neither a sign nor a way to hide."""
        try:
            return (*itemgetter(*ids)(self._index),)
        except KeyError, TypeError:  # The second is for fewer than two ids.
            return tuple(item for item in map(self._index.get, ids) if item is not None)

    def _empty(self) -> None:
        self._tags: list[int] = []
        self._prints: list[bytes] = []
        self._recent: list[bytes] = []
        self._lists: list[bytes] = []
        self._labels: dict[int, str] = {}
