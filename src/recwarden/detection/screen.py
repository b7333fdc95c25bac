"""The whole of detection for a recommender: features, both layers and the threshold."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from recwarden.data.histories import MISSING, Ints
from recwarden.detection.base import Detector
from recwarden.detection.calibration import Calibration
from recwarden.detection.calls import Calls
from recwarden.detection.evidence import Evidence, Floats, States
from recwarden.detection.features import Features
from recwarden.detection.monitor import GlobalAlarm, Monitor, Watch


@dataclass(frozen=True)
class Alarm:
    account: int
    row: int
    """The account's first call of the batch to raise it."""
    reason: str


@dataclass(frozen=True)
class Screening:
    evidence: Evidence
    alarms: list[Alarm]
    global_alarms: list[GlobalAlarm]


@dataclass(frozen=True)
class Screen:
    features: Features
    detector: Detector
    calibration: Calibration
    monitor: Monitor | None

    @cached_property
    def state(self) -> np.dtype[np.void]:
        """All that is kept for an account."""
        return np.dtype([("features", self.features.state), ("detector", self.detector.state)])

    def watch(self) -> Watch | None:
        return None if self.monitor is None else Watch(self.monitor)

    def observe(self, calls: Calls, states: States, watch: Watch | None) -> Screening:
        """Take in the next calls, and update `states`. The alarms do not depend on how calls are cut into batches."""
        evidence = self.features.describe(calls, states["features"])
        global_alarms: list[GlobalAlarm] = []
        if watch:
            suspects, global_alarms = watch.screen(evidence)
            evidence = replace(evidence, suspects=suspects)
        signs = self.calibration.raised(self.detector.score(evidence, states["detector"]))
        rows: Ints = np.flatnonzero(signs != MISSING)
        alarms = [
            Alarm(
                int(calls.accounts[row]),
                row,
                self.detector.explain(signs[row], states["detector"][evidence.slots[row]]),
            )
            for row in np.sort(rows[np.unique(calls.accounts[rows], return_index=True)[1]]).tolist()
        ]
        return Screening(evidence, alarms, global_alarms)

    def calls_to_alarm(self, evidence: Evidence) -> Floats:
        """For each of these new accounts, its calls until it is flagged, or infinity. The global monitor is no help."""
        return evidence.calls_until(self.calibration.raised(self.detector.score_anew(evidence)) != MISSING)
