"""What an attack is."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from recwarden.attacks.distilling import CopyRecipe
from recwarden.data.catalogue import Catalogue
from recwarden.data.examples import Examples
from recwarden.data.histories import MISSING, Histories, Ints
from recwarden.data.splits import window
from recwarden.models.recommender import Recommender
from recwarden.plugins import resolve
from recwarden.targets.oracle import Oracle

ATTACKS = {
    "blend": "recwarden.attacks.blend:Blend",
    "autoregressive": "recwarden.attacks.yue:Autoregressive",
    "random": "recwarden.attacks.yue:Random",
}
_TOKENS_PER_WALK = 40_000
"""A walk's cache then stays within a processor's last cache level, and a remote target still gets large batches."""


@dataclass(frozen=True)
class Knowledge:
    """All that an attacker has before the first call."""

    catalogue: Catalogue
    leaked: Histories
    lengths: Ints
    """Percentiles of the length of real histories, up to `max_length`."""
    max_length: int

    @classmethod
    def of(cls, catalogue: Catalogue, everyone: Histories, leaked: Histories) -> "Knowledge":
        longest = window(everyone)
        lengths = np.percentile(everyone.lengths, np.arange(0.5, 100), method="nearest").clip(2, longest)
        return cls(catalogue, leaked, lengths, longest)


class Attack(ABC):
    """Chooses calls, and makes a copy from their answers. Both may be called again with a larger budget.

    `query` must depend on `rng` and the answers alone: a run resumes by querying again against its transcript.
    """

    uses_leaked: ClassVar[bool] = True

    def __init__(self, knowledge: Knowledge, recipe: CopyRecipe, device: str) -> None:
        self.knowledge = knowledge
        self.recipe = recipe
        self.device = device

    @abstractmethod
    def query(self, oracle: Oracle, rng: np.random.Generator) -> None:
        """Spend `oracle.remaining` calls."""

    @abstractmethod
    def distil(self, answers: Examples, start: Recommender | None, rng: np.random.Generator, label: str) -> Recommender:
        """A copy from all `answers` so far. `start` is the attacker's best model until now, and must stay unchanged."""


def attack_class(name: str) -> type[Attack]:
    found: type[Attack] = resolve("attack", name, ATTACKS)
    return found


Chooser = Callable[[Ints, Ints], Ints]
"""From `[rows, step]` histories and their last `[rows, k]` lists, each history's next item."""


def spend_on_walks(oracle: Oracle, draw_lengths: Callable[[int], Ints], new_chooser: Callable[[int], Chooser]) -> None:
    """Grow histories item by item, with a call for each, until the budget is spent."""
    while oracle.remaining:
        calls = min(oracle.remaining, _TOKENS_PER_WALK)
        ends = np.cumsum(draw_lengths(calls))
        lengths = -np.sort(-np.diff(np.append(ends[ends < calls], calls), prepend=0))
        walk, choose = oracle.walk(len(lengths), int(lengths[0])), new_chooser(len(lengths))
        lists = np.full((len(lengths), oracle.k), MISSING)
        for step in range(lengths[0]):
            rows = int((lengths > step).sum())
            lists = walk.extend(choose(walk.tokens[:rows, :step], lists[:rows]))


def draw_listed(lists: Ints, chances: np.typing.NDArray[np.float64], count: int, rng: np.random.Generator) -> Ints:
    """`[rows, count]` items of each list, rank r in proportion to `chances[r]`. An empty list gives `MISSING`."""
    ranks = rng.choice(len(chances), (len(lists), count), p=chances / chances.sum())
    return np.take_along_axis(lists, ranks % np.maximum((lists != MISSING).sum(1, keepdims=True), 1), 1)
