"""The two attacks of Yue et al. (2021), which need no real history."""

import numpy as np

from recwarden.attacks.base import Attack, draw_listed, spend_on_walks
from recwarden.data.histories import MISSING, Ints
from recwarden.targets.oracle import Oracle


class Published(Attack):
    """What the papers' attacks share: histories of full length, and a new copy that learns from the answers alone."""

    uses_leaked = goes_on = False
    loss = "pairwise"
    architectures = ("sasrec",)

    def full_lengths(self, count: int) -> Ints:
        return np.full(count, self.knowledge.max_length)


class Random(Published):
    """Every item is drawn uniformly from the catalogue."""

    def query(self, oracle: Oracle, rng: np.random.Generator) -> None:
        spend_on_walks(oracle, self.full_lengths, lambda rows: lambda histories, lists: self.next_items(lists, rng))

    def next_items(self, lists: Ints, rng: np.random.Generator) -> Ints:
        return rng.integers(len(self.knowledge.catalogue), size=len(lists))


class Autoregressive(Random):
    """Each item after the first is drawn from the last list, the top rank e times as often as the bottom one."""

    def next_items(self, lists: Ints, rng: np.random.Generator) -> Ints:
        listed = draw_listed(lists, np.exp(np.linspace(1, 0, lists.shape[1])), 1, rng)[:, 0]
        return np.where(listed == MISSING, super().next_items(lists, rng), listed)
