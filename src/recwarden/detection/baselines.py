"""The detectors to compare with: a plain quota, and PRADA (Juuti et al., 2019)."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from recwarden.detection.base import Detector, running_totals
from recwarden.detection.evidence import Evidence, Floats, States

_TEST_EVERY = 10
_LEAST_IN_A_CLASS = 10
_LEAST_DISTANCES = 100


@dataclass(frozen=True)
class Quota(Detector):
    """Counts calls. A repeated request is free, since it teaches nothing."""

    @property
    def state(self) -> np.dtype[np.void]:
        return np.dtype([("totals", "f4", (1,))])

    def score(self, evidence: Evidence, states: States) -> Floats:
        return running_totals(evidence, states["totals"])

    def explain(self, sign: int, state: np.void) -> str:
        return "it has made more calls than the quota"


@dataclass
class _GrowingSet:
    """One account's queries of one class."""

    points: Floats = field(default_factory=lambda: np.empty((0, 0)))
    size: int = 0
    threshold: float = 0.0
    total: float = 0.0
    squares: float = 0.0
    distances: list[float] = field(default_factory=list)

    def add(self, point: Floats) -> None:
        if self.size:
            gaps = self.points[: self.size] - point
            distance = math.sqrt(np.einsum("ij,ij->i", gaps, gaps).min())
            self.distances.append(distance)
            if distance <= self.threshold:
                return
            self.total += distance
            self.squares += distance**2
            mean = self.total / self.size
            self.threshold = max(self.threshold, mean - math.sqrt(max(self.squares / self.size - mean**2, 0)))
        if self.size == len(self.points):
            self.points = np.resize(self.points.astype(point.dtype), (2 * self.size + 8, len(point)))
        self.points[self.size] = point
        self.size += 1


@dataclass
class _Account:
    calls: int = 0
    sets: defaultdict[int, _GrowingSet] = field(default_factory=lambda: defaultdict(_GrowingSet))

    def abnormality(self) -> float:
        """1 - W, where W is the Shapiro-Wilk statistic of the distances."""
        from scipy.stats import shapiro

        logs = [found.distances for found in self.sets.values() if len(found.distances) >= _LEAST_IN_A_CLASS]
        if sum(map(len, logs)) <= _LEAST_DISTANCES:
            return math.nan
        distances = np.concatenate(logs)
        if not (spread := distances.std()):
            return 1.0
        distances = distances[np.abs(distances - distances.mean()) <= 3 * spread]
        if len(distances) <= _LEAST_DISTANCES:
            return math.nan
        return 1 - float(shapiro(distances).statistic) if np.ptp(distances) else 1.0


@dataclass(frozen=True)
class Prada(Detector):
    """Honest queries lie at normally distributed distances from the earlier ones. Its state grows without bound."""

    @property
    def state(self) -> np.dtype[np.void]:
        return np.dtype([("account", object)])

    def score(self, evidence: Evidence, states: States) -> Floats:
        accounts, scores = states["account"], np.full((len(evidence), 1), np.nan)
        rows = np.flatnonzero(evidence.telling)
        for row, slot, label in zip(
            *(a.tolist() for a in (rows, evidence.slots[rows], evidence.classes[rows])), strict=True
        ):
            account = accounts[slot] = accounts[slot] or _Account()
            account.sets[label].add(evidence.points[row])
            account.calls += 1
            if not account.calls % _TEST_EVERY:
                scores[row] = account.abnormality()
        return scores

    def explain(self, sign: int, state: np.void) -> str:
        return "the distances between its queries are not normally distributed"
