"""What the cells of studies of recommenders share: a log, a target trained from it, and stored answers."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import safetensors.numpy
import safetensors.torch
from pydantic import Field, NonNegativeInt, PositiveInt, ValidationInfo, field_validator

from recwarden.data.examples import Examples
from recwarden.data.histories import Histories
from recwarden.data.log import Log
from recwarden.data.named import DATA_SETS, fetch
from recwarden.data.options import LogOptions
from recwarden.data.reading import read_log
from recwarden.data.splits import check_size
from recwarden.models.fitting import Recipe, train_on_log
from recwarden.models.recommender import Recommender, load
from recwarden.studies.cells import Cell, from_study, key_of
from recwarden.studies.store import Store

OF_TARGET = {"data", "log", "model", "training", "target_seed"}
_ANSWERS = "answers.safetensors"


class OnTarget(Cell):
    data: Path
    log: LogOptions = LogOptions()
    model: str = "sasrec"
    training: Recipe = Recipe()
    target_seed: NonNegativeInt = 0
    filter_seen: bool = False
    k: PositiveInt = 100
    device: str = Field("cpu", pattern=r"^(cpu|cuda(:\d+)?)$")

    @field_validator("data", mode="before")
    @classmethod
    def _find(cls, data: object, info: ValidationInfo) -> object:
        if not isinstance(data, str):
            return data
        return fetch(data).absolute() if data in DATA_SETS else from_study(data, info)

    @field_validator("log")
    @classmethod
    def _no_titles(cls, log: LogOptions) -> LogOptions:
        if log.titles:
            raise ValueError("a study shows no titles")
        return log

    def identity(self, only: set[str] | None = None) -> dict[str, Any]:
        return self.model_dump(include=only, exclude={"device"})

    def _log(self) -> Log:
        log = read_log(self.data, **self.log.model_dump())
        check_size(log, self.k)
        return log

    def _target(self, log: Log, store: Store) -> Recommender:
        def train(draft: Path) -> None:
            train_on_log(log, self.model, self.training, self.target_seed, self.device, "Target").save(draft)

        folder = store.shared("targets", key_of(self.identity(OF_TARGET)), train)
        return replace(load(folder, device=self.device, trust_code=True), filter_seen=self.filter_seen)


def save_answers(answers: Examples, folder: Path) -> None:
    arrays = {"items": answers.sequences.items, "offsets": answers.sequences.offsets}
    safetensors.numpy.save_file(arrays | {"labels": answers.labels, "lists": answers.lists}, folder / _ANSWERS)


def load_answers(folder: Path) -> Examples:
    # The loader for torch maps the file, where that for numpy would read it whole.
    arrays = {name: tensor.numpy() for name, tensor in safetensors.torch.load_file(folder / _ANSWERS).items()}
    return Examples(Histories(arrays["items"], arrays["offsets"]), arrays["labels"], arrays["lists"])
