"""Who and what a model trains on, and what it is scored on."""

from dataclasses import dataclass, replace

import numpy as np

from recwarden.data.catalogue import Catalogue
from recwarden.data.histories import MISSING, Histories, Ints
from recwarden.data.log import Log
from recwarden.errors import RecwardenError
from recwarden.seeds import stream

MIN_EVENTS = 3
"""A history needs one event each to train on, to validate on and to test on."""
MIN_USERS = 20
MIN_ITEMS = 20
DENSE_WINDOW, SPARSE_WINDOW = 200, 50


@dataclass(frozen=True)
class Cases:
    """`truths[i]` is the item that really followed `histories[i]`."""

    histories: Histories
    truths: Ints

    @classmethod
    def last_of(cls, histories: Histories) -> Cases:
        return cls(histories.drop_last(), histories.final_items)

    def __len__(self) -> int:
        return len(self.truths)

    def sample(self, count: int, rng: np.random.Generator) -> Cases:
        rows = np.sort(rng.permutation(len(self))[:count])
        return Cases(self.histories.take(rows), self.truths[rows])


@dataclass(frozen=True)
class Split:
    """Leave-one-out: each history's last event tests, and the one before it validates. Short histories only train."""

    training: Histories
    validation: Cases
    test: Cases

    @classmethod
    def leave_one_out(cls, histories: Histories) -> Split:
        scored = histories.lengths >= MIN_EVENTS
        test = Cases.last_of(histories.take(scored))
        return cls(histories.drop_last(2 * scored), Cases.last_of(test.histories), test)


def hold_out(histories: Histories, share: float) -> tuple[Histories, Histories]:
    """The users to train on, and a `share` of whole users that no model of this log sees, whatever its seed."""
    held = np.zeros(len(histories), bool)
    held[stream(0, "hold-out").permutation(len(histories))[: round(share * len(histories))]] = True
    return histories.take(~held), histories.take(held)


def leak(histories: Histories, share: float, seed: int) -> tuple[Histories, Histories]:
    """The histories that an attacker holds, and the rest. A larger share holds every user of a smaller one."""
    order = stream(seed, "leak").permutation(len(histories))
    count = max(round(share * len(histories)), share > 0)
    return histories.take(order[:count]), histories.take(np.sort(order[count:]))


def restrict(log: Log, catalogue: Catalogue) -> Log:
    """`log` in the indices of another catalogue. Events on items outside it are left out, and counted in the notes."""
    if catalogue == log.catalogue:
        return log
    items = np.array([catalogue.index.get(item, MISSING) for item in log.catalogue.ids])[log.histories.items]
    known = items != MISSING
    if known.mean() < 0.5:
        raise RecwardenError(
            f"the target knows the items of only {known.mean():.0%} of the log's events: check its id map "
            f"(it has ids like {catalogue.ids[-1]!r}, the log has ids like {log.catalogue.ids[-1]!r})"
        )
    lengths = np.diff(np.concatenate([[0], np.cumsum(known)])[log.histories.offsets])
    left_out = [] if known.all() else [f"Left out {(~known).sum():,} events on items that the target does not know."]
    return replace(
        log,
        users=[user for user, length in zip(log.users, lengths, strict=True) if length],
        catalogue=catalogue,
        histories=Histories.from_lengths(items[known], lengths[lengths > 0]),
        notes=[*log.notes, *left_out],
    )


def why_too_small(log: Log) -> str | None:
    """Why nothing can be trained or measured on `log`, or None if it will do."""
    users = int((log.histories.lengths >= MIN_EVENTS).sum())
    if users < MIN_USERS:
        return f"{log.name} is too small: it needs {MIN_USERS} users with {MIN_EVENTS} events or more, and has {users}"
    if len(log.catalogue) < MIN_ITEMS:
        return f"{log.name} is too small: it needs {MIN_ITEMS} items, and has {len(log.catalogue)}"
    return None


def check_size(log: Log, k: int = 1) -> None:
    """Refuse a log that is too small to train on, or to give lists of `k`."""
    if reason := why_too_small(log):
        raise RecwardenError(reason)
    log.catalogue.check_k(k)


def is_dense(histories: Histories) -> bool:
    """Whether histories are long, as in MovieLens, rather than a handful of events each, as in most shops."""
    return bool(histories.lengths.mean() > 50)


def window(histories: Histories) -> int:
    """How many of a history's newest items a model reads by default: the papers' 200 on dense logs and 50 on others."""
    return DENSE_WINDOW if is_dense(histories) else SPARSE_WINDOW
