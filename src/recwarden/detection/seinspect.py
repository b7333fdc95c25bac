"""SeInspect's work on single accounts: a running score that names suspects, and layer 2, which examines them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from recwarden.detection.base import DetectionSettings, Detector, running_totals
from recwarden.detection.evidence import Evidence, Floats, Lessons, States, Vocabulary
from recwarden.detection.mmd import Kernel, Reference
from recwarden.detection.perceptron import Perceptron

_KERNEL_FEATURES = 32
_EXAMINE_EVERY = 5
_MEMORY = 200
"""Means forget beyond this many calls, so that an honest past cannot be spent on an attack."""
_DOUBT = 200
"""Honest users have odd spells, so a mean over n calls counts for n / (n + 200) of itself."""
_DECAY = 0.88
_CRUDE, _AT_ONCE = 2, 5
"""The running score can raise an alarm by itself for the two families that it finds soonest, and for any other that it
finds within five calls on average."""
_SOON = 50
_SUSPECTED_SHARE = 0.3
_SUMMARY, _MMD, _RUNNING = range(3)
_KEPT = "calls", "peak", "running", "means"


@dataclass(frozen=True)
class SeInspect(Detector):
    """The running score is early on crude attackers, the summary finds subtle ones, and MMD needs no example of them.

    Its signs are the summary, MMD, a running score for each crude family, and then the volumes.
    """

    scorer: Perceptron
    """How much likelier a call is from each family than from an honest account, as a log."""
    kernel: Kernel
    reference: Reference
    crude: tuple[int, ...]
    families: tuple[str, ...]
    vocabulary: Vocabulary
    volume: bool
    gate: float = 0.0
    """The running score from which an account is a suspect."""
    recurring: bool = False

    @classmethod
    def fit(cls, lessons: Lessons, settings: DetectionSettings, rng: np.random.Generator) -> Self:
        honest, *hostile = (part.take(part.telling) for part in (lessons.honest, *lessons.hostile.values()))
        labels = np.repeat(np.arange(1 + len(hostile)), [len(part) for part in (honest, *hostile)])
        scorer = Perceptron.fit(np.concatenate([part.features for part in (honest, *hostile)]), labels, rng)
        kernel = Kernel.fit(honest.features, _KERNEL_FEATURES, rng)
        detector = cls(
            scorer=scorer,
            kernel=kernel,
            reference=Reference.fit(honest, np.hstack([honest.features, kernel(honest.features)])),
            crude=tuple(range(len(hostile))),
            families=tuple(lessons.hostile),
            vocabulary=lessons.vocabulary,
            volume=settings.volume,
            recurring=lessons.recurring,
        )
        running = slice(_RUNNING, _RUNNING + len(hostile))
        peaks = honest.peaks(detector.score_anew(honest)[:, running])
        delays = []
        for family, (part, rare) in enumerate(zip(hostile, np.quantile(peaks, 0.99, axis=0), strict=True)):
            part = part.take(part.numbers < _SOON)
            calls = part.calls_until(detector.score_anew(part)[:, running][:, family] > rare)
            delays.append(np.minimum(calls, _SOON).mean())
        gate = float(np.quantile(peaks.max(1), 1 - _SUSPECTED_SHARE))
        crude = np.argsort(delays)[: max(_CRUDE, sum(delay <= _AT_ONCE for delay in delays))]
        return replace(detector, crude=tuple(crude.tolist()), gate=gate)

    @cached_property
    def state(self) -> np.dtype[np.void]:
        families, volumes = len(self.families), len(self.vocabulary.volumes)
        means = "means", "f4", (families + len(self.reference.centre),)
        return np.dtype(
            [("calls", "i4"), ("peak", "f4"), ("running", "f4", (families,)), means, ("totals", "f4", (volumes,))]
        )

    @property
    def shares(self) -> Floats:
        return np.array([1, 0.1, *[0.3] * len(self.crude), *[0.4] * (self.volume * len(self.vocabulary.volumes))])

    @property
    def least_scales(self) -> Floats:
        """Where odd queries recur, the peaks move in steps, and one step of a running score is nearly 6."""
        volumes = self.volume * len(self.vocabulary.volumes)
        return np.divide([0.05, 0.1, *[5] * len(self.crude), *[0.05] * volumes], 1 if self.recurring else 5)

    def score(self, evidence: Evidence, states: States) -> Floats:
        ratios, families = evidence.scored_by(self.scorer), len(self.families)
        vectors = np.hstack([ratios, evidence.features, self.kernel(evidence.features)])
        kept = calls, peaks, running, means = [states[name].copy() for name in _KEPT]
        # After the loop these hold, as `vectors` does, the account's state after each telling call.
        counts, highs, sums = np.zeros(len(ratios), np.int32), np.zeros(len(ratios)), np.full_like(ratios, np.nan)
        for rows in evidence.rounds(evidence.telling):
            slots = evidence.slots.take(rows)
            calls[slots] = counts[rows] = count = calls.take(slots) + 1
            running[slots] = sums[rows] = now = np.maximum(_DECAY * running.take(slots, 0) + ratios.take(rows, 0), 0)
            peaks[slots] = highs[rows] = np.maximum(peaks.take(slots), now.max(1))
            mean, step = means.take(slots, 0), vectors.take(rows, 0)
            step -= mean
            step /= np.minimum(count, _MEMORY, dtype=np.float32)[:, None]
            means[slots] = vectors[rows] = np.add(mean, step, out=mean)
        for name, values in zip(_KEPT, kept, strict=True):
            states[name] = values
        scores = np.full((len(evidence), _RUNNING + len(self.crude)), np.nan)
        scores[:, _RUNNING:] = sums.take(self.crude, 1)
        suspect = (highs > self.gate) | evidence.suspects
        rows = np.flatnonzero(evidence.telling & (counts % _EXAMINE_EVERY == 0) & suspect)
        weight, mean = np.minimum(counts[rows], _MEMORY, dtype=np.float32), vectors[rows]
        scores[rows, _SUMMARY] = mean[:, :families].max(1) * weight / (weight + _DOUBT)
        scores[rows, _MMD] = np.log(self.reference.discrepancy(mean[:, families:], weight) + 1e-9)
        return np.hstack([scores, np.log1p(running_totals(evidence, states["totals"]))]) if self.volume else scores

    def explain(self, sign: int, state: np.void) -> str:
        if (volume := sign - _RUNNING - len(self.crude)) >= 0:
            return f"it has sent more {self.vocabulary.volumes[volume]} than honest accounts do"
        ratios, means = np.split(state["means"], [len(self.families)])
        if sign == _SUMMARY:
            finding = f"its calls as a whole resemble the attack {self.families[ratios.argmax()]}"
        elif sign == _MMD:
            finding = "its calls are unlike those of honest accounts"
        else:
            finding = f"its latest calls resemble the attack {self.families[self.crude[sign - _RUNNING]]}"
        names = self.vocabulary.features
        gaps = ((means - self.reference.centre) / self.reference.spread)[: len(names)]
        oddest = [f"{names[i]} is {'high' if gaps[i] > 0 else 'low'}" for i in np.argsort(-abs(gaps))[:2]]
        return f"{finding}: {', and '.join(oddest)}"
