"""One threshold for all of a detector's signs, set so that a stated share of honest accounts is flagged."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from recwarden.data.histories import MISSING, Ints
from recwarden.detection.base import DetectionSettings, Detector
from recwarden.detection.evidence import Evidence, Floats
from recwarden.errors import RecwardenError

_LEAST_IN_TAIL = 5
_ANY_SCORE = -1e30
"""The threshold where honest accounts so seldom get a score that having one at all is rare enough."""


def check_rate(rate: float, accounts: int) -> None:
    if _tolerated(rate, accounts) < 0:
        raise RecwardenError(
            f"a false-alarm rate of {rate:g} needs {math.ceil(1 / rate - 1):,} calibration accounts, and there are "
            f"{accounts:,}: give a larger log, or set a rate of {math.ceil(1000 / (accounts + 1)) / 1000:g} or more"
        )


def _tolerated(rate: float, accounts: int) -> int:
    """How many calibration accounts may lie above the threshold. A new one may take any place among them."""
    return math.floor(rate * (accounts + 1) + 1e-9) - 1


def threshold_for(peaks: Floats, rate: float) -> float:
    """A new honest account's peak is above this with a chance of at most `rate`, whatever the peaks' distribution."""
    check_rate(rate, len(peaks))
    return float(np.sort(peaks)[-1 - _tolerated(rate, len(peaks))])


@dataclass(frozen=True)
class Calibration:
    """Signs have different units, so each is first measured against the tail of its honest peaks."""

    centres: Floats
    scales: Floats
    threshold: float

    @classmethod
    def of(cls, detector: Detector, training: Evidence, calibration: Evidence, settings: DetectionSettings) -> Self:
        """Both are honest, and the detector has not seen `calibration`."""
        peaks = _peaks(detector, training, settings.horizon)
        tail = min(max(settings.rate / 2, _LEAST_IN_TAIL / len(peaks)), 0.05)
        centres, scales = np.zeros(peaks.shape[1]), np.ones(peaks.shape[1])
        for sign, column in enumerate(peaks.T):
            if (seen := np.isfinite(column)).any():
                low, high = np.quantile(np.where(seen, column, column[seen].min()), [1 - 10 * tail, 1 - tail])
                centres[sign], scales[sign] = high, high - low or column[seen].std() or 1
        scales = np.maximum(scales, detector.least_scales)
        # One unit of scale makes a peak about ten times rarer.
        centres -= scales * np.log10(detector.shares)
        scaled = (_peaks(detector, calibration, settings.horizon) - centres) / scales
        return cls(centres, scales, max(threshold_for(scaled.max(1), settings.rate), _ANY_SCORE))

    def raised(self, scores: Floats) -> Ints:
        """For each call, the sign that is furthest above the threshold, or `MISSING`."""
        scaled = np.fmax((scores - self.centres) / self.scales, -np.inf)
        return np.where(scaled.max(1) > self.threshold, scaled.argmax(1), MISSING)


def _peaks(detector: Detector, honest: Evidence, horizon: int) -> Floats:
    """Every account is taken to be a suspect, so the rate holds whatever the global monitor does."""
    honest = honest.take(honest.numbers < horizon).all_suspect()
    return honest.peaks(np.fmax(detector.score_anew(honest), -np.inf))
