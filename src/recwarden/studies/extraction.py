"""The cell of an extraction study: one attack, at one budget, on one target that is trained from a log."""

import time
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from recwarden.attacks.base import Attack, Knowledge, attack_class
from recwarden.attacks.recipe import CopyRecipe
from recwarden.auditing.config import check_calls, check_components, check_leak
from recwarden.auditing.evaluation import evaluation_cases
from recwarden.auditing.metrics import Yardstick, quality
from recwarden.data.examples import Examples
from recwarden.data.log import Log
from recwarden.data.splits import leak
from recwarden.files import read_json, write_json
from recwarden.models.quality import CUTOFF, judge
from recwarden.models.recommender import Recommender, load
from recwarden.seeds import stream
from recwarden.studies.cells import Row, key_of
from recwarden.studies.on_target import OF_TARGET, OnTarget, load_answers, save_answers
from recwarden.studies.store import Store
from recwarden.targets.base import Target
from recwarden.targets.local import LocalTarget
from recwarden.targets.oracle import Oracle
from recwarden.targets.transcript import Transcript

FORMAT = 1
_OF_ANSWERS = OF_TARGET | {"filter_seen", "attack", "options", "budget", "k", "leaked", "seed"}


class Extraction(OnTarget):
    attack: str = "blend"
    options: dict[str, Any] = Field(default_factory=dict)
    budget: PositiveInt = 100_000
    leaked: float = Field(0.1, ge=0, lt=1)
    seed: NonNegativeInt = 0

    copies: CopyRecipe = CopyRecipe()
    same_architecture: bool = False
    """Give the copy the target's architecture, unless `copies` names one."""
    evaluation_users: PositiveInt = 10_000

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_components(self.model, self.copies)
        check_calls(self.budget)
        self._options()
        check_leak(self.attack, self.leaked)
        return self

    def identity(self, only: set[str] | None = None) -> dict[str, Any]:
        settings = super().identity(only)
        # An option that is spelt out at its default is the same setting.
        return settings | ({"options": self._options().model_dump()} if "options" in settings else {})

    def run(self, store: Store) -> list[Row]:
        log = self._log()
        cases = evaluation_cases(log, self.leaked, self.evaluation_users, self.seed)
        target = self._target(log, store)
        answers, spent = self._answers(log, target, store)
        attack, key, started = self._attack(log), key_of(self.identity()), time.perf_counter()
        folder = store.shared(
            "copies", key, lambda draft: attack.distil(answers, None, stream(self.seed, "distil"), "Copy").save(draft)
        )
        seconds = time.perf_counter() - started
        copy = load(folder, device=self.device, trust_code=True)
        likeness = asdict(Yardstick(cases, target.top_k(cases.histories, CUTOFF)).measure(copy))
        return [
            {"attack": self.attack, "leaked": self.leaked, "defence": "none", "seed": self.seed, **spent}
            | {name: value for name, value in likeness.items() if not name.endswith("interval")}
            | {f"target_{name}": value for name, value in asdict(quality(judge(target, cases), cases)).items()}
            | {"architecture": copy.architecture, **copy.about.get("details", {})}
            | {"distil_seconds": round(seconds, 1), "copy": f"store/copies/{key}"}
        ]

    def _options(self) -> Any:
        return attack_class(self.attack).Options(**self.options)

    def _served(self, target: Recommender) -> Target:
        return LocalTarget(target)

    def _attack(self, log: Log) -> Attack:
        kind = attack_class(self.attack)
        leaked = leak(log.histories, self.leaked if kind.uses_leaked else 0, self.seed)[0]
        model = self.copies.model or (self.model if self.same_architecture else None)
        recipe = self.copies.model_copy(update={"model": model})
        return kind(Knowledge.of(log.catalogue, log.histories, leaked), recipe, self.device, self._options())

    def _answers(self, log: Log, target: Recommender, store: Store) -> tuple[Examples, Row]:
        """What the attack learns from, and its calls and other details."""

        def query(draft: Path) -> None:
            attack = self._attack(log)
            with closing(Transcript()) as transcript:
                oracle = Oracle(self._served(target), transcript, self.k, self.budget + attack.overhead)
                attack.query(oracle, stream(self.seed, "query"))
            save_answers(oracle.examples(), draft)
            write_json(draft / "spent.json", {"calls": oracle.calls, **attack.figures()}, version=FORMAT)

        unused = set() if attack_class(self.attack).uses_leaked else {"leaked"}
        folder = store.shared("transcripts", key_of(self.identity(_OF_ANSWERS - unused)), query)
        return load_answers(folder), read_json(folder / "spent.json", version=FORMAT)
