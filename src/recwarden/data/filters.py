"""Smaller logs: the most active items, and the k-core."""

from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from recwarden.data.catalogue import Catalogue
from recwarden.data.histories import Histories, Ints
from recwarden.data.log import Log
from recwarden.errors import RecwardenError
from recwarden.phrases import counted


def most_active_items(log: Log, count: int) -> Log:
    """Keep the `count` items with the most events. Of equally active items, the earlier ids stay."""
    events = np.bincount(log.histories.items, minlength=len(log.catalogue))
    kept = np.zeros(len(events), bool)
    kept[np.argsort(-events, kind="stable")[:count]] = True
    return _keep(log, kept[log.histories.items], f"Keeping the most active {counted(count, 'item')}")


def k_core(log: Log, k: int) -> Log:
    """The largest part of the log in which every user and every item has `k` events or more."""
    users, items = _owners(log), log.histories.items
    events = np.arange(len(items))
    while not (enough := (np.bincount(users) >= k)[users] & (np.bincount(items) >= k)[items]).all():
        users, items, events = users[enough], items[enough], events[enough]
    if not len(events):
        raise RecwardenError(f"nothing is left of {log.name} once users and items need {k} events: lower --core")
    kept = np.zeros(len(log.histories.items), bool)
    kept[events] = True
    return _keep(log, kept, f"Keeping the {k}-core")


def active_items_then_users(log: Log, k: int) -> Log:
    """The papers' filter: drop items with under `k` events, then users with under `k`, and do not repeat."""
    users, items = _owners(log), log.histories.items
    kept = (np.bincount(items) >= k)[items]
    kept &= (np.bincount(users[kept], minlength=len(log.users)) >= k)[users]
    return _keep(log, kept, f"Keeping items and then users with {k} events")


def _owners(log: Log) -> Ints:
    """The user of each event."""
    return np.repeat(np.arange(len(log.users), dtype=np.int32), log.histories.lengths)


def _keep(log: Log, events: NDArray[np.bool_], action: str) -> Log:
    if events.all():
        return log
    items = log.histories.items[events]
    lengths = np.bincount(_owners(log)[events], minlength=len(log.users))
    is_used = np.bincount(items, minlength=len(log.catalogue)) > 0
    users = list(compress(log.users, lengths.tolist()))
    catalogue = Catalogue(tuple(compress(log.catalogue.ids, is_used.tolist())))
    note = (
        f"{action} left out {counted(len(events) - len(items), 'event')}, "
        f"{counted(len(log.users) - len(users), 'user')} and {counted(len(is_used) - len(catalogue), 'item')}."
    )
    histories = Histories.from_lengths((np.cumsum(is_used) - 1)[items], lengths[lengths > 0])
    return replace(log, users=users, catalogue=catalogue, histories=histories, notes=(*log.notes, note))
