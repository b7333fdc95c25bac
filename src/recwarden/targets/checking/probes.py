"""The histories that the check sends."""

from collections import Counter

import numpy as np

from recwarden.data.histories import Histories

PROBES = 80
LONGEST = 300
_RUN = 5
_CANDIDATES = 20_000
_WELL_KNOWN = 30
"""Events from which the log says enough about an item."""


def short_runs(histories: Histories, rng: np.random.Generator) -> Histories:
    """Up to `PROBES` distinct runs of real events, spread over users, that start and end on well-known items."""
    ends = rng.choice(len(histories.items), min(len(histories.items), _CANDIDATES), replace=False)
    users = np.searchsorted(histories.offsets, ends, side="right") - 1
    starts = np.maximum(ends - _RUN + 1, histories.offsets[users])
    events = np.bincount(histories.items).clip(max=_WELL_KNOWN)
    merit = np.minimum(events[histories.items[starts]], events[histories.items[ends]]) * (ends - starts + 1)
    allowance = -(-PROBES // max(len(set(users)), 1))
    taken: Counter[int] = Counter()
    runs: dict[frozenset[int], list[int]] = {}
    for row in np.argsort(-merit, kind="stable"):
        run = histories.items[starts[row] : ends[row] + 1].tolist()
        if taken[users[row]] < allowance and frozenset(run) not in runs:
            taken[users[row]] += 1
            runs[frozenset(run)] = run
        if len(runs) == PROBES:
            break
    return Histories.from_lists(list(runs.values()))


def backwards(histories: Histories) -> Histories:
    return Histories.from_lists([history[::-1] for history in histories.to_lists()])


def stretched(histories: Histories, length: int) -> Histories:
    """Each history repeated up to `length`. It needs less padding, but holds the same items and ends the same."""
    return Histories.from_lists([(history * length)[-length:] for history in histories.to_lists()])


def joined(older: Histories, newer: Histories) -> Histories:
    return Histories.from_lists([a + b for a, b in zip(older.to_lists(), newer.to_lists(), strict=True)])
