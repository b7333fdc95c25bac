"""One of recwarden's own models as a target."""

import torch

from recwarden.data.histories import Histories, Ints
from recwarden.models.network import Stepper
from recwarden.models.recommender import Recommender
from recwarden.targets.base import Session, Target, histories_of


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
        stepper = network.stepper(rows, min(steps, network.shape.max_length))
        return None if stepper is None else _CachedSession(self.recommender, stepper)


class _CachedSession:
    def __init__(self, recommender: Recommender, stepper: Stepper) -> None:
        self._recommender = recommender
        self._stepper = stepper
        self._columns: list[Ints] = []

    @torch.no_grad()
    def append(self, items: Ints) -> None:
        self._columns.append(items)
        if not self._sliding:
            self._states = self._stepper(self._recommender.network.tensor(items))

    def top_k(self, k: int) -> Ints:
        recommender = self._recommender
        if self._sliding:
            return recommender.top_k(histories_of(self._columns), k)
        return recommender.lists(self._states, histories_of(self._columns) if recommender.filter_seen else None, k)

    @property
    def _sliding(self) -> bool:
        """Past `max_length` the window slides, and every cached state changes."""
        return len(self._columns) > self._recommender.network.shape.max_length
