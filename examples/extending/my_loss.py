"""A loss of your own: cross-entropy against the listed items, each weighted by one over its rank."""

import torch

from recwarden.attacks.losses import CopyLoss
from recwarden.data.histories import MISSING


class Reciprocal(CopyLoss):
    scores_are_logits = True

    def __call__(self, network, batch):
        lists = network.tensor(batch.wanted)
        logs = network.scores(network.labelled_states(batch)).log_softmax(1).gather(1, lists.clamp(min=0))
        return -(logs * (lists != MISSING) / torch.arange(1, lists.shape[1] + 1, device=lists.device)).sum()
