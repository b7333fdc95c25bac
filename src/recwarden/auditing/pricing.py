"""What each remedy costs honest users, and what it leaves to an attacker."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from recwarden.auditing.config import AuditConfig
from recwarden.auditing.curves import Curve, Point, file_name
from recwarden.auditing.metrics import Yardstick, relative_loss
from recwarden.auditing.results import RemedyCost, Run
from recwarden.auditing.run_folder import RunFolder
from recwarden.auditing.watermark import LONGEST_PROBE, PROBES, lifts
from recwarden.data.examples import Examples
from recwarden.data.histories import MISSING, Histories, Ints
from recwarden.data.log import Log
from recwarden.data.splits import Cases, hold_out
from recwarden.defences.decoys import Decoys
from recwarden.defences.keys import Key
from recwarden.defences.remedy import Remedy
from recwarden.detection.evidence import Floats
from recwarden.detection.features import Features
from recwarden.detection.screen import Screen
from recwarden.files import digest
from recwarden.guard.settings import FLAG_DAYS
from recwarden.models.quality import ranks_in
from recwarden.models.recommender import Recommender
from recwarden.models.side_by_side import side_by_side
from recwarden.seeds import stream
from recwarden.simulation.fitting import Simulation
from recwarden.simulation.recording import Recorder
from recwarden.simulation.trials import Attacker, FalseAlarms, detection_figures
from recwarden.simulation.users import Users, holdout_of
from recwarden.targets.base import Target
from recwarden.targets.defended import DefendedTarget
from recwarden.targets.local import LocalTarget
from recwarden.targets.oracle import Oracle

_HONEST_CASES = 20_000
Job = Callable[[], list[Run]]
"""Distilling that needs no more calls."""


def most_calls(config: AuditConfig, curves: int, cases: int) -> int:
    """About the most that pricing asks of a target whose calls are not free."""
    changing = [remedy for remedy in config.remedies.values() if remedy.defences]
    budget = max(config.calls)
    one_account = curves * min(budget, config.detection.horizon)
    return sum(cases + (one_account if r.limits_accounts else budget + PROBES * LONGEST_PROBE) for r in changing)


@dataclass(frozen=True)
class Prices:
    runs: list[Run]
    costs: list[RemedyCost]
    notes: list[str]


@dataclass(frozen=True, eq=False)
class Pricing:
    target: Target
    log: Log
    config: AuditConfig
    folder: RunFolder
    yardstick: Yardstick
    curves: list[Curve]
    """Undefended, and collected."""
    no_call: Mapping[float, Recommender | None]
    best: Run
    users: Users | None

    def price(self) -> Prices:
        remedies, jobs = self.config.remedies, []
        costs = [self._cost(name, remedy) for name, remedy in remedies.items()]
        for cost, (name, remedy) in zip(costs, remedies.items(), strict=True):
            if remedy.limits_accounts:
                jobs += [self._one_account(name, remedy, curve, cost) for curve in self.curves]
            else:
                strongest = next(
                    c for c in self.curves if (c.attack_name, c.leaked) == (self.best.attack, self.best.leaked)
                )
                jobs.append(self._unlimited(name, remedy, strongest))
        runs = [run for found in side_by_side(jobs) for run in found]
        return Prices(runs, [self._with_watermark(cost, runs) for cost in costs], self._notes())

    def _notes(self) -> list[str]:
        if self.users is None:
            return []
        if not self.target.free:
            return ["To spare your model the calls, honest accounts were simulated on its best copy."]
        if not holdout_of(self.target):
            return ["The target may have been trained on the simulated honest users, which flatters the detector."]
        return []

    @cached_property
    def _key(self) -> Key:
        return Key.for_trials(self.config.seed)

    def _defended(self, remedy: Remedy) -> DefendedTarget:
        return DefendedTarget(self.target, remedy.chain(self._key))

    @cached_property
    def _simulation(self) -> Simulation:
        assert self.users
        model = self.target if self.target.free else LocalTarget(self.folder.load(self.best.copy))
        return Simulation(Recorder(model, self.config.k), self.log.catalogue, self.users, self.config.seed)

    @cached_property
    def _screens(self) -> dict[str, Screen[Features]]:
        names = dict.fromkeys(remedy.detector for remedy in self.config.remedies.values())
        return {name: self._simulation.screen(name, self.config.detection, monitor=False) for name in names if name}

    @cached_property
    def _honest_cases(self) -> Cases:
        """A loss of 1% takes many cases to see. Users that the target never saw give one with each event."""
        if not (share := holdout_of(self.target)):
            return self.yardstick.cases
        events = Examples.of_next_items(hold_out(self.log.histories, share)[1])
        places = stream(self.config.seed, "honest cases").permutation(events.places)[:_HONEST_CASES]
        return Cases(events.prefixes(places).last(1000), events.lists[places, 0])

    @cached_property
    def _honest_lists(self) -> Ints:
        depth = max(self._defended(remedy).depth(self.config.k) for remedy in self.config.remedies.values())
        return self._ask("honest", self.target, self._honest_cases.histories, max(depth, self.config.k))

    def _ask(self, name: str, target: Target, histories: Histories, k: int) -> Ints:
        with self.folder.transcript(f"{name}-{len(histories)}-{k}") as transcript:
            return Oracle(target, transcript, k).ask(histories)

    def _cost(self, name: str, remedy: Remedy) -> RemedyCost:
        cost, k = RemedyCost(defence=name, ndcg_lost=0.0, ndcg_lost_interval=(0.0, 0.0)), self.config.k
        if remedy.defences:
            cases, clean = self._honest_cases, self._honest_lists
            served = self._defended(remedy).serve(cases.histories, clean, k)
            lost, interval = relative_loss(ranks_in(clean[:, :k], cases.truths), ranks_in(served, cases.truths))
            cost = replace(cost, ndcg_lost=lost, ndcg_lost_interval=interval)
        if remedy.detector:
            settings = self.config.detection
            false = FalseAlarms.of(
                self._screens[remedy.detector], self._simulation.test, settings.horizon, remedy.quota
            )
            rate = None if remedy.quota else settings.rate
            return replace(cost, false_alarm_rate=false.rate, honest_accounts=false.accounts, calibrated_rate=rate)
        lengths = self.log.histories.lengths
        return replace(
            cost, false_alarm_rate=float((lengths > (remedy.quota or math.inf)).mean()), honest_accounts=len(lengths)
        )

    def _unlimited(self, name: str, remedy: Remedy, like: Curve) -> Job:
        """The attack, run again with its whole budget against the changed lists."""
        curve = Curve.of(like.attack_name, like.attack.knowledge, like.leaked, self.config, self.folder, name)
        curve.collect(self._defended(remedy))
        return partial(curve.distil, self.no_call[curve.leaked], self.yardstick)

    def _one_account(self, name: str, remedy: Remedy, curve: Curve, cost: RemedyCost) -> Job:
        """The copies of the account that is stopped last, and of the median one."""
        attacker = Attacker.shuffled(curve.answers, stream(self.config.seed, curve.name, "order"))
        stops: Floats = np.array([np.inf])
        if remedy.detector:
            stops = attacker.calls_to_alarm(self._screens[remedy.detector], self.config.detection.horizon)
        allowance = FLAG_DAYS * remedy.throttled_calls if remedy.response == "throttle" else 0
        answered = np.minimum(stops + allowance, remedy.quota or np.inf)
        stops = np.minimum(stops, remedy.quota or np.inf)
        luckiest, typical = int(answered.argmax()), int(np.argsort(stops)[len(stops) // 2])
        figures = {
            "defence": name,
            **detection_figures(stops),
            "calls_per_account": float(answered.mean()) if np.isfinite(answered).all() else None,
            "false_alarm_rate": cost.false_alarm_rate,
        }
        copy = partial(self._cut_copy, name, remedy, curve, attacker)
        if answered[luckiest] < len(attacker.answers):
            jobs = [copy(luckiest, int(answered[luckiest]))]
            if remedy.response == "decoy":
                jobs.append(copy(luckiest, int(answered[luckiest]), decoys=self.config.detection.horizon))
        elif remedy.defences:
            jobs = [self._unlimited(name, remedy, curve)]
        else:
            jobs = [lambda: curve.distil(self.no_call[curve.leaked], self.yardstick)[-1:]]
        at_detection = None
        if stops[typical] < len(attacker.answers):
            at_detection = jobs[0] if stops[typical] == answered[luckiest] else copy(typical, int(stops[typical]))

        def finish() -> list[Run]:
            agreement = at_detection()[0].agreement_at_10 if at_detection else None
            return [replace(run, **figures, agreement_at_detection=agreement) for job in jobs for run in job()]

        return finish

    def _cut_copy(
        self, name: str, remedy: Remedy, curve: Curve, attacker: Attacker, account: int, calls: int, decoys: int = 0
    ) -> Job:
        """A copy from an account's first `calls`, and from up to `decoys` more that got decoys."""
        stage = f"{curve.name}-{file_name(name)}-{digest([account, calls, decoys])[:6]}"
        answers, k = attacker.answers_of(account, calls + decoys), self.config.k
        histories, lists = answers.prefixes(answers.places), answers.lists.astype(np.int32)
        if remedy.defences:
            lists[:calls] = self._ask(stage, self._defended(remedy), histories.take(slice(calls)), k)
        if decoys:
            catalogue = self.log.catalogue
            source = Decoys.of(self._key, catalogue.ids, self._simulation.features.items.popularity)
            false = [source.serve(history, k) for history in catalogue.decode(histories.take(slice(calls, None)))]
            lists[calls:] = catalogue.encode(false).padded(MISSING, k)
        label = f"{curve.attack_name} against {name}, {curve.leaked:.0%} leaked, {len(lists):,} calls"
        details: dict[str, float] = {"decoys": len(lists) - calls} if decoys else {}
        point = Point(max(self.config.calls), len(lists), replace(answers, lists=lists), details)
        rng = stream(self.config.seed, stage)
        return lambda: [curve.stage(stage, point, self.no_call[curve.leaked], self.yardstick, rng, label)[1]]

    def _with_watermark(self, cost: RemedyCost, runs: list[Run]) -> RemedyCost:
        remedy = self.config.remedies[cost.defence]
        if remedy.limits_accounts or "watermark" not in dict(remedy.defences):
            return cost
        [run] = [run for run in runs if run.defence == cost.defence]
        with self.folder.transcript("watermark-probes") as transcript:
            oracle = Oracle(self.target, transcript, self.config.k)
            found = lifts(oracle, LocalTarget(self.folder.load(run.copy)), self.log, PROBES, self.config.seed)
        return replace(cost, watermark_p_value=found.test(self._key).p_value)
