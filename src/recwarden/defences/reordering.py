"""The list cap, keyed noise and the watermark."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from recwarden.defences.base import Defence

_RANK_OFFSET = 3
_TOP = 10
_MARKS_KEPT = 2**18


def rank_costs(length: int) -> NDArray[np.float64]:
    """Neighbours differ less further down, so a nudge of one size seldom moves the top of a list."""
    return np.log(np.arange(length) + _RANK_OFFSET)


class Cap(Defence):
    """Serves no more items than the setting."""

    default = 10
    needs_key = False

    def depth(self, k: int) -> int:
        return min(k, max(int(self.setting), 1))

    def serve(self, history: Sequence[str], ranked: list[str], k: int) -> list[str]:
        return ranked


class Nudging(Defence):
    """Sorts by the cost of each rank, less the setting times a nudge of variance 1."""

    def depth(self, k: int) -> int:
        return k + max(k // 2, _TOP)

    @abstractmethod
    def nudges(self, ranked: list[str]) -> NDArray[np.float64]: ...

    def serve(self, history: Sequence[str], ranked: list[str], k: int) -> list[str]:
        order = (rank_costs(len(ranked)) - self.setting * self.nudges(ranked)).argsort(kind="stable")
        return [ranked[rank] for rank in order[:k].tolist()]


class Noise(Nudging):
    """The nudges follow from the top of the clean list. Asking again or padding a history gives nothing to average."""

    default = 0.15

    def nudges(self, ranked: list[str]) -> NDArray[np.float64]:
        return (self.key.uniforms("noise", ranked[:_TOP], len(ranked)) - 0.5) * 12**0.5


class Watermark(Nudging):
    """Each item has one nudge in every list, so a copy learns it."""

    default = 0.09

    @cached_property
    def _mark(self) -> Callable[[str], float]:
        return lru_cache(_MARKS_KEPT)(lambda item: self.key.normal("watermark", item))

    def nudges(self, ranked: list[str]) -> NDArray[np.float64]:
        return np.fromiter(map(self._mark, ranked), float, len(ranked))
