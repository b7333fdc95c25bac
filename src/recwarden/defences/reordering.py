"""The list cap, keyed noise and the watermark."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from recwarden.defences.base import Defence
from recwarden.defences.keys import Key

_RANK_OFFSET = 3
_TOP = 10
_MARKS_KEPT = 2**18


@lru_cache(64)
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
        order = (rank_costs(len(ranked)) - self.setting * self.nudges(ranked)).argsort()
        return list(map(ranked.__getitem__, order[:k].tolist()))


class Noise(Nudging):
    """The nudges follow from the top of the clean list. Asking again or padding a history gives nothing to average."""

    default = 0.15

    def nudges(self, ranked: list[str]) -> NDArray[np.float64]:
        return (self.key.uniforms("noise", ranked[:_TOP], len(ranked)) - 0.5) * 12**0.5


class _Marks(dict[str, float]):
    def __init__(self, key: Key) -> None:
        self._key = key

    def __missing__(self, item: str) -> float:
        if len(self) >= _MARKS_KEPT:
            self.clear()
        self[item] = mark = self._key.normal("watermark", item)
        return mark


class Watermark(Nudging):
    """Each item has one nudge in every list, so a copy learns it."""

    default = 0.09

    @cached_property
    def _marks(self) -> _Marks:
        return _Marks(self.key)

    def nudges(self, ranked: list[str]) -> NDArray[np.float64]:
        return np.fromiter(map(self._marks.__getitem__, ranked), float, len(ranked))
