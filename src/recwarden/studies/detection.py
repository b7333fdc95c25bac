"""The cell of a detection study: detectors, calibrated alike, against every attacker on one target."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from recwarden.attacks.base import Knowledge, attack_class
from recwarden.data.examples import Examples
from recwarden.data.log import Log
from recwarden.data.splits import leak
from recwarden.detection.base import DetectionSettings, detector_class
from recwarden.detection.evidence import Evidence
from recwarden.detection.features import Features
from recwarden.detection.screen import Screen
from recwarden.models.fitting import Recipe
from recwarden.plugins import short_name
from recwarden.seeds import stream
from recwarden.simulation.fitting import FAMILIES, Simulation
from recwarden.simulation.recording import Recorder, simulated_attack
from recwarden.simulation.traffic import by_turns, diluted, one_after_another
from recwarden.simulation.trials import (
    Attacker,
    FalseAlarms,
    campaign_calls_to_alarm,
    detection_figures,
    false_global_alarms,
)
from recwarden.simulation.users import HOLDOUT, Users
from recwarden.studies.cells import Row, key_of
from recwarden.studies.on_target import OF_TARGET, OnTarget, load_answers, save_answers
from recwarden.studies.store import Store
from recwarden.targets.local import LocalTarget
from recwarden.targets.oracle import Oracle

_WITHIN = 10, 50, 100, 200
_ATTACK_CALLS = 30_000
_AS_PUBLISHED = {"few-shot": {"probes_apart": True}}
_DILUTED_SHARE = 0.25
_CAMPAIGN_ACCOUNTS, _CAMPAIGN_SHARE, _CAMPAIGN_CALLS, _CAMPAIGNS = 1000, 0.1, 20_000, 10
_HONEST_CALLS = 3_000_000


class Detection(OnTarget):
    training: Recipe = Recipe(holdout=HOLDOUT)
    detectors: tuple[str, ...] = Field(("seinspect", "prada", "quota"), min_length=1)
    detection: DetectionSettings = DetectionSettings()
    attacks: tuple[str, ...] = (*FAMILIES, "imitate", "replay")
    leaked: float = Field(0.1, gt=0, lt=1)
    account_calls: PositiveInt = 200
    """How many calls each attacker's account makes."""
    leave_out: bool = False
    """Fit the detector anew for each attack, without that family."""
    campaign: bool = False
    """Also try the global monitor."""
    seed: NonNegativeInt = 0

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name in self.detectors:
            detector_class(name)
        for name in self.attacks:
            attack_class(name)
        if not self.training.holdout:
            raise ValueError("training.holdout must be above 0: the accounts are users whom the target has not seen")
        return self

    def simulation(self, store: Store) -> tuple[Log, Simulation]:
        log = self._log()
        users = Users.of(log.histories, self.training.holdout, self.detection, self.seed)
        shared = self.identity(OF_TARGET | {"filter_seen", "k"}) | {
            "accounts": [len(users.accounts), len(users.accounts.items)]
        }
        recorder = _StoredRecorder(
            LocalTarget(self._target(log, store)), self.k, store=store, shared=shared, seed=self.seed
        )
        return log, Simulation(recorder, log.catalogue, users, self.seed)

    def attackers(self, log: Log, simulation: Simulation) -> dict[str, Attacker]:
        knowledge = Knowledge.of(log.catalogue, log.histories, leak(log.histories, self.leaked, self.seed)[0])
        attacks = {
            short_name(name): simulated_attack(name, knowledge, **_AS_PUBLISHED.get(name, {})) for name in self.attacks
        }
        if "blend" in attacks:
            attacks["blend-unleaked"] = simulated_attack("blend", knowledge, leaked=False)
        attackers = {}
        for name, attack in attacks.items():
            label = f"{name}-{key_of([self.leaked, *(a for a in self.attacks if short_name(a) == name)])}"
            answers = simulation.recorder.hostile(label, attack, _ATTACK_CALLS, stream(self.seed, "attacker", name))
            attackers[name] = Attacker.shuffled(answers, stream(self.seed, "order", name))
        return attackers

    def run(self, store: Store) -> list[Row]:
        log, simulation = self.simulation(store)
        attackers = self.attackers(log, simulation)
        accounts = {name: attacker.accounts(self.account_calls) for name, attacker in attackers.items()}
        if {"blend", "replay"} <= accounts.keys() and not self.leave_out:
            both = diluted(accounts["replay"], accounts["blend"], _DILUTED_SHARE, stream(self.seed, "diluting"))
            both = both.take(
                np.isin(both.accounts, np.intersect1d(accounts["replay"].distinct, accounts["blend"].distinct))
            )
            accounts["diluted"] = both.take(both.numbers < self.account_calls)
        hostile = {name: simulation.features.describe_anew(calls) for name, calls in accounts.items()}
        rows: list[Row] = []
        for detector in self.detectors:
            for screen, names in self._screens(simulation, detector, list(hostile)):
                false = FalseAlarms.of(screen, simulation.test, self.detection.horizon)
                shared: Row = {
                    "detector": short_name(detector),
                    "seed": self.seed,
                    "false_alarm_rate": false.rate,
                    "honest_accounts": false.accounts,
                    "false_alarm_p": false.p_value(self.detection.rate, len(simulation.calibration.distinct)),
                    "relay_flagged": false.relay_flagged,
                }
                rows += [shared | {"attack": name} | _caught(screen, hostile[name]) for name in names]
                if screen.monitor and "blend" in names:
                    rows.append(shared | self._campaigns(screen, simulation, attackers["blend"]))
        return rows

    def _screens(
        self, simulation: Simulation, detector: str, names: list[str]
    ) -> Iterator[tuple[Screen[Features], list[str]]]:
        """Each screen, with the attackers to try it on."""
        family = {name: name.removesuffix("-unleaked") if self.leave_out else "" for name in names}
        for left_out in dict.fromkeys(family.values()):
            screen = simulation.screen(detector, self.detection, left_out=left_out, monitor=self.campaign)
            yield screen, [name for name in names if family[name] == left_out]

    def _campaigns(self, screen: Screen[Features], simulation: Simulation, attacker: Attacker) -> Row:
        """Each account grows histories of its own, and they take turns."""
        assert screen.monitor
        rng, lengths = stream(self.seed, "campaign"), np.full(_CAMPAIGN_ACCOUNTS, _CAMPAIGN_CALLS // _CAMPAIGN_ACCOUNTS)
        hostile = screen.features.describe_anew(by_turns(one_after_another(attacker.calls, lengths)))
        calls = np.array(
            [
                campaign_calls_to_alarm(screen.monitor, simulation.test, hostile, _CAMPAIGN_SHARE, rng)
                for _ in range(_CAMPAIGNS)
            ]
        )
        # The control: as many new accounts, with as many calls each, but honest.
        test = simulation.test.take((simulation.test.accounts >= 0) & (simulation.test.numbers < lengths[0]))
        rushes = [
            campaign_calls_to_alarm(screen.monitor, simulation.test, by_turns(test), _CAMPAIGN_SHARE, rng)
            for _ in range(_CAMPAIGNS)
        ]
        false = false_global_alarms(screen.monitor, simulation.test, _HONEST_CALLS, rng)
        return {
            "attack": "blend-campaign",
            **detection_figures(calls),
            "slowest_detection": int(calls.max()) if np.isfinite(calls).all() else None,
            "honest_rushes_alarmed": float(np.isfinite(rushes).mean()),
            "false_global_alarms_per_million": false / _HONEST_CALLS * 1e6,
        }


def _caught(screen: Screen[Features], hostile: Evidence) -> Row:
    calls = screen.calls_to_alarm(hostile)
    within: Row = {f"detected_within_{limit}": float((calls <= limit).mean()) for limit in _WITHIN}
    return {
        "attackers": len(calls),
        **detection_figures(calls),
    } | within


@dataclass(frozen=True, kw_only=True)
class _StoredRecorder(Recorder):
    """Cells share what is recorded. The honest accounts' lists do not depend on the seed."""

    store: Store
    shared: object
    seed: int

    def record(self, name: str, calls: int, ask: Callable[[Oracle], object]) -> Examples:
        key = key_of([self.shared, name, calls, None if name == "honest-accounts" else self.seed])
        folder = self.store.shared(
            "traffic", key, lambda draft: save_answers(Recorder.record(self, name, calls, ask), draft)
        )
        return load_answers(folder)
