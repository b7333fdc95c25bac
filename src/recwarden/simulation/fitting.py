"""Fitting and calibrating detection on simulated traffic."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from recwarden.attacks.base import Attack, Knowledge
from recwarden.data.catalogue import Catalogue
from recwarden.data.histories import Histories, Ints
from recwarden.detection.base import DetectionSettings
from recwarden.detection.calls import DEPTH, Calls
from recwarden.detection.evidence import Evidence, Floats, Lessons
from recwarden.detection.features import Features
from recwarden.detection.items import ItemStatistics
from recwarden.detection.screen import Screen
from recwarden.seeds import stream
from recwarden.simulation.recording import Recorder, calls_of, simulated_attack
from recwarden.simulation.traffic import RELAY, in_honest_manner, one_after_another
from recwarden.simulation.users import Users

FAMILIES = "random", "autoregressive", "few-shot", "blend", "splice"
"""The attacks that a detector learns from."""
_LEAKED = 0.1
_MOST_CALLS_OF_A_FAMILY = 30_000
_MORE_CALLS = {"blend": 3, "blend-unleaked": 1.5, "splice": 2}
"""Subtle attacks take more examples to learn."""
_RELAYS_IN_TRAINING = 0.02
_RELAYED_CALLS = 300


@dataclass(frozen=True, eq=False)
class Simulation:
    """One target's traffic. Each part is recorded when it is first needed."""

    recorder: Recorder
    catalogue: Catalogue
    users: Users
    seed: int
    embeddings: Floats | None = None

    @cached_property
    def features(self) -> Features:
        rng = stream(self.seed, "features")
        items = ItemStatistics.fit(self.users.fitting, len(self.catalogue), rng, self.embeddings)
        # A target may never fill its lists.
        return Features(items, int(np.clip(np.median((self._training.lists >= 0).sum(1)), 1, DEPTH)))

    @cached_property
    def training(self) -> Evidence:
        return self._honest(self._training, "training")

    @cached_property
    def calibration(self) -> Evidence:
        return self._honest(self._calls_of(self.users.calibration), "calibration")

    @cached_property
    def test(self) -> Evidence:
        """With one relay. Calibration has none: by volume a relay outdoes any attacker, so its owner exempts it."""
        return self._honest(self._calls_of(self.users.test), "test", relays=1)

    @cached_property
    def lessons(self) -> Lessons:
        """Both sides get the same manners and lengths, so that only content tells them apart."""
        rng, lengths = stream(self.seed, "lessons"), self.users.accounts.lengths[self.users.training]

        def described(calls: Calls) -> Evidence:
            calls = in_honest_manner(calls, int(_RELAYS_IN_TRAINING * len(calls.distinct)) + 1, rng)
            return self.features.describe_anew(calls.take((calls.accounts > RELAY) | (calls.numbers < _RELAYED_CALLS)))

        hostile = {}
        for family, calls in self._hostile.items():
            drawn = rng.choice(lengths, int(1.3 * len(calls) / lengths.mean()) + 1)
            hostile[family] = described(
                one_after_another(calls, drawn, rng.permutation(len(drawn)) % len(calls.distinct))
            )
        return Lessons(described(self._training), hostile, self.features.vocabulary)

    @property
    def calls(self) -> int:
        """The most that all parts ask of the target."""
        return len(self.users.accounts.items) + sum(map(self._budget, (*FAMILIES, "blend-unleaked")))

    def screen(
        self, detector: str, settings: DetectionSettings, *, left_out: str = "", monitor: bool = True
    ) -> Screen[Features]:
        """The calibrated `detector`, which has seen no attack of the family `left_out`."""
        rng, lessons = stream(self.seed, "detector"), self.lessons.without(left_out)
        screen = Screen.fit(self.features, detector, lessons, (self.training, self.calibration), settings, rng)
        return screen.with_monitor(lessons, self.calibration, settings, rng) if monitor else screen

    @cached_property
    def _accounts(self) -> Calls:
        return self.recorder.honest("honest-accounts", self.users.accounts)

    @cached_property
    def _training(self) -> Calls:
        return self._calls_of(self.users.training)

    def _calls_of(self, users: Ints) -> Calls:
        return self._accounts.take(np.isin(self._accounts.accounts, users))

    def _budget(self, name: str) -> int:
        return int(min(len(self.users.accounts.items) // 3, _MOST_CALLS_OF_A_FAMILY) * _MORE_CALLS.get(name, 1))

    @cached_property
    def _hostile(self) -> dict[str, Calls]:
        """Nobody knows what has leaked, so these attackers hold a sample of their own, with no test account in it.

        Half of it is new to the features, or the detector would learn only to recognise the log.
        """
        users, rng = self.users, stream(self.seed, "assumed leak")
        count = max(round(_LEAKED / 2 * (len(users.fitting) + len(users.accounts))), 20)
        known, new = (
            users.fitting.take(rng.permutation(len(users.fitting))[:count]),
            users.accounts.take(users.training),
        )
        leaked = Histories.concatenate([known, new.take(slice(count))])
        knowledge = Knowledge.of(self.catalogue, users.fitting, leaked)

        def record(name: str, attack: Attack) -> Calls:
            return calls_of(
                self.recorder.hostile(name, attack, self._budget(name), stream(self.seed, "simulated", name))
            )

        sources = {"splice": replace(knowledge, leaked=new)}
        hostile = {name: record(name, simulated_attack(name, sources.get(name, knowledge))) for name in FAMILIES}
        blind = record("blend-unleaked", simulated_attack("blend", knowledge, leaked=False))
        blind = replace(blind, accounts=blind.accounts + hostile["blend"].distinct[-1] + 1)
        return hostile | {"blend": Calls.concatenate([hostile["blend"], blind])}

    def _honest(self, calls: Calls, purpose: str, relays: int = 0) -> Evidence:
        return self.features.describe_anew(in_honest_manner(calls, relays, stream(self.seed, "manner", purpose)))
