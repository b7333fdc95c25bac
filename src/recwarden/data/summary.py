"""A log in a few numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recwarden.data.log import Log
from recwarden.data.splits import MIN_EVENTS, why_too_small

RARE_EVENTS = 5
"""An item with fewer events than this is rare."""


@dataclass(frozen=True)
class Lengths:
    """Events in a history."""

    shortest: int
    median: float
    mean: float
    percentile_90: int
    longest: int


@dataclass(frozen=True)
class Popularity:
    top_tenth_share: float
    """The share of events on the most active tenth of the items, rounded up to a whole item."""
    gini: float
    """0 when all items have as many events, and near 1 when one item has nearly all."""
    rare_items: int


@dataclass(frozen=True)
class Summary:
    name: str
    notes: Sequence[str]
    users: int
    items: int
    events: int
    scored_users: int
    """Those with enough events to be evaluated on."""
    lengths: Lengths
    popularity: Popularity
    auditable: bool
    why_not: str | None


def summarise(log: Log) -> Summary:
    lengths = log.histories.lengths
    rising = np.sort(np.bincount(log.histories.items, minlength=len(log.catalogue)))
    items, events = len(rising), len(log.histories.items)
    why_not = why_too_small(log)
    return Summary(
        name=log.name,
        notes=list(log.notes),
        users=len(log.users),
        items=items,
        events=events,
        scored_users=int((lengths >= MIN_EVENTS).sum()),
        lengths=Lengths(
            shortest=int(lengths.min()),
            median=float(np.median(lengths)),
            mean=float(lengths.mean()),
            percentile_90=int(np.quantile(lengths, 0.9, method="inverted_cdf")),
            longest=int(lengths.max()),
        ),
        popularity=Popularity(
            top_tenth_share=float(rising[-math.ceil(items / 10) :].sum() / events),
            gini=float((2 * np.arange(items) + 1 - items) @ rising / (items * events)),
            rare_items=int((rising < RARE_EVENTS).sum()),
        ),
        auditable=why_not is None,
        why_not=why_not,
    )
