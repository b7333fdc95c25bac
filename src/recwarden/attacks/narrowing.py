"""Distilling on the part of a huge catalogue that a transcript mentions. It teaches nothing about the other items."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import torch

from recwarden.data.catalogue import Catalogue
from recwarden.data.examples import Examples
from recwarden.data.histories import MISSING, Histories, Ints
from recwarden.models.architectures import build
from recwarden.models.network import HUGE_CATALOGUE
from recwarden.models.recommender import Recommender

_TABLES = "vectors", "biases"
_BAR = 10_000
"""Taken off the bias of an item that no answer has ranked, and given back once a longer transcript mentions it."""


@dataclass(frozen=True)
class _Renumbered:
    """Stands in for lists that may not fit in memory."""

    lists: Ints
    numbers: Ints

    def __len__(self) -> int:
        return len(self.lists)

    def __getitem__(self, rows: Any) -> Ints:
        renumbered: Ints = self.numbers[self.lists[rows]]
        return renumbered


@dataclass(frozen=True, eq=False)
class Narrowing:
    answers: Examples
    whole: Catalogue

    @cached_property
    def _mentioned(self) -> np.typing.NDArray[np.bool_]:
        mentioned: np.typing.NDArray[np.bool_] = self.answers.counts(len(self.whole)) > 0
        mentioned[self.answers.sequences.items] = True
        return mentioned

    @cached_property
    def _items(self) -> Ints:
        """Still a huge catalogue, so that a step moves only the items that it looks up. Most occur once or twice."""
        kept = self._mentioned.copy()
        kept[np.flatnonzero(~kept)[: max(HUGE_CATALOGUE + 1 - kept.sum(), 0)]] = True
        return np.flatnonzero(kept)

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(tuple(self.whole.ids[item] for item in self._items.tolist()))

    def examples(self) -> Examples:
        numbers = np.full(len(self.whole) + 1, MISSING, np.int32)  # `MISSING` points at the extra slot.
        numbers[self._items] = np.arange(len(self._items))
        sequences = Histories(numbers[self.answers.sequences.items], self.answers.sequences.offsets)
        return replace(self.answers, sequences=sequences, lists=cast(Ints, _Renumbered(self.answers.lists, numbers)))

    def narrowed(self, model: Recommender) -> Recommender:
        weights, rows = model.network.state_dict(), model.network.tensor(self._items)
        vectors, biases = (weights[name][rows] for name in _TABLES)
        return _rebuilt(model, self.catalogue, {"vectors": vectors, "biases": biases + _BAR * (biases < -_BAR / 2)})

    def widened(self, copy: Recommender, start: Recommender | None) -> Recommender:
        """The items that are not mentioned stay as `start` has them. Without one, they rank last."""
        weights, trained = copy.network.state_dict(), copy.network.tensor(np.flatnonzero(self._mentioned[self._items]))
        vectors, biases = (weights[name][trained] for name in _TABLES)
        if start is None:
            every_vector = vectors.new_zeros(len(self.whole), vectors.shape[1])
            every_bias = (biases.min() - _BAR).repeat(len(self.whole), 1)
        else:
            every_vector, every_bias = (start.network.state_dict()[name].clone() for name in _TABLES)
        rows = copy.network.tensor(np.flatnonzero(self._mentioned))
        every_vector[rows], every_bias[rows] = vectors, biases
        return _rebuilt(copy, self.whole, {"vectors": every_vector, "biases": every_bias})


def _rebuilt(model: Recommender, catalogue: Catalogue, tables: dict[str, torch.Tensor]) -> Recommender:
    shape = model.network.shape.model_copy(update={"items": len(catalogue)})
    network = build(model.architecture, shape, np.random.default_rng(0), str(model.network.vectors.device))
    network.load_state_dict(model.network.state_dict() | tables)
    return replace(model, network=network, catalogue=catalogue)
