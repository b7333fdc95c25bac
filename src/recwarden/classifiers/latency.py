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

_BATCH = 256


def added_latency(screen: Screen[ImageFeatures], traffic: Traffic, accounts: int, queries: int = 300) -> float:
    """Processor microseconds for each query, as `accounts` honest accounts send `queries` each, in batches of 256.

    SeInspect pays for pooling the activations and for its features. PRADA needs neither.
    """
    rng, pool, probe = stream(traffic.seed, "latency"), traffic.thirds[2], traffic.probe
    readings, evidence, watch = probe.read(pool), traffic.pools[2], screen.watch()
    prada = isinstance(screen.detector, Prada)
    table = AccountTable(screen.detector.state if prada else screen.state, accounts)
    turns, seconds = rng.permutation(accounts * queries), 0.0
    firsts = rng.integers(len(pool), size=accounts)
    sent = np.zeros(accounts, np.int64)
    for start in range(0, len(turns), _BATCH):
        who = Stream(turns[start : start + _BATCH] % accounts)
        rows = (firsts[who.accounts] + sent[who.accounts] + who.numbers) % len(pool)
        sent += np.bincount(who.accounts, minlength=accounts)
        batch = (evidence if prada else readings).take(rows, who.accounts)
        started = time.process_time()
        states = table.get(batch.distinct)
        screen.detector.score(batch, states) if isinstance(batch, Evidence) else screen.observe(batch, states, watch)
        table.put(batch.distinct, states)
        seconds += time.process_time() - started
    return 1e6 * (seconds / len(turns) + (0 if prada else probe.seconds_of_pooling(pool[:_BATCH])))
