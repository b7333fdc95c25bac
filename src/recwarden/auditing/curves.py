"""One attack's agreement against calls. Each point goes on from the transcript and the copy of the one before."""

import re
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Self

from numpy.random import Generator

from recwarden.attacks.base import Attack, Knowledge, attack_class
from recwarden.auditing.config import AuditConfig
from recwarden.auditing.metrics import Yardstick
from recwarden.auditing.results import UNDEFENDED, Run
from recwarden.auditing.run_folder import RunFolder
from recwarden.data.examples import Examples
from recwarden.defences.remedy import parts_of
from recwarden.errors import RecwardenError
from recwarden.files import digest
from recwarden.models.recommender import Recommender
from recwarden.plugins import by_content, is_file_reference, short_name
from recwarden.progress import progress, say
from recwarden.seeds import stream
from recwarden.targets.base import Target, TargetStoppedError
from recwarden.targets.oracle import Oracle


@dataclass(frozen=True)
class Point:
    budget: int
    calls: int
    answers: Examples
    details: dict[str, float]
    cut_short: bool = False


@dataclass
class Curve:
    """First `collect`, which makes every call, and then `distil`, which needs no target."""

    attack_name: str
    attack: Attack
    leaked: float
    config: AuditConfig
    folder: RunFolder
    defence: str = UNDEFENDED
    """Under a defence only the largest budget is run."""
    _points: list[Point] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        name: str,
        knowledge: Knowledge,
        leaked: float,
        config: AuditConfig,
        folder: RunFolder,
        defence: str = UNDEFENDED,
    ) -> Self:
        attack = attack_class(name)(knowledge, config.copies, config.device, config.options_of(name))
        return cls(name, attack, leaked, config, folder, defence)

    def collect(self, target: Target) -> None:
        """If the target stops, what it answered makes a last point, and `TargetStoppedError` follows."""
        if self._finished() and not self.config.defences:
            return
        with self.folder.transcript(self.name) as transcript:
            oracle, answered = Oracle(target, transcript, self.config.k), 0
            for budget in self._budgets:
                oracle.budget, stop = budget + self.attack.overhead, None
                try:
                    with progress(f"Querying ({self._label(budget)})", oracle.remaining) as oracle.on_calls:
                        self.attack.query(oracle, stream(self.config.seed, self.name, budget, "query"))
                except TargetStoppedError as error:
                    stop = error
                answers = oracle.examples()
                if not (stop or len(answers)):
                    raise RecwardenError(f"none of {oracle.calls:,} calls brought a list, so there is nothing to copy")
                if not stop or len(answers) > answered:
                    self._points.append(Point(budget, oracle.calls, answers, self.attack.figures(), bool(stop)))
                if stop:
                    raise stop
                answered = len(answers)

    def distil(self, no_call_copy: Recommender | None, yardstick: Yardstick) -> list[Run]:
        if finished := self._finished():
            return finished
        runs, copy = [], no_call_copy
        for point in self._points:
            # A resumed run may get further, so what a stop cut short is kept apart and is no finished stage.
            name = f"{self.name}-{point.budget}" + (f"-stopped-at-{len(point.answers)}" if point.cut_short else "")
            rng = stream(self.config.seed, self.name, point.budget, "distil")
            copy, run = self.stage(name, point, copy, yardstick, rng, self._label(point.budget))
            runs.append(run)
        return runs

    def stage(
        self, name: str, point: Point, start: Recommender | None, yardstick: Yardstick, rng: Generator, label: str
    ) -> tuple[Recommender, Run]:
        """One copy and its figures, from the run folder as far as it holds them."""
        make = partial(self.attack.distil, point.answers, start, rng, f"Distilling ({label})")
        copy = self.folder.model(f"copies/{name}", make)
        if (run := self.folder.stored(name, Run)) is None:
            run = Run(
                **asdict(yardstick.measure(copy)),
                attack=self.attack_name,
                leaked=self.leaked,
                defence=self.defence,
                budget=point.budget,
                calls=point.calls,
                copy=f"copies/{name}",
                architecture=short_name(copy.architecture),
                details=point.details | copy.about.get("details", {}),
            )
            say(f"Agreement@10 ({label}): {run.agreement_at_10:.3f}")
        return copy, run if point.cut_short else self.folder.store(name, run)

    def _finished(self) -> list[Run]:
        """Every run, if an earlier process made them all."""
        runs = [run for budget in self._budgets if (run := self.folder.stored(f"{self.name}-{budget}", Run))]
        return runs if len(runs) == len(self._budgets) else []

    @property
    def answers(self) -> Examples:
        """All that `collect` brought."""
        return self._points[-1].answers

    @property
    def _budgets(self) -> tuple[int, ...]:
        return self.config.calls if self.defence == UNDEFENDED else self.config.calls[-1:]

    @property
    def name(self) -> str:
        """Fit to be a file's name."""
        attack = self.attack_name
        attack = _fit_name(attack, by_content(attack)) if is_file_reference(attack) else attack
        return f"{attack}-leaked-{self.leaked}" + ("" if self.defence == UNDEFENDED else f"-{file_name(self.defence)}")

    def _label(self, budget: int) -> str:
        under = "" if self.defence == UNDEFENDED else f" against {self.defence}"
        return f"{self.attack_name}{under}, {self.leaked:.0%} leaked, {budget:,} calls"


def file_name(remedy: str) -> str:
    """It changes with the content of any file that is named."""
    parts = [by_content(name) if setting is None else [by_content(name), setting] for name, setting in parts_of(remedy)]
    return _fit_name(remedy, parts[0] if len(parts) == 1 else parts)


def _fit_name(component: str, content: object) -> str:
    return re.sub(r"\W", "_", short_name(component))[:40] + "-" + digest(content)[:6]
