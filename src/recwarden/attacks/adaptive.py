"""Attacks that try to pass for honest users. All need leaked histories."""

from abc import abstractmethod
from functools import cached_property

import numpy as np
import torch

from recwarden.attacks.base import Attack, Chooser, RealRuns, lists_along, spend_on_walks
from recwarden.data.histories import Histories, Ints
from recwarden.models.fitting import Recipe, train_on_leaked
from recwarden.models.recommender import Recommender
from recwarden.models.scoring import score_tiles
from recwarden.models.side_by_side import one_core
from recwarden.targets.oracle import Oracle

_RUN_LENGTHS = 2, 6


class Replay(Attack):
    """Sends the leaked histories as they are, longest first. It ends when they do, whatever the budget."""

    needs_leaked = True
    _sent = 0

    def query(self, oracle: Oracle, rng: np.random.Generator) -> None:
        leaked = self.knowledge.leaked
        unsent = leaked.take(np.argsort(-leaked.lengths, kind="stable")[self._sent :])
        lengths = np.diff(np.minimum(unsent.offsets, oracle.remaining))
        self._sent += int(np.count_nonzero(lengths))
        lists_along(oracle, unsent.spans(unsent.offsets[:-1][lengths > 0], lengths[lengths > 0]))


class _OfRealLengths(Attack):
    needs_leaked = True

    def query(self, oracle: Oracle, rng: np.random.Generator) -> None:
        lengths = self.knowledge.lengths
        spend_on_walks(oracle, lambda count: rng.choice(lengths, count), lambda rows: self._chooser(rows, rng))

    @abstractmethod
    def _chooser(self, rows: int, rng: np.random.Generator) -> Chooser: ...


class Splice(_OfRealLengths):
    """Joins short runs of the leaked histories. Every item is a real one in a real place, and no answer steers it."""

    def _chooser(self, rows: int, rng: np.random.Generator) -> Chooser:
        leaked = self.knowledge.leaked
        runs = RealRuns(leaked, rows, rng.uniform(*_RUN_LENGTHS, rows))
        return lambda histories, lists: runs.next_items(rng)[: len(histories)]


class Imitate(_OfRealLengths):
    """Samples histories from a model of the leaked ones."""

    @cached_property
    def _model(self) -> Recommender:
        knowledge, label = self.knowledge, "Modelling the leaked users"
        # The model chooses the calls, and a resumed run must choose the same whatever cores it has.
        with one_core():
            return train_on_leaked(
                knowledge.leaked, knowledge.catalogue, Recipe(max_length=knowledge.max_length), 0, "cpu", label
            )

    def _chooser(self, rows: int, rng: np.random.Generator) -> Chooser:
        model, leaked = self._model, self.knowledge.leaked
        stepper = model.network.stepper(rows, self.knowledge.max_length)
        assert stepper

        @torch.no_grad()
        def choose(histories: Ints, lists: Ints) -> Ints:
            items = rng.choice(leaked.items[leaked.offsets[:-1]], len(histories)).astype(np.int64)
            if not histories.size:
                return items
            seen = None if self._users_repeat else Histories.from_rows(histories)
            with one_core():
                for part, scores in score_tiles(model.network, stepper(model.network.tensor(histories[:, -1])), seen):
                    bounds = scores.softmax(1).nan_to_num_(1).cumsum(1)
                    draws = torch.as_tensor(rng.random((len(bounds), 1), np.float32)) * bounds[:, -1:]
                    items[part] = torch.searchsorted(bounds, draws)[:, 0]
            return items

        return choose

    @cached_property
    def _users_repeat(self) -> bool:
        leaked = self.knowledge.leaked
        return len(np.unique(leaked.rows * len(self.knowledge.catalogue) + leaked.items)) < len(leaked.items)
