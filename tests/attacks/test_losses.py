import numpy as np
import torch

from recwarden.attacks.losses import PairwiseLoss
from recwarden.data.histories import MISSING
from recwarden.models.architectures import build
from recwarden.models.network import Shape


def test_the_pairwise_loss_as_worked_on_paper():
    network = build("sasrec", Shape(items=6, width=4), np.random.default_rng(0)).requires_grad_(False)
    network.biases[:, 0] = torch.tensor([3.0, 1.0, 2.0, 0.0, 2.5, -9.0])
    lists = np.array([[0, 1, 2], [3, MISSING, MISSING]])
    negatives = np.array([[4, 2, 5], [1, 0, 0]])
    loss = PairwiseLoss(0.5, 1.0, np.random.default_rng(0)).against(network, torch.zeros(2, 4), lists, negatives)
    # First list: order hinges 0 and 1.5; negative hinges 0.5 and 0, item 2 being listed. Second list: one hinge of 2.
    assert loss.item() == (0 + 1.5) / 2 + (0.5 + 0) / 2 + 2
