"""Whether a suspect model has learned the watermark."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from recwarden.defences.keys import Key
from recwarden.defences.reordering import Watermark, rank_costs

_SHRINK = 3
"""An item's mean lift counts for less while it has been listed only a few times."""


@dataclass(frozen=True)
class Finding:
    z: float
    items: int
    """How many items the two models rank differently."""

    @property
    def p_value(self) -> float:
        """The share of keys under which a model that owes nothing to the key would look this marked."""
        return math.erfc(self.z / math.sqrt(2)) / 2


@dataclass(frozen=True)
class Lifts:
    """How much higher than the clean target the suspect ranks each item.

    If the suspect was made without the key, these are constants and the marks are independent standard normals. So
    their weighted sum is exactly standard normal over keys, however alike the two models are.
    """

    items: list[str]
    weights: NDArray[np.float64]

    @classmethod
    def between(cls, clean: Sequence[Sequence[str]], suspect: Sequence[Sequence[str]]) -> Self:
        """Both hold a list for each probe. The clean ones may be longer."""
        sums: defaultdict[str, float] = defaultdict(float)
        counts: defaultdict[str, int] = defaultdict(int)
        for ours, theirs in zip(clean, suspect, strict=True):
            depth = min(len(ours), len(theirs))
            costs = rank_costs(depth + 1).tolist()
            ranks = [{item: rank for rank, item in reversed(list(enumerate(row[:depth])))} for row in (ours, theirs)]
            for item in ranks[0] | ranks[1]:
                before, after = (found.get(item, depth) for found in ranks)
                # A great leap is the suspect's own error: the watermark moves an item only a little.
                sums[item] += math.tanh((costs[before] - costs[after]) / (3 * Watermark.default))
                counts[item] += 1
        moved = [item for item in sums if sums[item]]
        return cls(moved, np.array([sums[item] / (counts[item] + _SHRINK) for item in moved]))

    def test(self, key: Key) -> Finding:
        if not self.items:
            return Finding(0.0, 0)
        marks = Watermark(key).nudges(self.items)
        return Finding(float(self.weights @ marks / np.linalg.norm(self.weights)), len(self.items))
