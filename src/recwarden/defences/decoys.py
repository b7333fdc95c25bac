"""Lists for a flagged account that look like answers and owe nothing to the target."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from recwarden.defences.keys import Key

_POOL = 2000


@dataclass(frozen=True)
class Decoys:
    key: Key
    items: list[str]
    weights: NDArray[np.float64]

    @classmethod
    def of(cls, key: Key, ids: Sequence[str], log_counts: NDArray[np.floating]) -> Self:
        popular = np.argsort(-log_counts[: len(ids)], kind="stable")[:_POOL]
        return cls(key, [ids[item] for item in popular], np.exp(log_counts[popular].astype(float)))

    def serve(self, history: Sequence[str], k: int) -> list[str]:
        """Popular items that the history lacks, drawn by their popularity. The same history gets the same list."""
        clocks = -np.log(self.key.uniforms("decoy", history, len(self.items))) / self.weights
        seen = set(history)
        drawn = (self.items[index] for index in clocks.argsort()[: k + len(seen)].tolist())
        return [item for item in drawn if item not in seen][:k]
