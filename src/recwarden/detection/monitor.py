"""SeInspect's layer 1: four tree models screen pools of calls from many accounts."""

import math
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Self

import numpy as np

from recwarden.data.histories import Ints, ranges
from recwarden.detection.base import DetectionSettings
from recwarden.detection.calibration import threshold_for
from recwarden.detection.evidence import Bools, Evidence, Floats, Lessons, Stream
from recwarden.detection.perceptron import Perceptron
from recwarden.detection.trees import Forest, fit_forest

BANDS = (0.1, 0.25), (0.25, 0.4), (0.4, 0.7), (0.7, 1.0)
"""The shares of attack calls that each model looks for."""
POOL = 1000
_MOST_FROM_ONE_ACCOUNT = 5
"""Its further calls stay out of the pool, so a pool has 200 accounts or more and no one of them sways it."""
_TRAINING_POOLS = 300
_SMOOTHING = 0.2
_STRETCH = 100
"""Pools after a global alarm in which no other is raised."""


@dataclass(frozen=True, eq=False)
class _Pooled(Stream):
    vectors: Floats
    traces: Ints

    def summary(self) -> Floats:
        """The mean vector, then the share of calls whose content another account in the pool has sent too."""
        order = np.argsort(self.traces)
        traces, accounts = self.traces[order], self.accounts[order]
        reused = (traces[1:] == traces[:-1]) & (accounts[1:] != accounts[:-1]) & (traces[1:] != 0)
        return np.append(np.full(len(self), 1 / len(self), np.float32) @ self.vectors, reused.mean()).astype(np.float32)


@dataclass(frozen=True)
class GlobalAlarm:
    row: int
    """The call of its batch that closed the pool."""
    reason: str


@dataclass(frozen=True)
class Monitor:
    scorer: Perceptron
    forests: tuple[Forest, ...]
    threshold: float = 1.0
    """For the smoothed answer of the models. Above it is a global alarm."""

    @classmethod
    def fit(cls, scorer: Perceptron, lessons: Lessons, trees: str, rng: np.random.Generator) -> Self:
        honest = _pooled(scorer, lessons.honest)
        hostile = [_pooled(scorer, family) for family in lessons.hostile.values()]

        def summary(share: float, families: list[_Pooled] = hostile) -> Floats:
            family = families[rng.integers(len(families))]
            # A campaign's accounts may be young or old.
            rows = np.flatnonzero(family.numbers < math.exp(rng.uniform(-1, 6)))
            count = round(share * POOL)
            attack = family.take(rng.choice(rows, count), -1 - np.arange(count))
            return _Pooled.concatenate([_traffic(honest, 1, rng).take(slice(POOL - count)), attack]).summary()

        # A rush of honest newcomers is no campaign.
        rushes = [*np.zeros(_TRAINING_POOLS), *rng.random(2 * _TRAINING_POOLS) ** 2]
        pools, forests = [summary(share, [honest]) for share in rushes], []
        for band in BANDS:
            # The bands below count as clean, so the highest model that fires tells the share.
            pools += [summary(share) for share in rng.uniform(*band, _TRAINING_POOLS)]
            labels = np.arange(len(pools)) >= len(pools) - _TRAINING_POOLS
            forests.append(fit_forest(trees, np.array(pools), labels, rng))
        return cls(scorer, tuple(forests))

    def calibrated(self, honest: Evidence, settings: DetectionSettings, rng: np.random.Generator) -> Self:
        """Honest accounts are too few for a rate of one in a million calls, so their calls are interleaved anew.

        Each stretch first redraws the accounts, so that their being only a sample counts too.
        """
        pooled, chance = _pooled(self.scorer, honest), min(settings.global_rate * _STRETCH * POOL, 0.5)
        peaks = []
        for _ in range(math.ceil(4 / chance)):
            traffic = _traffic(pooled, _STRETCH, rng, rng.integers(len(pooled.distinct), size=len(pooled.distinct)))
            summaries = np.array([traffic.take(slice(at, at + POOL)).summary() for at in range(0, len(traffic), POOL)])
            peaks.append(max(accumulate(self.answers(summaries).max(1).tolist(), _smoothed, initial=0.0)))
        return replace(self, threshold=threshold_for(np.array(peaks), chance / 2))

    def answers(self, summaries: Floats) -> Floats:
        """`[pools, bands]`: each model's probability of an attack."""
        return np.stack([forest.probability(summaries) for forest in self.forests], axis=1)


