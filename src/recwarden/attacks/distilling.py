"""Training a copy on a transcript. Only the transcript decides which weights are kept."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from recwarden.data.catalogue import Catalogue
from recwarden.data.examples import Examples
from recwarden.data.histories import MISSING, Histories, Ints
from recwarden.errors import one_line_errors
from recwarden.models.architectures import build
from recwarden.models.listwise import seen_items
from recwarden.models.network import Shape
from recwarden.models.quality import CUTOFF, overlaps
from recwarden.models.recommender import Recommender
from recwarden.models.training import Loss, Schedule, fit
from recwarden.settings import Settings

_VALIDATION_LISTS = 1500
_VALIDATION_STRIDE = 16
_RECENT_ITEMS = 10


class CopyRecipe(Settings):
    """How copies are trained. What is left as None, the attack chooses."""

    model: str | None = None
    width: PositiveInt = Field(96, le=4096)
    layers: PositiveInt = Field(2, le=64)
    heads: PositiveInt = 2
    dropout: float = Field(0.0, ge=0, lt=1)
    effort: PositiveFloat = 1.0
    """Multiplies the number of epochs."""
    epochs: PositiveInt | None = None
    learning_rate: PositiveFloat = 0.005
    weight_decay: NonNegativeFloat = 0.1
    batch_tokens: PositiveInt = 800


@dataclass(frozen=True, eq=False)
class Distiller:
    """One transcript, split into lists to train on and lists to validate on."""

    answers: Examples
    catalogue: Catalogue
    max_length: int
    recipe: CopyRecipe
    device: str
    rng: np.random.Generator

    @cached_property
    def _held(self) -> np.typing.NDArray[np.bool_]:
        """Whole sequences. A longer transcript holds out the same ones, so a copy can go on from an earlier one."""
        sequences = self.answers.sequences
        lists = np.bincount(sequences.rows[self.answers.places], minlength=len(sequences))
        held = (np.arange(len(sequences)) % _VALIDATION_STRIDE == _VALIDATION_STRIDE // 2) & (lists > 0)
        held &= np.cumsum(lists * held) - lists < _VALIDATION_LISTS
        return held if lists[~held].sum() else np.zeros_like(held)

    @cached_property
    def training(self) -> Examples:
        return self.answers.take(np.flatnonzero(~self._held))

    @cached_property
    def validation(self) -> Examples:
        """A transcript too short to spare a sequence validates on what it trains on."""
        return self.answers.take(np.flatnonzero(self._held)) if self._held.any() else self.answers

    @cached_property
    def counts(self) -> Ints:
        """How many lists hold each item."""
        parts = np.array_split(self.answers.lists, math.ceil(len(self.answers.lists) / 20_000))
        counts = np.zeros(len(self.catalogue), np.int64)
        for part in parts:
            counts += np.bincount(part[part != MISSING], minlength=len(counts))
        return counts

    @cached_property
    def filters_seen(self) -> bool:
        """Whether no list holds one of the newest items of its own history."""
        places = self.answers.places[:: math.ceil(len(self.answers) / 5000)]
        recent = self.answers.prefixes(places).last(_RECENT_ITEMS).padded(fill=MISSING - 1)
        return not (self.answers.lists[self.answers.labels[places]][:, :, None] == recent[:, None]).any()

    def new_copy(self, model: str) -> Recommender:
        sizes = self.recipe.model_dump(include={"width", "layers", "heads", "dropout"})
        with one_line_errors("copy"):
            shape = Shape(items=len(self.catalogue), max_length=self.max_length, **sizes)
        return Recommender(model, build(model, shape, self.rng, self.device), self.catalogue)

    def epochs(self) -> int:
        """A short transcript is read more often, though for fewer steps in all."""
        usual = min(20 * (100_000 / len(self.training)) ** 0.4, 60)
        return self.recipe.epochs or max(1, round(usual * self.recipe.effort))

    def train(self, copy: Recommender, loss: Loss, examples: Examples, epochs: int, label: str) -> float:
        """Train `copy` in place, and return its Agreement@10 on the held-out lists."""
        copy.filter_seen = self.filters_seen
        recipe, network = self.recipe, copy.network
        schedule = Schedule(
            epochs=epochs,
            learning_rate=recipe.learning_rate,
            weight_decay=recipe.weight_decay,
            lists_per_step=recipe.batch_tokens // 4,
            patience=4,
            validations=4,
        )
        epoch = lambda: network.example_batches(examples, recipe.batch_tokens, self.rng)  # noqa: E731
        return fit(network, epoch, loss, schedule, lambda: self.agreement(copy), label)

    @torch.no_grad()
    def agreement(self, copy: Recommender) -> float:
        shares = []
        for batch in copy.network.example_batches(self.validation, 4096, np.random.default_rng(0)):
            seen = Histories.from_rows(seen_items(batch)) if self.filters_seen else None
            lists = copy.lists(copy.network.labelled_states(batch), seen, CUTOFF)
            shares.append(overlaps(batch.lists[batch.labels[batch.labels != MISSING]], lists, CUTOFF))
        return float(np.concatenate(shares).mean())
