"""The default attack: histories that blend real runs, the target's own suggestions and a sweep of the catalogue."""

import numpy as np

from recwarden.attacks.base import Attack, Chooser, RealRuns, draw_listed, spend_on_walks
from recwarden.data.histories import MISSING, Ints
from recwarden.targets.oracle import Oracle

_RUN_LENGTH = 10
_RANK_OFFSET = 5


class Blend(Attack):
    """Real runs look like the histories that matter, suggestions stay near them, and the sweep reaches all items."""

    _sweep: Ints = np.empty(0, np.int64)

    def query(self, oracle: Oracle, rng: np.random.Generator) -> None:
        # The longer of two real lengths: long histories hold the short ones as prefixes.
        lengths = self.knowledge.lengths
        spend_on_walks(
            oracle, lambda count: rng.choice(lengths, (2, count)).max(0), lambda rows: self._chooser(rows, rng)
        )

    def _chooser(self, rows: int, rng: np.random.Generator) -> Chooser:
        leaked = self.knowledge.leaked
        # The more of the catalogue that no leaked history holds, the more is left to the sweep.
        unknown = 1 - len(np.unique(leaked.items)) / len(self.knowledge.catalogue)
        from_list, from_sweep = (0.3, 0.03 + 0.48 * unknown) if len(leaked) else (0.7, 0.3)
        runs = RealRuns(leaked, rows, _RUN_LENGTH)

        def choose(histories: Ints, lists: Ints) -> Ints:
            count = len(histories)
            options = draw_listed(lists, 1 / (np.arange(lists.shape[1]) + _RANK_OFFSET), 3, rng)
            source = rng.random(count)
            if len(leaked):
                real = source >= (from_list if histories.size else 0) + from_sweep
                options[real, 0] = runs.next_items(rng)[:count][real]
            usable = (options != MISSING) & (options[:, :, None] != histories[:, None]).all(2)
            items: Ints = options[np.arange(count), usable.argmax(1)].astype(np.int64)
            sweeping = (source < from_sweep) | ~usable.any(1)
            items[sweeping] = self._next_of_sweep(int(sweeping.sum()), rng)
            return items

        return choose

    def _next_of_sweep(self, count: int, rng: np.random.Generator) -> Ints:
        """Uniform items without replacement, so that every item is tried once before any is tried twice."""
        while len(self._sweep) < count:
            self._sweep = np.append(self._sweep, rng.permutation(len(self.knowledge.catalogue)))
        items, self._sweep = self._sweep[:count], self._sweep[count:]
        return items
