"""What a defence is: a change to every list that is served."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from recwarden.defences.keys import Key


class Defence(ABC):
    default: ClassVar[float] = 0
    """The setting, unless one is given as `name=setting`."""
    needs_key: ClassVar[bool] = True

    def __init__(self, key: Key, setting: float | None = None) -> None:
        self.key = key
        self.setting = self.default if setting is None else setting

    def depth(self, k: int) -> int:
        """How many of the target's best items it needs, to serve `k`."""
        return k

    @abstractmethod
    def serve(self, history: Sequence[str], ranked: list[str], k: int) -> list[str]:
        """At most `k` items, in place of the target's `ranked`. That may be shorter than `depth`."""


@dataclass(frozen=True)
class Chain:
    """Defences, each working on what the one before it serves."""

    defences: tuple[Defence, ...] = ()

    def depths(self, k: int) -> list[int]:
        """The length of the list before each defence, and after the last."""
        depths = [k]
        for defence in reversed(self.defences):
            depths.insert(0, defence.depth(depths[0]))
        return depths

    def serve(self, history: Sequence[str], ranked: list[str], k: int) -> list[str]:
        first, *depths = self.depths(k)
        ranked = ranked[:first]
        for defence, depth in zip(self.defences, depths, strict=True):
            ranked = defence.serve(history, ranked, depth)[:depth]
        return ranked
