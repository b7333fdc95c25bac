"""Trying a calibrated screen on accounts that it has never seen."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from recwarden.data.examples import Examples
from recwarden.data.histories import Ints
from recwarden.detection.calls import Calls
from recwarden.detection.evidence import Evidence, Floats
from recwarden.detection.features import Features
from recwarden.detection.monitor import Monitor, Watch, steady_traffic
from recwarden.detection.screen import Screen
from recwarden.simulation.recording import calls_of
from recwarden.simulation.traffic import RELAY, one_after_another

_ATTACKERS = 200
_FIRST_LOOK = 200
_MOST_EVENTS = 200_000
_HONEST_LANES = 500
_WARM_UP = 20_000


@dataclass(frozen=True)
class FalseAlarms:
    flagged: int
    accounts: int
    relay_flagged: bool
    """The relay is apart from the rate."""

    @classmethod
    def of(cls, screen: Screen[Any], honest: Evidence, horizon: int, quota: int | None = None) -> Self:
        """Every account counts as named by the global monitor, which is the most that it can add."""
        honest = honest.take(honest.numbers < horizon).all_suspect()
        flagged = np.isfinite(screen.calls_to_alarm(honest))
        flagged |= np.diff(honest.offsets) > (quota or math.inf)
        users = flagged[honest.distinct > RELAY]
        return cls(int(users.sum()), len(users), bool(flagged[honest.distinct <= RELAY].any()))

    @property
    def rate(self) -> float:
        return self.flagged / self.accounts

    def p_value(self, rate: float, calibration_accounts: int) -> float:
        """The chance of so many false alarms if the rate held, when the threshold came from a sample too."""
        from scipy.stats import betabinom

        above = math.floor(rate * (calibration_accounts + 1) + 1e-9)
        return float(betabinom.sf(self.flagged - 1, self.accounts, above, calibration_accounts + 1 - above))


@dataclass(frozen=True, eq=False)
class Attacker:
    """An attack's histories, sent one after another so that each account looks like one user at a time."""

    answers: Examples

    @classmethod
    def shuffled(cls, answers: Examples, rng: np.random.Generator) -> Self:
        """The longest history comes first, since an account that keeps to one looks most like a user."""
        longest, lengths = answers.sequences.lengths.argmax(), answers.sequences.lengths
        order = np.append(longest, rng.permutation(np.delete(np.arange(len(lengths)), longest)))
        return cls(answers.take(order[np.cumsum(lengths[order]) - lengths[order] < _MOST_EVENTS]))

    @cached_property
    def calls(self) -> Calls:
        return calls_of(self.answers)

    def accounts(self, length: int) -> Calls:
        """Up to 200 accounts of `length` calls. Each starts with another history."""
        return one_after_another(self.calls, np.full(len(self._firsts), length), self._firsts)

    def calls_to_alarm(self, screen: Screen[Features], horizon: int) -> Floats:
        """For each of `accounts`. Most are flagged early, so only the others are followed to the horizon."""
        calls = np.full(len(self._firsts), np.inf)
        for length in min(_FIRST_LOOK, horizon), horizon:
            if len(left := np.flatnonzero(np.isinf(calls))):
                accounts = one_after_another(self.calls, np.full(len(left), length), self._firsts[left])
                calls[left] = screen.calls_to_alarm(screen.features.describe_anew(accounts))
        return calls

    def answers_of(self, account: int, calls: int) -> Examples:
        """What one of `accounts` has learned after its first `calls`."""
        answers, first = self.answers, self.calls.distinct[self._firsts[account]]
        answers = answers.take(np.roll(np.arange(len(answers.sequences)), -first))
        offsets, end = answers.sequences.offsets, answers.places[min(calls, len(answers)) - 1] + 1
        lengths = np.diff(np.minimum(offsets, end))
        part = answers.spans(offsets[:-1][lengths > 0], lengths[lengths > 0])
        labels = np.where(part.labels < 0, part.labels, np.cumsum(part.labels >= 0) - 1)
        return Examples(part.sequences, labels, part.lists[part.labels[part.places]])

    @cached_property
    def _firsts(self) -> Ints:
        count = len(self.calls.distinct)
        return np.arange(min(count, _ATTACKERS)) * max(count // _ATTACKERS, 1)


def detection_figures(calls: Floats) -> dict[str, Any]:
    """From each attacker's calls until it is flagged, under the names that results use."""
    return {"detected_share": float(np.isfinite(calls).mean()), "calls_to_detection": median_calls(calls)}


def median_calls(calls_to_alarm: Floats) -> int | None:
    """None if half the accounts or more were never flagged."""
    median = np.quantile(calls_to_alarm, 0.5, method="higher")
    return int(median) if np.isfinite(median) else None


def false_global_alarms(monitor: Monitor, honest: Evidence, calls: int, rng: np.random.Generator) -> int:
    """In `calls` calls of honest accounts, interleaved anew."""
    watch, step = Watch(monitor), 250_000
    return sum(len(watch.screen(_honest_traffic(honest, step, rng))[1]) for _ in range(-(-calls // step)))


def campaign_calls_to_alarm(
    monitor: Monitor, honest: Evidence, hostile: Evidence, share: float, rng: np.random.Generator
) -> float:
    """How many calls of `hostile` pass until a global alarm, once they make up `share` of the traffic."""
    traffic = among_honest(honest, hostile, share, rng)
    alarms = [alarm.row for alarm in Watch(monitor).screen(traffic)[1] if alarm.row >= _WARM_UP]
    return float((traffic.accounts[: alarms[0] + 1] >= 0).sum()) if alarms else math.inf


def among_honest(honest: Evidence, hostile: Evidence, share: float, rng: np.random.Generator) -> Evidence:
    """Honest traffic, whose accounts are negative. After a while `hostile` makes up `share` of it."""
    places = _WARM_UP + np.cumsum(rng.geometric(share, len(hostile))) - 1
    is_hostile = np.zeros(places[-1] + 1, bool)
    is_hostile[places] = True
    traffic = _honest_traffic(honest, len(is_hostile) - len(hostile), rng)
    rows = np.where(is_hostile, len(traffic) + np.cumsum(is_hostile), np.cumsum(~is_hostile)) - 1
    return Evidence.concatenate([traffic, hostile]).take(rows)


def _honest_traffic(honest: Evidence, calls: int, rng: np.random.Generator) -> Evidence:
    return honest.take(steady_traffic(honest, calls, _HONEST_LANES, rng), -1 - np.arange(calls) % _HONEST_LANES)
