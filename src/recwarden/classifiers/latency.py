"""What a detector adds to the time of each query."""

import time

import numpy as np

from recwarden.classifiers.features import ImageFeatures
from recwarden.classifiers.traffic import Traffic
from recwarden.detection.baselines import Prada
from recwarden.detection.evidence import Evidence, Stream
from recwarden.detection.screen import Screen
from recwarden.detection.table import AccountTable
from recwarden.seeds import stream

_QUERIES, _BATCHES = 300, 300


def added_latency(screen: Screen[ImageFeatures], traffic: Traffic, accounts: int, batch: int = 256) -> float:
    """Processor microseconds for each query, as `accounts` honest accounts take turns.

    SeInspect pays for pooling the activations and for its features, which PRADA does not need. PRADA's cost grows with
    an account's queries and not with the number of accounts, so it gets at most 300 accounts of 300 queries each.
    """
    rng, pool, probe = stream(traffic.seed, "latency"), traffic.thirds[2], traffic.probe
    readings, evidence, watch = probe.read(pool), traffic.pools[2], screen.watch()
    prada = isinstance(screen.detector, Prada)
    accounts = min(accounts, _QUERIES) if prada else accounts
    total = accounts * _QUERIES if prada else _BATCHES * batch
    table = AccountTable(screen.detector.state if prada else screen.state, accounts)
    turns, seconds = rng.permutation(total), 0.0
    firsts = rng.integers(len(pool), size=accounts)
    sent = np.zeros(accounts, np.int64)
    for start in range(0, len(turns), batch):
        who = Stream(turns[start : start + batch] % accounts)
        rows = (firsts[who.accounts] + sent[who.accounts] + who.numbers) % len(pool)
        sent += np.bincount(who.accounts, minlength=accounts)
        calls = (evidence if prada else readings).take(rows, who.accounts)
        started = time.process_time()
        states = table.get(calls.distinct)
        screen.detector.score(calls, states) if isinstance(calls, Evidence) else screen.observe(calls, states, watch)
        table.put(calls.distinct, states)
        seconds += time.process_time() - started
    return 1e6 * (seconds / len(turns) + (0 if prada else probe.seconds_of_pooling(pool[:batch])))
