"""The published pairwise loss. The listwise loss of `blend` is in `models.listwise`, which targets train with too."""

import numpy as np
import torch
from torch import Tensor

from recwarden.data.histories import MISSING, Ints
from recwarden.models.batches import Batch
from recwarden.models.network import Network

_NEGATIVES_PER_BATCH = 2048


class PairwiseLoss:
    """`mean max(0, s[w+1] - s[w] + order_margin) + mean max(0, s[negative] - s[w] + list_margin)` over ranks w.

    Yue et al. (2021); equation 12 of Zhang and Liu (2024). Each rank has one uniform negative from outside the list.
    """

    def __init__(self, order_margin: float, list_margin: float, rng: np.random.Generator) -> None:
        self._order_margin = order_margin
        self._list_margin = list_margin
        self._rng = rng

    def __call__(self, network: Network, batch: Batch) -> Tensor:
        lists = batch.lists[batch.labels[batch.labels != MISSING]]
        pool = self._rng.permutation(network.shape.items)[:_NEGATIVES_PER_BATCH]
        return self.against(network, network.labelled_states(batch), lists, self._rng.choice(pool, lists.shape))

    def against(self, network: Network, states: Tensor, lists: Ints, negatives: Ints) -> Tensor:
        """The loss summed over `[rows, k]` lists. A negative that its list holds is skipped."""
        present = lists != MISSING
        pairs = np.stack([np.where(present, lists, lists[:, :1]), negatives])
        used = np.zeros(network.shape.items, bool)
        used[pairs] = True
        items, columns = network.tensor(np.flatnonzero(used)), network.tensor((np.cumsum(used) - 1)[pairs])
        scores = torch.addmm(network.bias_of(items), states, network.embed(items).T)
        listed, unlisted = scores.gather(1, torch.cat([*columns], dim=1)).chunk(2, dim=1)
        held = torch.zeros_like(scores, dtype=torch.bool).scatter_(1, columns[0], True)
        ranked = torch.as_tensor(present, device=states.device)
        order = _mean(torch.relu(listed.diff() + self._order_margin), ranked[:, 1:])
        return order + _mean(torch.relu(unlisted - listed + self._list_margin), ranked & ~held.gather(1, columns[1]))


def _mean(terms: Tensor, counted: Tensor) -> Tensor:
    """The sum over rows of each row's mean."""
    return ((terms * counted).sum(1) / counted.sum(1).clamp(min=1)).sum()
