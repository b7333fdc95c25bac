"""The cell of an extraction study: one attack, at one budget, on one target that is trained from a log."""

import os
import time
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

import safetensors.numpy
from pydantic import Field, NonNegativeInt, PositiveInt, ValidationInfo, field_validator, model_validator

from recwarden.attacks.base import Attack, Knowledge, attack_class
from recwarden.attacks.recipe import CopyRecipe
from recwarden.auditing.config import check_components, check_memory
from recwarden.auditing.evaluation import evaluation_cases
from recwarden.auditing.metrics import Yardstick, quality
from recwarden.data.examples import Examples
from recwarden.data.histories import Histories
from recwarden.data.log import Log
from recwarden.data.named import DATA_SETS, fetch
from recwarden.data.options import LogOptions
from recwarden.data.reading import read_log
from recwarden.data.splits import leak, why_too_small
from recwarden.errors import RecwardenError
from recwarden.files import read_json, write_json
from recwarden.models.fitting import Recipe, train_on_log
from recwarden.models.quality import CUTOFF, judge
from recwarden.models.recommender import Recommender, load
from recwarden.seeds import stream
from recwarden.studies.cells import Cell, Row, key_of
from recwarden.studies.store import Store
from recwarden.targets.local import LocalTarget
from recwarden.targets.oracle import Oracle
from recwarden.targets.transcript import Transcript

FORMAT = 1
_OF_TARGET = {"data", "log", "model", "training", "target_seed"}
_OF_ANSWERS = _OF_TARGET | {"filter_seen", "attack", "options", "budget", "k", "leaked", "seed"}


class Extraction(Cell):
    data: Path
    log: LogOptions = LogOptions()
    model: str = "sasrec"
    training: Recipe = Recipe()
    target_seed: NonNegativeInt = 0
    filter_seen: bool = False

    attack: str = "blend"
    options: dict[str, Any] = Field(default_factory=dict)
    budget: PositiveInt = 100_000
    k: PositiveInt = 100
    leaked: float = Field(0.1, ge=0, lt=1)
    seed: NonNegativeInt = 0

    copies: CopyRecipe = CopyRecipe()
    same_architecture: bool = False
    """Give the copy the target's architecture, unless `copies` names one."""
    evaluation_users: PositiveInt = 10_000
    device: str = Field("cpu", pattern=r"^(cpu|cuda(:\d+)?)$")

    @field_validator("data", mode="before")
    @classmethod
    def _find(cls, data: object, info: ValidationInfo) -> object:
        """A data set's name, or a path from the study's folder in which `$NAME` is an environment variable."""
        if not isinstance(data, str):
            return data
        folder = (info.context or {}).get("folder", Path())
        return (fetch(data) if data in DATA_SETS else folder / Path(os.path.expandvars(data)).expanduser()).absolute()

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_components(self.model, self.copies)
        check_memory(self.budget, self.k)
        self._options()
        if self.log.titles:
            raise ValueError("a study shows no titles")
        if attack_class(self.attack).needs_leaked and not self.leaked:
            raise ValueError(f"{self.attack} needs a leaked share above 0")
        return self

    def identity(self, only: set[str] | None = None) -> object:
        settings = self.model_dump(include=only, exclude={"device"})
        # An option that is spelt out at its default is the same setting.
        return settings | ({"options": self._options().model_dump()} if "options" in settings else {})

    def run(self, store: Store) -> list[Row]:
        log = read_log(self.data, **self.log.model_dump())
        if reason := why_too_small(log):
            raise RecwardenError(reason)
        log.catalogue.check_k(self.k)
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

    def _attack(self, log: Log) -> Attack:
        kind = attack_class(self.attack)
        leaked = leak(log.histories, self.leaked if kind.uses_leaked else 0, self.seed)[0]
        model = self.copies.model or (self.model if self.same_architecture else None)
        recipe = self.copies.model_copy(update={"model": model})
        return kind(Knowledge.of(log.catalogue, log.histories, leaked), recipe, self.device, self._options())

    def _target(self, log: Log, store: Store) -> Recommender:
        def train(draft: Path) -> None:
            train_on_log(log, self.model, self.training, self.target_seed, self.device, "Target").save(draft)

        folder = store.shared("targets", key_of(self.identity(_OF_TARGET)), train)
        return replace(load(folder, device=self.device, trust_code=True), filter_seen=self.filter_seen)

    def _answers(self, log: Log, target: Recommender, store: Store) -> tuple[Examples, Row]:
        """What the attack learns from, and its calls and other details."""

        def query(draft: Path) -> None:
            attack = self._attack(log)
            with closing(Transcript()) as transcript:
                oracle = Oracle(LocalTarget(target), transcript, self.k, self.budget + attack.overhead)
                attack.query(oracle, stream(self.seed, "query"))
            found = oracle.examples()
            arrays = {"items": found.sequences.items, "offsets": found.sequences.offsets}
            arrays |= {"labels": found.labels, "lists": found.lists}
            safetensors.numpy.save_file(arrays, draft / "answers.safetensors")
            write_json(draft / "spent.json", {"calls": oracle.calls, **attack.figures()}, version=FORMAT)

        unused = set() if attack_class(self.attack).uses_leaked else {"leaked"}
        folder = store.shared("transcripts", key_of(self.identity(_OF_ANSWERS - unused)), query)
        spent = read_json(folder / "spent.json", version=FORMAT)
        arrays = safetensors.numpy.load_file(folder / "answers.safetensors")
        return Examples(Histories(arrays["items"], arrays["offsets"]), arrays["labels"], arrays["lists"]), spent
