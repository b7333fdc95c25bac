"""The losses that a copy can train with. Equation numbers are those of Zhang and Liu (2024)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from recwarden.attacks.recipe import MARGINS, CopyRecipe
from recwarden.data.histories import MISSING, Ints
from recwarden.data.splits import DENSE_WINDOW
from recwarden.models.batches import Batch
from recwarden.models.listwise import FULL_SOFTMAX_ITEMS, ListwiseLoss
from recwarden.models.network import Network
from recwarden.models.ranking import best_items
from recwarden.plugins import resolve

LOSSES = {
    "listwise": "recwarden.attacks.losses:Listwise",
    "pairwise": "recwarden.attacks.losses:Pairwise",
    "repair": "recwarden.attacks.losses:Repair",
}
_NEGATIVES_PER_BATCH = 2048


@dataclass
class CopyLoss(ABC):
    recipe: CopyRecipe
    counts: Ints
    """How many of the transcript's lists hold each item."""
    filters_seen: bool
    """Whether the target keeps a history's own items out of its list."""
    rng: np.random.Generator
    scores_are_logits: ClassVar[bool] = False
    """If so, a new copy starts from the log of the items' popularity."""

    @abstractmethod
    def __call__(self, network: Network, batch: Batch) -> Tensor:
        """The loss, summed over `batch.wanted`."""


def loss_class(name: str) -> type[CopyLoss]:
    found: type[CopyLoss] = resolve("loss", name, LOSSES)
    return found


class Listwise(CopyLoss):
    """Plackett-Luce. It is in `models.listwise`, because targets train with it too."""

    scores_are_logits = True

    @cached_property
    def _loss(self) -> ListwiseLoss:
        return ListwiseLoss(self.counts, self.rng, skip_seen=self.filters_seen)

    def __call__(self, network: Network, batch: Batch) -> Tensor:
        return self._loss(network, batch)


@dataclass(frozen=True)
class Scored:
    """A copy's scores for a batch's candidate items, and the target's lists as columns of them."""

    scores: Tensor
    """`[lists, candidates]`."""
    lists: Tensor
    """`[lists, k]`. A short list is filled up with its first item."""
    present: Tensor
    """`[lists, k]`: false on that filling."""

    @cached_property
    def held(self) -> Tensor:
        """`[lists, candidates]`: whether the target's list holds the item."""
        return torch.zeros_like(self.scores, dtype=torch.bool).scatter_(1, self.lists, True)


class Pairwise(CopyLoss):
    """Yue et al. (2021). Each rank has one uniform negative."""

    def __call__(self, network: Network, batch: Batch) -> Tensor:
        lists, items = batch.wanted, network.shape.items
        present = lists != MISSING
        lists = np.where(present, lists, lists[:, :1])
        # A large catalogue is scored only where some list of the batch, or a shared pool of negatives, needs it.
        size = items if items <= FULL_SOFTMAX_ITEMS else min(max(_NEGATIVES_PER_BATCH, lists.shape[1]), items)
        pool = self.rng.choice(items, size, replace=False)
        used = np.zeros(items, bool)
        used[pool] = used[lists] = True
        candidates, columns = network.tensor(np.flatnonzero(used)), np.cumsum(used) - 1
        scores = torch.addmm(network.bias_of(candidates), network.labelled_states(batch), network.embed(candidates).T)
        scored = Scored(scores, network.tensor(columns[lists]), torch.as_tensor(present, device=scores.device))
        margins = self.recipe.margins or ("ml-1m" if network.shape.max_length == DENSE_WINDOW else "beauty")
        negatives = network.tensor(self.rng.choice(columns[pool], lists.shape))
        return self.total(scored, negatives, MARGINS[margins] if isinstance(margins, str) else margins)

    def total(self, scored: Scored, negatives: Tensor, margins: tuple[float, float]) -> Tensor:
        listed, unlisted = _gather(scored.scores, scored.lists, negatives)
        return pairwise_loss(scored, negatives, listed, unlisted, margins)


class Repair(Pairwise):
    """Equation 15: the pairwise loss, and the two repair losses with their weights."""

    def total(self, scored: Scored, negatives: Tensor, margins: tuple[float, float]) -> Tensor:
        own = torch.as_tensor(best_items(scored.scores.detach(), negatives.shape[1]), device=negatives.device)
        own = own.clamp(min=0)
        listed, unlisted, own_scores = _gather(scored.scores, scored.lists, negatives, own)
        low, high = repair_losses(scored, own, listed, own_scores, self.recipe.repair_margins)
        extraction = pairwise_loss(scored, negatives, listed, unlisted, margins)
        return extraction + self.recipe.repair_low * low + self.recipe.repair_high * high


def pairwise_loss(
    scored: Scored, negatives: Tensor, listed: Tensor, unlisted: Tensor, margins: tuple[float, float]
) -> Tensor:
    """Equation 12: `mean max(0, s[w+1] - s[w] + λ1) + mean max(0, s[negative] - s[w] + λ2)` over ranks w.

    `listed` and `unlisted` are the `[lists, k]` scores of the lists and of `negatives`. A listed negative is skipped.
    """
    order = _mean(torch.relu(listed.diff() + margins[0]), scored.present[:, 1:])
    return order + _mean(torch.relu(unlisted - listed + margins[1]), scored.present & ~scored.held.gather(1, negatives))


def repair_losses(
    scored: Scored, own: Tensor, listed: Tensor, own_scores: Tensor, margins: tuple[float, float]
) -> tuple[Tensor, Tensor]:
    """Equations 13 and 14, given the copy's `own` `[lists, k]` lists, and the scores of the target's and of those.

    The copy ranks an item below its true rank exactly when it scores the item below its own item at that rank.
    """
    k = own.shape[1]
    intruders = torch.where(scored.held.gather(1, own), k, torch.arange(k, device=own.device))
    next_intruder = intruders.flip(1).cummin(1).values.flip(1)
    lifts = torch.relu(own_scores.gather(1, next_intruder.clamp(max=k - 1)) - listed + margins[0])
    low = _mean(lifts, scored.present & (listed < own_scores) & (next_intruder < k))
    return low, _mean(torch.relu(listed - own_scores + margins[1]), scored.present & (listed > own_scores))


def _gather(scores: Tensor, *columns: Tensor) -> tuple[Tensor, ...]:
    """In one go, because each gather's gradient is as large as `scores`."""
    return scores.gather(1, torch.cat(columns, dim=1)).chunk(len(columns), dim=1)


def _mean(terms: Tensor, counted: Tensor) -> Tensor:
    """The sum over rows of each row's mean."""
    return ((terms * counted).sum(1) / counted.sum(1).clamp(min=1)).sum()