@dataclass
class Watch:
    """A monitor at work on one process's traffic."""

    monitor: Monitor
    level: float = 0.0
    _waiting: list[_Pooled] = field(default_factory=list)
    _suspects: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    _quiet_pools: int = 0

    def screen(self, evidence: Evidence) -> tuple[Bools, list[GlobalAlarm]]:
        """Whether each call's account was in the last pool, if any model flagged that. Also new global alarms."""
        rows, pooled = np.flatnonzero(evidence.telling), _pooled(self.monitor.scorer, evidence)
        suspects, alarms, start = np.zeros(len(evidence), bool), [], 0
        while start < len(rows):
            held = [part.accounts for part in self._waiting]
            filled, accounts = sum(map(len, held)), pooled.accounts[start : start + 2 * POOL]
            numbers = Stream(np.concatenate([*held, accounts])).numbers[filled:]
            admitted = start + np.flatnonzero(numbers < _MOST_FROM_ONE_ACCOUNT)[: POOL - filled]
            full = filled + len(admitted) == POOL
            end = int(admitted[-1]) + 1 if full else start + len(accounts)
            if len(self._suspects):
                suspects[rows[start:end]] = np.isin(pooled.accounts[start:end], self._suspects)
            if len(admitted):
                self._waiting.append(pooled.take(admitted))
            if full and (reason := self._close_pool()):
                alarms.append(GlobalAlarm(int(rows[end - 1]), reason))
            start = end
        return suspects, alarms

    def _close_pool(self) -> str | None:
        pool = _Pooled.concatenate(self._waiting)
        self._waiting, self._suspects = [], pool.accounts[:0]
        self._quiet_pools = max(self._quiet_pools - 1, 0)
        answers = self.monitor.answers(pool.summary()[None])[0]
        self.level = _smoothed(self.level, float(answers.max()))
        if answers.max() > 0.5:
            self._suspects = pool.distinct
        if self.level <= self.monitor.threshold or self._quiet_pools:
            return None
        self._quiet_pools = _STRETCH
        low, high = BANDS[max(np.flatnonzero(answers > 0.5), default=0)]
        return f"recent traffic resembles honest calls mixed with {low:.0%} to {high:.0%} extraction calls"


def steady_traffic(stream: Stream, calls: int, lanes: int, rng: np.random.Generator, among: Ints | None = None) -> Ints:
    """`calls` rows of `stream`, from `lanes` accounts at a time that take turns. When one ends, another begins.

    Accounts are drawn with replacement, from the slots `among` if given.
    """
    among = np.arange(len(stream.distinct)) if among is None else among
    lengths, turns = np.diff(stream.offsets), -(-calls // lanes)
    # Lanes are cut from one long queue, far enough apart to start in different accounts and at any point of them.
    stride = turns + math.ceil(2 * lengths[among].mean())
    drawn = rng.choice(among, math.ceil(1.5 * lanes * stride / lengths[among].mean()))
    ends = np.cumsum(lengths[drawn])
    places = ranges(np.arange(lanes) * stride, np.full(lanes, turns)).reshape(lanes, turns).T.reshape(-1) % ends[-1]
    which = np.searchsorted(ends, places, "right")
    rows: Ints = stream.order[stream.offsets[drawn[which] + 1] - (ends[which] - places)][:calls]
    return rows


def _smoothed(level: float, answer: float) -> float:
    return level + _SMOOTHING * (answer - level)


def _traffic(honest: _Pooled, pools: int, rng: np.random.Generator, among: Ints | None = None) -> _Pooled:
    """As few accounts at a time as a pool may have: the hardest case, since their quirks average out least."""
    lanes = POOL // _MOST_FROM_ONE_ACCOUNT
    return honest.take(steady_traffic(honest, pools * POOL, lanes, rng, among), np.arange(pools * POOL) % lanes)


def _pooled(scorer: Perceptron, evidence: Evidence) -> _Pooled:
    features = evidence.features[evidence.telling]
    ratios = evidence.scored_by(scorer)[evidence.telling]
    # A mixture with a small share of attack is best told by the ratio itself, and a large share by its logarithm.
    vectors = np.hstack([features, ratios, np.log1p(0.2 * np.expm1(ratios))])
    return _Pooled(evidence.accounts[evidence.telling], vectors, evidence.traces[evidence.telling])
