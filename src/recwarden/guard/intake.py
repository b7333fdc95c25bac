"""Answered calls that wait for detection, which is many times cheaper in batches."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np

from recwarden.data.histories import MISSING
from recwarden.detection.calls import RECENT, Calls
from recwarden.guard.accounts import Account
from recwarden.wire.base import Question

_MOST_WAITING = 50_000


class Intake:
    def __init__(self, index: Mapping[str, int], depth: int) -> None:
        self._index, self._depth = index, depth
        self.unexamined: Counter[int] = Counter()
        """For each account, its calls here and in the batch under way."""
        self._empty()

    def __len__(self) -> int:
        return len(self._tags)

    def add(self, account: Account, question: Question, lists: Sequence[Sequence[str]]) -> int:
        """Returns how many calls found no room."""
        if len(self) >= _MOST_WAITING:
            return len(lists)
        find, depth = self._index.get, self._depth
        self._labels[account.tag] = account.label
        self.unexamined[account.tag] += len(lists)
        for history, ranked in zip(question.histories, lists, strict=True):
            asked = "\0".join([f"{question.k} {question.offset}", *history]).encode(errors="surrogatepass")
            self._tags.append(account.tag)
            self._prints.append(hashlib.sha256(asked).digest()[:8])
            # An item that is new since the fit is passed over, so that it is neither a sign nor a way to hide.
            recent = list(islice((item for item in map(find, reversed(history)) if item is not None), RECENT))
            self._recent += recent + [MISSING] * (RECENT - len(recent))
            known = [item for item in map(find, ranked[:depth]) if item is not None]
            # A full list must not look like a short one for its new items.
            self._lists += known + (known[-1:] if known and len(ranked) >= depth else [MISSING]) * (depth - len(known))
        return 0

    def take(self) -> tuple[Calls, dict[int, str]]:
        """All that waits, and each account's label."""
        calls = Calls(
            accounts=np.array(self._tags, np.int64),
            prints=np.frombuffer(b"".join(self._prints), np.int64) | 1,
            recent=np.fromiter(self._recent, np.int32, len(self._recent)).reshape(-1, RECENT),
            lists=np.fromiter(self._lists, np.int32, len(self._lists)).reshape(-1, self._depth),
        )
        labels = self._labels
        self._empty()
        return calls, labels

    def done(self, calls: Calls) -> None:
        self.unexamined -= Counter(calls.accounts.tolist())

    def _empty(self) -> None:
        self._tags: list[int] = []
        self._prints: list[bytes] = []
        self._recent: list[int] = []
        self._lists: list[int] = []
        self._labels: dict[int, str] = {}
