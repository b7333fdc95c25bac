"""The two attacks of Yue et al. (2021), which need no real history."""

from abc import abstractmethod

import numpy as np

from recwarden.attacks.base import Attack, draw_listed, spend_on_walks
from recwarden.attacks.distilling import Distiller
from recwarden.attacks.losses import PairwiseLoss
from recwarden.data.examples import Examples
from recwarden.data.histories import MISSING, Ints
from recwarden.data.splits import DENSE_WINDOW
from recwarden.models.recommender import Recommender
from recwarden.targets.oracle import Oracle


class _Published(Attack):
    """Histories of full length, and a new copy trained with the pairwise loss."""

    uses_leaked = False

    @abstractmethod
    def next_items(self, lists: Ints, rng: np.random.Generator) -> Ints: ...

    def query(self, oracle: Oracle, rng: np.random.Generator) -> None:
        spend_on_walks(
            oracle,
            lambda count: np.full(count, self.knowledge.max_length),
            lambda rows: lambda histories, lists: self.next_items(lists, rng),
        )

    def distil(self, answers: Examples, start: Recommender | None, rng: np.random.Generator, label: str) -> Recommender:
        knowledge = self.knowledge
        distiller = Distiller(answers, knowledge.catalogue, knowledge.max_length, self.recipe, self.device, rng)
        # The paper's margins for MovieLens and for Beauty.
        margins = (0.75, 1.5) if knowledge.max_length == DENSE_WINDOW else (0.5, 0.5)
        copy = distiller.new_copy(self.recipe.model or "sasrec")
        distiller.train(copy, PairwiseLoss(*margins, rng), distiller.training, distiller.epochs(), label)
        return copy


class Random(_Published):
    """Every item is drawn uniformly from the catalogue."""

    def next_items(self, lists: Ints, rng: np.random.Generator) -> Ints:
        return rng.integers(len(self.knowledge.catalogue), size=len(lists))


class Autoregressive(Random):
    """Each item after the first is drawn from the last list, the top rank e times as often as the bottom one."""

    def next_items(self, lists: Ints, rng: np.random.Generator) -> Ints:
        listed = draw_listed(lists, np.exp(np.linspace(1, 0, lists.shape[1])), 1, rng)[:, 0]
        return np.where(listed == MISSING, super().next_items(lists, rng), listed)
