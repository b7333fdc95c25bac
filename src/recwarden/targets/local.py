"""One of recwarden's own models as a target."""

import numpy as np
import torch

from recwarden.data.histories import Histories, Ints
from recwarden.models.network import Stepper
from recwarden.models.recommender import Recommender
from recwarden.targets.base import Session, Target


class LocalTarget(Target):
    batch_size = 4096
    free = True

    def __init__(self, recommender: Recommender, *, filter_seen: bool = False) -> None:
        self.filter_seen = filter_seen or recommender.filter_seen
        self.recommender = Recommender(
            recommender.architecture, recommender.network, recommender.catalogue, self.filter_seen, recommender.about
        )
        self.catalogue = recommender.catalogue
        self.description = f"{recommender.network.title} of width {recommender.network.shape.width}"
        self.identity = f"{recommender.fingerprint} {self.filter_seen}"

    def top_k(self, histories: Histories, k: int) -> Ints:
        return self.recommender.top_k(histories, k)

    def session(self, rows: int, steps: int) -> Session | None:
        network = self.recommender.network
        # Past `max_length` the window slides, and every cached state changes.
        stepper = network.stepper(rows, steps) if steps <= network.shape.max_length else None
        return None if stepper is None else _CachedSession(self.recommender, stepper)


class _CachedSession:
    def __init__(self, recommender: Recommender, stepper: Stepper) -> None:
        self._recommender = recommender
        self._stepper = stepper
        self._columns: list[Ints] = []

    @torch.no_grad()
    def append(self, items: Ints) -> None:
        self._columns.append(items)
        self._states = self._stepper(self._recommender.network.tensor(items))

    def top_k(self, k: int) -> Ints:
        seen = None
        if self._recommender.filter_seen:
            seen = Histories.from_rows(np.stack([column[: len(self._states)] for column in self._columns], axis=1))
        return self._recommender.lists(self._states, seen, k)
