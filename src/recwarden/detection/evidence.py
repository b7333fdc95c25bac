"""What a detector sees: calls in order of arrival, as feature vectors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from recwarden.data.histories import Ints

Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]
States = NDArray[np.void]
"""One record for each distinct account of a batch, in the order of `Stream.distinct`. A new account's is all zeros."""


@dataclass(frozen=True, eq=False)
class Stream:
    """Arrays with one row for each call, oldest first."""

    accounts: Ints

    def __len__(self) -> int:
        return len(self.accounts)

    def take(self, rows: Ints | Bools | slice, accounts: Ints | None = None) -> Self:
        """Those rows, under other `accounts` if given."""
        columns = {field.name: getattr(self, field.name)[rows] for field in fields(self)}
        return type(self)(**columns | ({} if accounts is None else {"accounts": accounts}))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(
            **{field.name: np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)}
        )

    @cached_property
    def order(self) -> Ints:
        """The rows, account by account."""
        return np.argsort(self.accounts, kind="stable")

    @cached_property
    def offsets(self) -> Ints:
        """Where each account starts in `order`, and where the last one ends."""
        ordered = self.accounts[self.order]
        return np.flatnonzero(np.concatenate([[len(self) > 0], ordered[1:] != ordered[:-1], [True]]))[: len(self) + 1]

    @cached_property
    def distinct(self) -> Ints:
        """The accounts, in rising order."""
        return self.accounts[self.firsts]

    @cached_property
    def firsts(self) -> Ints:
        """Each account's first row."""
        return self.order[self.offsets[:-1]]

    @cached_property
    def lasts(self) -> Ints:
        return self.order[self.offsets[1:] - 1]

    def ordered_as(self, other: Stream) -> Self:
        """Takes over what `other`, which has the same accounts, has worked out about them."""
        vars(self).update(
            {name: value for name, value in vars(other).items() if name in vars(Stream) and name != "accounts"}
        )
        return self

    @cached_property
    def slots(self) -> Ints:
        """Each call's place in `distinct`."""
        return np.searchsorted(self.distinct, self.accounts)

    @cached_property
    def numbers(self) -> Ints:
        """How many calls of its account come before each call."""
        numbers = np.empty(len(self), np.int64)
        numbers[self.order] = np.arange(len(self)) - self.offsets[:-1].repeat(self.offsets[1:] - self.offsets[:-1])
        return numbers

    def before(self, values: NDArray[Any], kept: NDArray[Any]) -> NDArray[Any]:
        """For each call, `values` at its account's call before. `kept` carries that from batch to batch."""
        earlier: NDArray[Any] = values.take(self._previous, axis=0)
        earlier[self.firsts] = kept
        kept[:] = values.take(self.lasts, axis=0)
        return earlier

    @cached_property
    def _previous(self) -> Ints:
        previous = np.zeros(len(self), np.int64)
        previous[self.order[1:]] = self.order[:-1]
        return previous

    def rounds(self, among: Bools) -> list[Ints]:
        """The rows of `among`, in groups that hold no account twice and keep each account's order."""
        rows = np.flatnonzero(among)
        numbers = self.numbers[rows]
        rows, ends = rows[numbers.argsort(kind="stable")], np.bincount(numbers).cumsum().tolist()
        return [rows[start:end] for start, end in pairwise([0, *ends]) if start < end] or [rows]

    def peaks(self, values: Floats) -> Floats:
        """Each account's greatest value."""
        return np.maximum.reduceat(values[self.order], self.offsets[:-1])

    def calls_until(self, events: Bools) -> Floats:
        """For each account, its calls up to and with its first event, or infinity."""
        return -self.peaks(np.where(events, -1.0 - self.numbers, -np.inf))


@dataclass(frozen=True, eq=False)
class Evidence(Stream):
    features: Floats
    """`[calls, features]`."""
    telling: Bools
    """False where the features say nothing new, as for a repeated request."""
    volumes: Floats
    """`[calls, volumes]`: what each call adds to its account's totals. The first counts calls that are no repeats."""
    traces: Ints
    """Equal for two calls that share their content, and 0 for a call with too little content to tell."""
    points: Floats
    """`[calls, dimensions]`: the query itself, for PRADA."""
    classes: Ints
    """The predicted class, for PRADA."""
    suspects: Bools
    """Whether the global monitor had named the account."""

    def scored_by(self, scorer: Callable[[Floats], Floats]) -> Floats:
        """`scorer(features)`, worked out once for both layers."""
        known: dict[int, tuple[object, Floats]] = vars(self).setdefault("_scores", {})
        if id(scorer) not in known:
            known[id(scorer)] = scorer, scorer(self.features)
        return known[id(scorer)][1]

    def all_suspect(self) -> Self:
        return replace(self, suspects=np.ones(len(self), bool))


@dataclass(frozen=True)
class Vocabulary:
    """Words for the columns of `Evidence`, so that an alarm can give its reason."""

    features: tuple[str, ...]
    volumes: tuple[str, ...]


@dataclass(frozen=True)
class Lessons:
    """What a detector is fitted on."""

    honest: Evidence
    hostile: dict[str, Evidence]
    """Simulated attackers, by family."""
    vocabulary: Vocabulary
    recurring: bool = False
    """Whether the honest accounts draw on one small set of queries, so that an odd one turns up in many of them."""

    def without(self, family: str) -> Self:
        return replace(self, hostile={name: part for name, part in self.hostile.items() if name != family})
