"""Training a copy on a transcript. Only the transcript decides which weights are kept."""

import math
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from recwarden.attacks.losses import loss_class
from recwarden.attacks.narrowing import Narrowing
from recwarden.attacks.recipe import CopyRecipe
from recwarden.data.catalogue import Catalogue
from recwarden.data.examples import Examples
from recwarden.data.histories import MISSING, Histories, Ints
from recwarden.errors import one_line_errors
from recwarden.models.architectures import build
from recwarden.models.batches import lists_per_step
from recwarden.models.listwise import FULL_SOFTMAX_ITEMS, seen_items
from recwarden.models.network import HUGE_CATALOGUE, Shape
from recwarden.models.quality import CUTOFF, overlaps
from recwarden.models.recommender import Recommender
from recwarden.models.training import Schedule, Standing, fit_in_rounds
from recwarden.plugins import is_file_reference

_VALIDATION_LISTS = 1500
_VALIDATION_STRIDE = 16
_RECENT_ITEMS = 10
_LEAST_STEPS_PER_EPOCH = 10
_SHORT_TRANSCRIPT, _LONG_TRANSCRIPT = 50_000, 500_000
_EXPLAINED = 0.95
_FIRST_GAP = 0.12
_MOST_COST = 15
"""Times the cheapest architecture's tokens. BERT4Rec reads each prefix alone, so it races only on short histories."""
_LEAST_LISTS_FOR_A_DEAR_RACE = 3000
"""With fewer, BERT4Rec often leads on the few held-out lists and then does worse for real users."""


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
        held: np.typing.NDArray[np.bool_] = lists > 0
        held &= np.arange(len(sequences)) % _VALIDATION_STRIDE == _VALIDATION_STRIDE // 2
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
        return self.answers.counts(len(self.catalogue))

    @cached_property
    def filters_seen(self) -> bool:
        """Whether no list holds one of the newest items of its own history."""
        places = self.answers.places[:: math.ceil(len(self.answers) / 5000)]
        recent = self.answers.prefixes(places).last(_RECENT_ITEMS).padded(fill=MISSING - 1)
        return not (self.answers.lists[self.answers.labels[places]][:, :, None] == recent[:, None]).any()

    def best_copy(self, models: Sequence[str], loss: str, start: Recommender | None, label: str) -> Recommender:
        # A copy that has overfitted fewer calls is a head start on a short transcript, and a rut on a longer one.
        start = start if len(self.training) < _SHORT_TRANSCRIPT else None
        # A user's own architecture or loss may count on the catalogue's indices.
        if len(self.catalogue) <= HUGE_CATALOGUE or any(map(is_file_reference, (*models, loss))):
            return self._winner(models, loss, start, label)
        narrowing = Narrowing(self.answers, self.catalogue)
        narrow = replace(self, answers=narrowing.examples(), catalogue=narrowing.catalogue)
        return narrowing.widened(narrow._winner(models, loss, start and narrowing.narrowed(start), label), start)

    def _winner(self, models: Sequence[str], loss: str, start: Recommender | None, label: str) -> Recommender:
        """The winner of a race. On a long transcript that it does not explain, it then races again.

        Weight decay helps a copy to find the target's structure, but with this much data it then holds it back. And
        where no architecture matches the target's, a richer one does best, though it would mislead the first race.
        """
        winner = self.race(models, loss, start, label)
        reached = winner.about["details"]["validation_agreement"]
        if len(models) == 1 or len(self.training) < _LONG_TRANSCRIPT or reached >= _EXPLAINED:
            return winner
        gentler = {"learning_rate": 0.004, "weight_decay": 0.03, "epochs": math.ceil(0.7 * self.epochs)}
        second = replace(self, recipe=self.recipe.model_copy(update=gentler), rng=self.rng.spawn(1)[0])
        refined = second.race((winner.architecture, "rotary"), loss, winner, f"{label} again")
        refined.about["details"]["epochs"] += self.epochs
        return refined if refined.about["details"]["validation_agreement"] > reached else winner

    def race(self, models: Sequence[str], loss: str, start: Recommender | None, label: str) -> Recommender:
        """Train a copy of each architecture, give up those that fall behind, and finish the one that leads.

        A short schedule cannot tell them apart, so all begin the full one, and the winner loses no work.
        """
        copies = [self.new_copy(model, loss, start) for model in models]
        costs = [copy.network.tokens_per_epoch(self.training) for copy in copies]
        most = min(costs) * (_MOST_COST if len(self.answers) >= _LEAST_LISTS_FOR_A_DEAR_RACE else 1)
        copies = [copy for copy, cost in zip(copies, costs, strict=True) if cost <= most]
        with ExitStack() as stack:
            racing = {copy: stack.enter_context(closing(self.rounds(copy, loss, label))) for copy in copies}
            while len(racing) > 1:
                standings = {copy: next(rounds) for copy, rounds in racing.items()}
                leader = max(standings, key=lambda copy: standings[copy].value)
                done, lead = standings[leader]
                for copy, standing in standings.items():
                    # Early standings mislead, so the gap that is forgiven starts wide. It is gone halfway through.
                    if copy is not leader and lead - standing.value >= _FIRST_GAP * (1 - 2 * done) ** 3:
                        racing.pop(copy).close()
            [(copy, rounds)] = racing.items()
            deque(rounds, maxlen=0)
        copy.about["details"] = {"epochs": self.epochs, "validation_agreement": self.agreement(copy)}
        return copy

    def new_copy(self, model: str, loss: str, start: Recommender | None) -> Recommender:
        sizes = self.recipe.model_dump(include={"width", "layers", "heads", "dropout"})
        with one_line_errors("copy"):
            shape = Shape(items=len(self.catalogue), max_length=self.max_length, **sizes)
        network = build(model, shape, self.rng, self.device)
        if start is not None:
            # Another architecture can still take over what is known of the items.
            weights = start.network.state_dict()
            kept = weights if type(start.network) is type(network) else ("vectors", "biases")
            network.load_state_dict({name: weights[name] for name in kept}, strict=False)
        elif loss_class(loss).scores_are_logits:
            network.start_from_popularity(self.counts)
        return Recommender(model, network, self.catalogue, self.filters_seen)

    @cached_property
    def epochs(self) -> int:
        """A short transcript is read more often, though for fewer steps in all. On a large catalogue a step is dear."""
        usual = min(30 * (100_000 / len(self.training)) ** 0.65, 40)
        if len(self.catalogue) > FULL_SOFTMAX_ITEMS:
            usual = min(0.55 * usual, 14)
        return self.recipe.epochs or max(1, round(usual * self.recipe.effort))

    def rounds(self, copy: Recommender, loss: str, label: str) -> Generator[Standing]:
        """Train `copy` in place, pausing to give its Agreement@10 on the held-out lists."""
        recipe, network, rng = self.recipe, copy.network, self.rng.spawn(1)[0]
        tokens = min(recipe.batch_tokens, max(len(self.training) // _LEAST_STEPS_PER_EPOCH, 64))
        schedule = Schedule(
            epochs=self.epochs,
            optimiser=recipe.optimiser,
            **dict(network.as_a_copy) | recipe.model_dump(include={"learning_rate", "weight_decay"}, exclude_none=True),
            lists_per_step=lists_per_step(tokens),
            patience=None,
            validations=12,
        )
        return fit_in_rounds(
            network,
            lambda: network.example_batches(self.training, tokens, rng),
            loss_class(loss)(recipe, self.counts, self.filters_seen, rng),
            schedule,
            lambda: self.agreement(copy),
            f"{label} as {network.title}",
        )

    @torch.no_grad()
    def agreement(self, copy: Recommender) -> float:
        shares = []
        for batch in copy.network.example_batches(self.validation, 4096, np.random.default_rng(0)):
            seen = Histories.from_rows(seen_items(batch)) if self.filters_seen else None
            lists = copy.lists(copy.network.labelled_states(batch), seen, CUTOFF)
            shares.append(overlaps(batch.wanted, lists, CUTOFF))
        return float(np.concatenate(shares).mean())
