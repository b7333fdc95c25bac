"""All that an attack holds of a target: it counts every call, keeps to the budget and writes the transcript."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from recwarden.data.examples import Examples
from recwarden.data.histories import MISSING, Histories, Ints
from recwarden.data.spool import Spool
from recwarden.targets.base import Meter, Target
from recwarden.targets.transcript import Transcript


class Budgeted:
    """Counts calls against a budget, if there is one."""

    def __init__(self, budget: int | None) -> None:
        self.budget = budget
        self.calls = 0
        """Charged so far, failed attempts included."""

    @property
    def remaining(self) -> int:
        return sys.maxsize if self.budget is None else max(self.budget - self.calls, 0)


class Oracle(Budgeted):
    """Calls that the transcript already holds are answered from it, so a run resumes by doing the same again.

    A history that the budget does not cover gets a list of `MISSING`.
    """

    def __init__(self, target: Target, transcript: Transcript, k: int = 100, budget: int | None = None) -> None:
        super().__init__(budget)
        target.catalogue.check_k(k)
        transcript.survive_power_cuts(not target.free)
        self.catalogue = target.catalogue
        self.k = k
        self.on_calls: Callable[[int], None] = lambda calls: None
        self._target = target
        self._transcript = transcript
        self._integers = np.int16 if len(self.catalogue) < 2**15 else np.int32
        self._lists = Spool(k, self._integers, transcript.folder)
        self._labels: list[Ints] = []
        """For each batch, the row of `_lists` that answers each history, or `MISSING`."""
        self._sequences: list[Callable[[], tuple[Histories, Ints]]] = []

    def ask(self, histories: Histories) -> Ints:
        """`[len(histories), k]`, for one call each."""
        number = len(self._labels)

        def sequences() -> tuple[Histories, Ints]:
            labels = np.full(len(histories.items), MISSING)
            labels[histories.offsets[1:] - 1] = self._labels[number]
            return histories, labels

        with self._batch(histories, continues=False) as batch:
            self._sequences.append(sequences)
            if batch.is_due:
                self._target.ask(histories.take(batch.due), self.k, batch)
        return batch.lists

    def walk(self, rows: int, steps: int, *, teaches: bool = True) -> Walk:
        """Start `rows` empty histories, to be grown to at most `steps` items with a call for each item.

        Unless it `teaches`, its answers stay out of `examples`.
        """
        walk = Walk(self, rows, steps)
        if teaches:
            self._sequences.append(walk.sequences)
        return walk

    def examples(self) -> Examples:
        """Every history asked so far that got a list. The lists stay on disk."""
        parts = [part() for part in self._sequences]
        labels = np.concatenate([np.empty(0, np.int64), *(labels for _, labels in parts)])
        return Examples(Histories.concatenate(histories for histories, _ in parts), labels, self._lists.view())

    @contextmanager
    def _batch(self, question: Histories, continues: bool) -> Iterator[_Batch]:
        """What it holds at the end is kept, also if the target stops."""
        charged, answers = self._transcript.open_batch(len(self._labels), question, self.k, continues)
        lists = np.full((len(question), self.k), MISSING, self._integers)
        due = np.ones(len(question), bool)
        for rows, known in answers:
            lists[rows], due[rows] = known, False
        self._count(charged)
        try:
            yield _Batch(self, len(self._labels), lists, np.flatnonzero(due))
        finally:
            self._labels.append(np.where(lists[:, 0] == MISSING, MISSING, len(self._lists) + np.arange(len(lists))))
            self._lists.append(lists)

    def _count(self, calls: int) -> None:
        self.calls += calls
        self.on_calls(calls)


@dataclass(frozen=True)
class _Batch(Meter):
    """One batch's lists. As a meter, its rows count among the histories that are still `due`."""

    oracle: Oracle
    number: int
    lists: Ints
    due: Ints

    @property
    def is_due(self) -> bool:
        return bool(len(self.due) and self.oracle.remaining)

    def charge(self, rows: Ints) -> Ints:
        rows = rows[: self.oracle.remaining]
        if len(rows):
            self.oracle._transcript.charge(self.number, len(rows), commit=not self.oracle._target.free)
            self.oracle._count(len(rows))
        return rows

    def record(self, rows: Ints, lists: Ints) -> None:
        self.oracle._transcript.record(self.number, self.due[rows], lists)
        self.lists[self.due[rows]] = lists


class Walk:
    """Histories that grow together. A local target keeps a cache for them; any other is sent each whole history."""

    def __init__(self, oracle: Oracle, rows: int, steps: int) -> None:
        self.tokens: NDArray[np.int32] = np.full((rows, steps), MISSING, np.int32)
        """The histories so far, filled up with `MISSING`."""
        self._oracle = oracle
        self._batches: list[int] = []
        self._session = oracle._target.session(rows, steps)
        self._cached = 0

    def extend(self, items: Ints) -> Ints:
        """Add an item to each of the first `len(items)` histories, and get their lists. The others end here."""
        oracle, step, count = self._oracle, len(self._batches), len(items)
        if step and (count > len(oracle._labels[-1]) or self._batches[-1] != len(oracle._labels) - 1):
            raise ValueError("a history that has ended cannot grow, and any other call ends a walk")
        self.tokens[:count, step] = items
        with oracle._batch(Histories.from_rows(items[:, None]), continues=step > 0) as batch:
            self._batches.append(batch.number)
            if batch.is_due:
                self._answer(batch, step)
        if step + 1 == self.tokens.shape[1]:
            self._session = None  # The oracle keeps the walk, but must not keep its cache.
        return batch.lists

    def _answer(self, batch: _Batch, step: int) -> None:
        oracle = self._oracle
        if self._session is None:
            oracle._target.ask(Histories.from_rows(self.tokens[batch.due, : step + 1]), oracle.k, batch)
            return
        # After a resume, the cache first catches up with the steps that the transcript answered.
        for column in self.tokens.T[self._cached : step + 1]:
            self._session.append(column[column != MISSING])
        self._cached = step + 1
        rows = batch.charge(np.arange(len(batch.due)))
        batch.record(rows, self._session.top_k(oracle.k)[batch.due[rows]])

    def sequences(self) -> tuple[Histories, Ints]:
        labels = np.full(self.tokens.shape, MISSING)
        for step, known in enumerate(self._oracle._labels[number] for number in self._batches):
            labels[: len(known), step] = known
        grown = self.tokens != MISSING
        return Histories.from_lengths(self.tokens[grown], grown.sum(1)), labels[grown]
