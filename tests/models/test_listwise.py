import numpy as np
import pytest
import torch

from recwarden.data.histories import MISSING
from recwarden.models import listwise
from recwarden.models.architectures import build
from recwarden.models.batches import Batch
from recwarden.models.listwise import ListwiseLoss
from recwarden.models.network import Shape


def case(items, k, *, spread=1.0, seed=0):
    rng = np.random.default_rng(seed)
    network = build("sasrec", Shape(items=items, width=8, layers=1), rng)
    with torch.no_grad():
        network.vectors.copy_(torch.tensor(rng.normal(size=(items, 8)) * 0.3 * spread))
        network.biases.copy_(torch.tensor(rng.normal(size=(items, 1))))
        network.log_sharpness.fill_(0.1)
    tokens = rng.integers(items, size=(3, 4))
    lists = np.stack([rng.permutation(items)[:k] for _ in range(12)])
    lists[5, max(1, k // 2) :] = MISSING
    labels = np.arange(12).reshape(3, 4)
    labels[1, 3] = MISSING
    return network, Batch(tokens, np.array([4, 3, 4]), None, labels, lists)


def obvious_loss(network, batch, skip_seen):
    """Draw the listed items one by one, each from a softmax over what is left."""
    scores = network.scores(network.labelled_states(batch)).double() * network.sharpness
    k = batch.lists.shape[1]
    weights = 1 / np.log2(np.arange(k) + 2)
    total = 0
    for row_scores, (row, column) in zip(scores, np.argwhere(batch.labels != MISSING), strict=True):
        listed = [item for item in batch.lists[batch.labels[row, column]] if item != MISSING]
        left = set(range(len(row_scores))) - (set(batch.tokens[row, : column + 1]) if skip_seen else set())
        left |= set(listed)
        for item, weight in zip(listed, weights / weights.sum(), strict=False):
            total += weight * (row_scores[sorted(left)].logsumexp(0) - row_scores[item])
            left.remove(item)
    return total.float()


def gradients(loss, network):
    return [gradient.to_dense() for gradient in torch.autograd.grad(loss, list(network.parameters()))]


@pytest.mark.parametrize("skip_seen", [False, True])
@pytest.mark.parametrize("route", ["whole", "tiles", "sampling with every item drawn"])
@pytest.mark.parametrize(("k", "spread"), [(1, 1), (6, 1), (30, 1), (6, 40)])
def test_loss_and_gradients_equal_the_obvious_version(monkeypatch, skip_seen, route, k, spread):
    if route == "tiles":
        monkeypatch.setattr(listwise, "_SCORES_PER_TILE", 100)
    elif route != "whole":
        monkeypatch.setattr(listwise, "FULL_SOFTMAX_ITEMS", 0)
        monkeypatch.setattr(listwise, "_LISTS_PER_SAMPLE", 4)
    network, batch = case(30, k, spread=spread)
    found = ListwiseLoss(np.ones(30), np.random.default_rng(0), skip_seen=skip_seen)(network, batch)
    expected = obvious_loss(network, batch, skip_seen)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(gradients(found, network), gradients(expected, network), atol=1e-3 * spread, rtol=1e-2)


def test_lists_of_one_give_cross_entropy():
    network, batch = case(30, 1)
    scores = network.scores(network.labelled_states(batch)) * network.sharpness
    wanted = torch.tensor(batch.lists[batch.labels[batch.labels != MISSING], 0])
    expected = torch.nn.functional.cross_entropy(scores, wanted, reduction="sum")
    torch.testing.assert_close(ListwiseLoss(np.ones(30), np.random.default_rng(0))(network, batch), expected)


def test_the_sampled_loss_of_a_large_catalogue_averages_to_the_full_one():
    network, batch = case(8000, 3)
    loss = ListwiseLoss(np.arange(8000) % 50, np.random.default_rng(0))
    with torch.no_grad():
        draws = [loss(network, batch).item() for _ in range(40)]
        assert len(set(draws)) > 1
        assert np.mean(draws) == pytest.approx(obvious_loss(network, batch, False).item(), rel=0.01)
