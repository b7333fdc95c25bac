"""Processor time for each call: both layers with their features, and PRADA, on the same traffic of 10,000 accounts.

    OMP_NUM_THREADS=1 python benchmarks/detection.py ml-1m MODEL_DIR GUARD_DIR

Each account sends one user's whole history. PRADA is given its query embeddings for nothing.
"""

import time
from pathlib import Path

import click
import numpy as np
from honest import users_and_lists

from recwarden.data.histories import ranges
from recwarden.detection.baselines import Prada
from recwarden.detection.calls import Calls
from recwarden.guard.core import BATCH
from recwarden.guard.folder import load_fitted

ACCOUNTS, USERS = 10_000, 500


def timed(step, stream, state, batch):
    """Microseconds a call, with fetching and storing the accounts' records."""
    table, seconds = np.zeros(ACCOUNTS, state), 0.0
    whole = state if state.hasobject else np.dtype((np.void, state.itemsize))
    for start in range(0, len(stream), batch):
        part = stream.take(slice(start, start + batch))
        started = time.process_time()
        step(part, states := table.take(part.distinct))
        table.view(whole)[part.distinct] = states.view(whole)
        seconds += time.process_time() - started
    return 1e6 * seconds / len(stream)


@click.command(help=__doc__)
@click.argument("log")
@click.argument("model")
@click.argument("guard", type=Path)
def main(log, model, guard):
    screen, rng = load_fitted(guard).screen, np.random.default_rng(0)
    histories, lists = users_and_lists(log, model, USERS, screen.features.depth)
    users = np.arange(ACCOUNTS) % len(histories)
    lengths = histories.lengths[users]
    accounts = np.repeat(np.arange(ACCOUNTS), lengths)
    calls = Calls.along(histories, lists).take(ranges(histories.offsets[users], lengths), accounts)
    calls = calls.take(np.argsort((calls.numbers + rng.random(len(calls))) / lengths[accounts]))
    prada = timed(Prada().score, screen.features.describe_anew(calls), Prada().state, 1000)
    print(f"{len(calls):,} calls. PRADA: {prada:.1f} µs a call")
    for batch in BATCH, 1000:
        watch = screen.watch()
        ours = timed(lambda part, states, watch=watch: screen.observe(part, states, watch), calls, screen.state, batch)
        print(f"Both layers, in batches of {batch}: {ours:.1f} µs a call, {ours / prada:.2f} of PRADA's")


if __name__ == "__main__":
    main()
