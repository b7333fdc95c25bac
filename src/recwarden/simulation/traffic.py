"""Accounts made of histories. Each function takes `Calls` with one account for each history, as `Calls.along` gives."""

import numpy as np

from recwarden.data.histories import Ints, ranges
from recwarden.detection.calls import Calls
from recwarden.detection.evidence import Stream

RELAY = -1
"""The accounts that relay many users are this one and those below it."""
_LATE_STARTERS, _SKIPPERS, _REPEATERS, _SHARED = 0.3, 0.25, 0.5, 0.03
_USERS_OF_A_RELAY = 50
_SITTING = 30


def in_honest_manner(calls: Calls, relays: int, rng: np.random.Generator) -> Calls:
    """Each history as real clients would send it.

    Some join with a history already begun, some call only now and then, many repeat a request, and a few accounts
    are shared by two people who take turns. A relay sends the calls of many users, mixed.
    """
    lengths, slots, count = np.diff(calls.offsets), calls.slots, len(calls.distinct)

    def some(share: float, low: float, high: float) -> np.typing.NDArray[np.float64]:
        return (rng.random(count) < share) * rng.uniform(low, high, count)

    starts = (some(_LATE_STARTERS, 0, 1) * lengths).astype(int)[slots]
    kept = (calls.numbers == starts) | (calls.numbers > starts) & (
        rng.random(len(calls)) >= some(_SKIPPERS, 0, 0.7)[slots]
    )
    rows = np.repeat(np.arange(len(calls)), kept * rng.geometric(1 - some(_REPEATERS, 0, 0.3)[slots]))
    own = calls.take(rows, slots[rows])

    picks: list[Ints] = [np.arange(len(own))]
    accounts, times = [own.accounts], [own.numbers // _SITTING * 1.0]
    for host in [*np.flatnonzero(rng.random(count) < _SHARED), *range(RELAY, RELAY - relays, -1)]:
        guests = rng.choice(count, min(_USERS_OF_A_RELAY, count) if host <= RELAY else 1, replace=False)
        sizes = np.diff(own.offsets)[guests]
        picks.append(own.order[ranges(own.offsets[guests], sizes)])
        accounts.append(np.full(sizes.sum(), host))
        arrivals = np.repeat(rng.uniform(0, 3 * sizes.mean(), len(guests)), sizes)
        numbers = own.numbers[picks[-1]].astype(float)
        times.append(numbers + arrivals if host <= RELAY else numbers // _SITTING)
    order = np.argsort(np.concatenate(times), kind="stable")
    return own.take(np.concatenate(picks)[order], np.concatenate(accounts)[order])


def one_after_another(calls: Calls, lengths: Ints, firsts: Ints | None = None) -> Calls:
    """An account for each of `lengths`, which grows one history to its end, and then the next, as an honest user might.

    Account `i` begins with history `firsts[i]`, or with history `i`. None goes round to a call that it has made.
    """
    firsts = np.arange(len(lengths)) % len(calls.distinct) if firsts is None else firsts
    lengths = np.minimum(lengths, len(calls))
    rows = ranges(calls.offsets[firsts], lengths) % len(calls)
    return calls.take(rows, np.repeat(np.arange(len(lengths)), lengths))


def diluted[S: Stream](real: S, hostile: S, share: float, rng: np.random.Generator) -> S:
    """Each account of `hostile` hides its calls, as a `share` of all, among those of the same account of `real`."""
    both = type(real).concatenate([real, hostile])
    times = np.concatenate([real.numbers / (1 - share), (hostile.numbers + rng.random(len(hostile))) / share])
    return both.take(np.argsort(times, kind="stable"))


def by_turns[S: Stream](calls: S) -> S:
    """Every account's first call, then every account's second, and so on."""
    return calls.take(np.argsort(calls.numbers, kind="stable"))
