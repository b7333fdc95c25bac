"""What a detector is."""

from abc import ABC, abstractmethod
from typing import Literal, Self

import numpy as np
from pydantic import Field

from recwarden.detection.evidence import Evidence, Floats, Lessons, States
from recwarden.plugins import resolve
from recwarden.settings import Settings

DETECTORS = {
    "seinspect": "recwarden.detection.seinspect:SeInspect",
    "prada": "recwarden.detection.baselines:Prada",
    "quota": "recwarden.detection.baselines:Quota",
}


class DetectionSettings(Settings):
    rate: float = Field(0.01, gt=0, le=0.5)
    """The share of honest accounts that may be flagged within the horizon."""
    horizon: int = Field(3000, ge=10, le=100_000)
    """How many of an account's calls the rate covers."""
    volume: bool = True
    """Whether the amount of calls counts, beside their content."""
    trees: Literal["random-forest", "xgboost", "lightgbm"] = "random-forest"
    global_rate: float = Field(1e-6, ge=1e-7, le=1e-3)
    """False global alarms for each honest call."""


class Detector(ABC):
    """Scores each call by what its account has done so far. Calibration sets the threshold.

    To be stored in a guard folder it is a dataclass of arrays, numbers, text and such dataclasses.
    """

    @classmethod
    def fit(cls, lessons: Lessons, settings: DetectionSettings, rng: np.random.Generator) -> Self:
        return cls()

    @property
    @abstractmethod
    def state(self) -> np.dtype[np.void]:
        """The record that is kept for each account."""

    @abstractmethod
    def score(self, evidence: Evidence, states: States) -> Floats:
        """`[calls, signs]`, higher for the more suspect, and NaN where a sign was not looked at. Updates `states`.

        The scores must not depend on how the calls were cut into batches.
        """

    @property
    def shares(self) -> Floats | float:
        """How the false alarms are to be divided among the signs, in any unit."""
        return 1.0

    @property
    def least_scales(self) -> Floats | float:
        """For each sign, the least rise that may count as ten times rarer, however alike honest accounts' peaks are."""
        return 0.0

    def explain(self, sign: int, state: np.void) -> str:
        """Why an account in this state raised this sign."""
        return f"{type(self).__name__} scored it above honest accounts"

    def score_anew(self, evidence: Evidence) -> Floats:
        """The scores, if no account has called before."""
        return self.score(evidence, np.zeros(len(evidence.distinct), self.state))


def detector_class(name: str) -> type[Detector]:
    found: type[Detector] = resolve("detector", name, DETECTORS)
    return found


def running_totals(evidence: Evidence, totals: Floats) -> Floats:
    """`[calls, volumes]`: the account's totals after each call. Updates `[accounts, volumes]` `totals`."""
    order, columns = evidence.order, totals.shape[1]
    volumes, running = evidence.volumes[:, :columns], np.empty((len(evidence), columns))
    running[order] = volumes[order].cumsum(0, float)
    running += (totals - running[evidence.firsts] + volumes[evidence.firsts])[evidence.slots]
    totals[:] = running[evidence.lasts]
    return running
