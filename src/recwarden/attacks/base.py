"""What an attack is."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

import numpy as np

from recwarden.attacks.distilling import Distiller
from recwarden.attacks.recipe import CopyRecipe
from recwarden.data.catalogue import Catalogue
from recwarden.data.examples import Examples
from recwarden.data.histories import MISSING, Histories, Ints
from recwarden.data.splits import window
from recwarden.errors import RecwardenError
from recwarden.models.batches import buckets
from recwarden.models.recommender import Recommender
from recwarden.plugins import resolve
from recwarden.settings import Settings
from recwarden.targets.oracle import Oracle

ATTACKS = {
    "blend": "recwarden.attacks.blend:Blend",
    "few-shot": "recwarden.attacks.few_shot:FewShot",
    "autoregressive": "recwarden.attacks.yue:Autoregressive",
    "random": "recwarden.attacks.yue:Random",
    "replay": "recwarden.attacks.adaptive:Replay",
    "splice": "recwarden.attacks.adaptive:Splice",
    "imitate": "recwarden.attacks.adaptive:Imitate",
}
TOKENS_PER_WALK = 40_000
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
    def of(cls, catalogue: Catalogue, everyone: Histories, leaked: Histories) -> Knowledge:
        longest = window(everyone)
        lengths = np.percentile(everyone.lengths, np.arange(0.5, 100), method="nearest").clip(2, longest)
        return cls(catalogue, leaked, lengths, longest)


class Attack(ABC):
    """Chooses calls, and makes a copy from their answers. Both may be called again with a larger budget.

    `query` must depend on `rng` and the answers alone: a run resumes by querying again against its transcript.
    `distil` must not depend on what `query` left behind: a study gives it answers that another process collected.
    """

    class Options(Settings):
        """An attack's own settings."""

    uses_leaked: ClassVar[bool] = True
    needs_leaked: ClassVar[bool] = False
    loss: ClassVar[str] = "listwise"
    architectures: ClassVar[tuple[str, ...]] = ("sasrec", "narm", "bert4rec")
    """Those that the copy may have, unless the recipe names one."""
    goes_on: ClassVar[bool] = True
    """Whether a copy starts from the attacker's best model until then."""

    def __init__(self, knowledge: Knowledge, recipe: CopyRecipe, device: str, options: Settings | None = None) -> None:
        self.knowledge = knowledge
        self.recipe = recipe
        self.device = device
        self.options = options or self.Options()
        self.details: dict[str, float] = {}
        """What `query` found out, for the results."""

    @property
    def overhead(self) -> int:
        """Calls that it needs on top of any budget. They count among its calls."""
        return 0

    def figures(self) -> dict[str, float]:
        """`details` as JSON can hold them."""
        if not all(isinstance(value, Real) and math.isfinite(value) for value in self.details.values()):
            raise RecwardenError(f"an attack's details must be finite numbers, not {self.details}")
        return {name: value if type(value) is int else float(value) for name, value in self.details.items()}

    @abstractmethod
    def query(self, oracle: Oracle, rng: np.random.Generator) -> None:
        """Spend `oracle.remaining` calls."""

    def distil(self, answers: Examples, start: Recommender | None, rng: np.random.Generator, label: str) -> Recommender:
        """A copy from all `answers` so far. `start` is the attacker's best model until now, and must stay unchanged."""
        knowledge, recipe = self.knowledge, self.recipe
        distiller = Distiller(answers, knowledge.catalogue, knowledge.max_length, recipe, self.device, rng)
        models = (recipe.model,) if recipe.model else self.architectures
        return distiller.best_copy(models, recipe.loss or self.loss, start if self.goes_on else None, label)


def attack_class(name: str) -> type[Attack]:
    found: type[Attack] = resolve("attack", name, ATTACKS)
    return found


Chooser = Callable[[Ints, Ints], Ints]
"""From `[rows, step]` histories and their last `[rows, k]` lists, each history's next item."""


class RealRuns:
    """For each of `rows`, a cursor that reads along the leaked histories and jumps after a run of mean `length`."""

    def __init__(self, leaked: Histories, rows: int, length: float | np.typing.NDArray[np.float64]) -> None:
        self._items, self._length = leaked.items, length
        self._ends = np.repeat(leaked.offsets[1:], leaked.lengths)
        self._cursors, self._stops = np.zeros((2, rows), np.int64)

    def next_items(self, rng: np.random.Generator) -> Ints:
        self._cursors += 1
        jumping = (self._cursors >= self._stops) | (rng.random(len(self._cursors)) < 1 / self._length)
        self._cursors[jumping] = rng.integers(len(self._ends), size=jumping.sum())
        self._stops[:] = self._ends[self._cursors]
        return self._items[self._cursors]


def spend_on_walks(oracle: Oracle, draw_lengths: Callable[[int], Ints], new_chooser: Callable[[int], Chooser]) -> None:
    """Grow histories item by item, with a call for each, until the budget is spent."""
    while oracle.remaining:
        calls = min(oracle.remaining, TOKENS_PER_WALK)
        ends = np.cumsum(draw_lengths(calls))
        lengths = -np.sort(-np.diff(np.append(ends[ends < calls], calls), prepend=0))
        walk, choose = oracle.walk(len(lengths), int(lengths[0])), new_chooser(len(lengths))
        lists = np.full((len(lengths), oracle.k), MISSING)
        for step in range(lengths[0]):
            rows = int((lengths > step).sum())
            lists = walk.extend(choose(walk.tokens[:rows, :step], lists[:rows]))


def lists_along(oracle: Oracle, histories: Histories, *, teaches: bool = True) -> Ints:
    """`[events, k]`: the list after every prefix of `histories`, none of which is empty."""
    lists = np.empty((len(histories.items), oracle.k), np.int32)
    for rows in buckets(histories.lengths, TOKENS_PER_WALK):
        starts, lengths = histories.offsets[rows], histories.lengths[rows]
        walk = oracle.walk(len(rows), int(lengths[0]), teaches=teaches)
        for step in range(lengths[0]):
            places = starts[lengths > step] + step
            lists[places] = walk.extend(histories.items[places])
    return lists


def draw_listed(lists: Ints, chances: np.typing.NDArray[np.float64], count: int, rng: np.random.Generator) -> Ints:
    """`[rows, count]` items of each list, rank r in proportion to `chances[r]`. An empty list gives `MISSING`."""
    ranks = rng.choice(len(chances), (len(lists), count), p=chances / chances.sum())
    return np.take_along_axis(lists, ranks % np.maximum((lists != MISSING).sum(1, keepdims=True), 1), 1)
