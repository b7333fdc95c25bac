"""What the log says about a list: whether its items are those that real users met around the history's items."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recwarden.data.histories import MISSING, Histories, Ints
from recwarden.targets.checking.answered import Answered

Floats = NDArray[np.floating[Any]]

SURE = 4.0
"""Standard errors from which a difference is taken as real."""

_STEPS = np.array([-3, -2, -1, 1, 2, 3])
_MOST_EVENTS_PER_ITEM = 300


class Neighbours:
    def __init__(self, histories: Histories, items: int) -> None:
        self._histories = histories
        self._users = histories.rows
        self._by_item = np.argsort(histories.items, kind="stable")
        self.events = np.bincount(histories.items, minlength=items)
        self._starts = np.cumsum(self.events) - self.events

    def around(self, items: Ints, *, without: Ints) -> Floats:
        """For every item, how often it comes within a few events of `items`, as a sum of cosines."""
        # The extra slot is where `MISSING` points.
        nearness = np.zeros(len(self.events) + 1)
        for item in set(items.tolist()):
            count = self.events[item]
            places = self._by_item[self._starts[item] :][: count : count // _MOST_EVENTS_PER_ITEM + 1, None]
            near = (places + _STEPS).clip(0, len(self._users) - 1)
            found = self._histories.items[near[self._users[near] == self._users[places]]]
            np.add.at(nearness, found, (len(places) * self.events[found]) ** -0.5)
        nearness[without] = 0
        return nearness

    def fit(self, answered: Answered) -> Floats:
        """For each history, how much better its own list suits it than the batch's lists do on average.

        Lists that have nothing to do with their histories average 0, however popular their items are. Echoing a
        history's own items earns nothing, since a target does that under any id map.
        """
        suits = np.array([suitability(self.around(h, without=h), answered.lists) for h in answered.histories])
        fits: Floats = suits.diagonal() - suits.mean(axis=1)
        return fits

    def recommend(self, histories: Histories, k: int) -> Answered:
        """The lists of a plain nearest-neighbour recommender."""
        lists = np.full((len(histories), k), MISSING)
        for row, history in zip(lists, histories, strict=True):
            nearness = self.around(history, without=history)
            found = np.flatnonzero(nearness)
            best = found[np.argsort(-nearness[found], kind="stable")[:k]]
            row[: len(best)] = best
        return Answered(histories, lists)


def suitability(nearness: Floats, lists: Ints) -> Floats:
    """The nearness of each list's items, summed with more weight at the top."""
    suits: Floats = (nearness[lists] / (np.arange(lists.shape[-1]) + 10)).sum(axis=-1)
    return suits


def reference_fit(histories: Histories, items: int, probes: Histories, k: int) -> float | None:
    """The fit that a plain recommender built from half of the users reaches on the other half.

    None if it reaches none to speak of: such a log cannot tell good lists from bad.
    """
    teachers, judges = (Neighbours(histories.take(slice(half, None, 2)), items) for half in (0, 1))
    fits = judges.fit(teachers.recommend(probes, k))
    return float(fits.mean()) if standard_errors(fits) > SURE + 2 else None


def standard_errors(values: Floats) -> float:
    """How far the mean lies above 0."""
    return float(values.mean() * len(values) ** 0.5 / (values.std() + 1e-9))
