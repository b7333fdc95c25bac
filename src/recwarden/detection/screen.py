"""The whole of detection: features, both layers and the threshold."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from recwarden.data.histories import MISSING, Ints
from recwarden.detection.base import DetectionSettings, Detector, detector_class
from recwarden.detection.calibration import Calibration
from recwarden.detection.evidence import Evidence, Floats, Lessons, States, Stream
from recwarden.detection.monitor import GlobalAlarm, Monitor, Watch
from recwarden.detection.seinspect import SeInspect


class Describer(Protocol):
    """Turns one kind of model's calls into evidence."""

    @property
    def state(self) -> np.dtype[np.void]: ...

    def describe(self, calls: Any, states: States) -> Evidence: ...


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
class Screen[D: Describer]:
    features: D
    detector: Detector
    calibration: Calibration
    monitor: Monitor | None

    @staticmethod
    def fit(
        features: D,
        detector: str,
        lessons: Lessons,
        honest: tuple[Evidence, Evidence],
        settings: DetectionSettings,
        rng: np.random.Generator,
    ) -> Screen[D]:
        """`honest` holds the accounts that scale the signs, and then those to calibrate on. There is no monitor yet."""
        fitted = detector_class(detector).fit(lessons, settings, rng)
        return Screen(features, fitted, Calibration.of(fitted, *honest, settings), None)

    def with_monitor(
        self, lessons: Lessons, calibration: Evidence, settings: DetectionSettings, rng: np.random.Generator
    ) -> Screen[D]:
        """Only SeInspect has one."""
        if not isinstance(self.detector, SeInspect):
            return self
        monitor = Monitor.fit(self.detector.scorer, lessons, settings.trees, rng)
        return replace(self, monitor=monitor.calibrated(calibration, settings, rng))

    @cached_property
    def state(self) -> np.dtype[np.void]:
        """All that is kept for an account."""
        return np.dtype([("features", self.features.state), ("detector", self.detector.state)])

    def watch(self) -> Watch | None:
        return None if self.monitor is None else Watch(self.monitor)

    def observe(self, calls: Stream, states: States, watch: Watch | None) -> Screening:
        """Take in the next calls, and update `states`. The alarms do not depend on how calls are cut into batches."""
        *_, found = self.in_stages(calls, states, watch)
        assert found
        return found

    def in_stages(self, calls: Stream, states: States, watch: Watch | None) -> Iterator[Screening | None]:
        """`observe`, pausing after each stage. The result comes last."""
        evidence = self.features.describe(calls, states["features"]).ordered_as(calls)
        yield None
        global_alarms: list[GlobalAlarm] = []
        if watch:
            suspects, global_alarms = watch.screen(evidence)
            evidence.suspects[:] = suspects
            yield None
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
        yield Screening(evidence, alarms, global_alarms)

    def calls_to_alarm(self, evidence: Evidence) -> Floats:
        """For each of these new accounts, its calls until it is flagged, or infinity. The global monitor is no help."""
        return evidence.calls_until(self.calibration.raised(self.detector.score_anew(evidence)) != MISSING)
