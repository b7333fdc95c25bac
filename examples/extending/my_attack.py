"""An attack of your own: short histories that follow the target's first suggestions."""

import numpy as np

from recwarden.attacks.base import Attack, draw_listed, spend_on_walks
from recwarden.data.histories import MISSING


class Greedy(Attack):
    class Options(Attack.Options):
        length: int = 10
        depth: int = 5

    uses_leaked = False

    def query(self, oracle, rng):
        def choose(histories, lists):
            suggested = draw_listed(lists, np.ones(min(self.options.depth, oracle.k)), 1, rng)[:, 0]
            return np.where(suggested == MISSING, rng.integers(len(oracle.catalogue), size=len(lists)), suggested)

        spend_on_walks(oracle, lambda count: np.full(count, self.options.length), lambda rows: choose)
