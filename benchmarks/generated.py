"""Generated logs of any size, with enough structure for a model to learn."""

from pathlib import Path

import duckdb
import numpy as np

_TOPIC = 100
"""Items in each."""


def write_log(path: Path, events: int, items: int, length: int = 20, repeats: float = 0.0, seed: int = 0) -> Path:
    """A shuffled CSV or Parquet file in which every item occurs. `length` is the mean history.

    A user has a home topic, and keeps to a topic for runs of about five events. Topics, and the items of a topic, have
    long tails. One event in four follows on from the item before, and the share `repeats` goes back to a recent item.
    """
    rng = np.random.default_rng(seed)

    def long_tail(count: int, size: int, slope: float) -> np.ndarray:
        bounds = np.cumsum(np.arange(1.0, count + 1) ** -slope)
        return np.searchsorted(bounds, rng.random(size) * bounds[-1]).astype(np.int32)

    lengths = np.maximum(rng.lognormal(np.log(length) - 0.18, 0.6, 2 * events // length + 10).round(), 3).astype(int)
    users = np.repeat(np.arange(len(lengths), dtype=np.int32), np.diff(np.cumsum(lengths).clip(max=events), prepend=0))
    topics, starts = -(-items // _TOPIC), (np.diff(users, prepend=-1) > 0) | (rng.random(events) < 0.2)
    runs = int(starts.sum())
    near = (long_tail(topics, users[-1] + 1, 0.7)[users[starts]] + rng.geometric(0.6, runs) - 1) % topics
    topic = np.where(rng.random(runs) < 0.8, near, long_tail(topics, runs, 0.7))[np.cumsum(starts) - 1]
    rank = long_tail(_TOPIC, events, 0.8)
    rank = np.where(rng.random(events) < 0.25, (np.roll(rank, 1) + 1) % _TOPIC, rank)
    chosen = (topic * _TOPIC + rank) % items
    again = np.flatnonzero(rng.random(events) < repeats)
    chosen[again] = chosen[again - rng.integers(1, 4, len(again))]
    counts = np.bincount(chosen, minlength=items)
    spare = np.ones(events, bool)
    spare[np.unique(chosen, return_index=True)[1]] = False
    chosen[rng.choice(np.flatnonzero(spare), (counts == 0).sum(), replace=False)] = np.flatnonzero(counts == 0)

    order = rng.permutation(events)
    table = {
        "user_id": users[order],
        "item_id": rng.permutation(items)[chosen[order]],
        "timestamp": 1_600_000_000 + order,
    }
    with duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false")
        database.register("generated", table)
        database.execute("COPY generated TO ?", [str(path)])
    return path
