import numpy as np
import pytest
import torch

from recwarden.attacks import losses
from recwarden.attacks.losses import Pairwise, Repair, Scored, repair_losses
from recwarden.attacks.recipe import CopyRecipe
from recwarden.data.histories import MISSING
from recwarden.models.architectures import build
from recwarden.models.batches import Batch
from recwarden.models.network import Shape


def scored(scores, lists):
    lists = torch.as_tensor(lists)
    return Scored(scores, torch.where(lists == MISSING, lists[:, :1], lists), lists != MISSING)


def loss(kind, **recipe):
    return kind(CopyRecipe(**recipe), np.ones(1), False, np.random.default_rng(0))


def repairs(scores, lists, margins):
    both = scored(scores, lists)
    own = scores.topk(both.lists.shape[1]).indices
    return repair_losses(both, own, scores.gather(1, both.lists), scores.gather(1, own), margins)


def slow_repairs(scores, lists, margins):
    """Section 4.2.2 of the paper, an item at a time."""
    low = high = scores.sum() * 0
    for row, listed in zip(scores, lists, strict=True):
        ranking = row.argsort(descending=True).tolist()
        own, listed = ranking[: len(listed)], [item for item in listed if item != MISSING]
        lifts, pushes = [], []
        for rank, item in enumerate(listed):
            intruders = [other for other in own[rank:] if other not in listed]
            if ranking.index(item) > rank and intruders:
                lifts.append(torch.relu(row[intruders[0]] - row[item] + margins[0]))
            if ranking.index(item) < rank:
                pushes.append(torch.relu(row[item] - row[own[rank]] + margins[1]))
        low, high = low + sum(lifts) / max(len(lifts), 1), high + sum(pushes) / max(len(pushes), 1)
    return low, high


def test_the_pairwise_loss_as_worked_on_paper():
    both = scored(torch.tensor([3.0, 1.0, 2.0, 0.0, 2.5, -9.0]).repeat(2, 1), [[0, 1, 2], [3, MISSING, MISSING]])
    total = loss(Pairwise).total(both, torch.tensor([[4, 2, 5], [1, 0, 0]]), (0.5, 1.0))
    # First list: order hinges 0 and 1.5; negative hinges 0.5 and 0, item 2 being listed. Second list: one hinge of 2.
    assert total.item() == (0 + 1.5) / 2 + (0.5 + 0) / 2 + 2


@pytest.mark.parametrize("seed", range(20))
def test_the_total_loss_and_its_gradient_match_a_slow_version(seed):
    rng = np.random.default_rng(seed)
    items, k = int(rng.integers(12, 40)), int(rng.integers(1, 12))
    scores = torch.tensor(rng.normal(size=(6, items)), dtype=torch.float32, requires_grad=True)
    lists = np.argsort(-(scores.detach().numpy() + rng.normal(size=scores.shape) * rng.random()))[:, :k]
    lists[0, rng.integers(1, k + 1) :] = MISSING
    negatives = torch.as_tensor(rng.integers(items, size=lists.shape))
    repair = loss(Repair, repair_low=0.7, repair_high=0.2, repair_margins=(0.5, 0.25))
    fast = repair.total(scored(scores, lists), negatives, (0.5, 1.0))
    low, high = slow_repairs(scores, lists.tolist(), (0.5, 0.25))
    slow = loss(Pairwise).total(scored(scores, lists), negatives, (0.5, 1.0)) + 0.7 * low + 0.2 * high
    torch.testing.assert_close(fast, slow)
    torch.testing.assert_close(*(torch.autograd.grad(total, scores) for total in (fast, slow)))


@pytest.mark.parametrize(("intruder_rank", "lifted_over"), [(20, 99), (23, 99)])
def test_the_papers_item_of_true_rank_20_that_the_copy_ranks_33rd(intruder_rank, lifted_over):
    """Its rival is the copy's 20th item if the target does not list that, and else the next that it does not list."""
    listed = list(range(1, 41))
    own = [item for item in listed if item != 20]
    own.insert(intruder_rank - 1, lifted_over)
    own.insert(32, 20)
    scores = torch.full((1, 100), -100.0)
    scores[0, own] = -torch.arange(1.0, 42)
    scores.requires_grad_()
    slopes = torch.autograd.grad(repairs(scores, [listed], (0.5, 0.5))[0], scores)[0][0]
    # Items 33 to 40 are ranked too low as well, but no unlisted item follows their ranks, so they are skipped.
    assert {item: slope for item, slope in enumerate(slopes.tolist()) if slope} == {20: -1, lifted_over: 1}
    assert repairs(scores, [listed], (0.5, 0.5))[0].item() == 33 - intruder_rank + 0.5


def test_a_perfect_copy_needs_no_repair():
    assert repairs(-torch.arange(9.0)[None], [[0, 1, 2, 3]], (0.5, 0.5)) == (0, 0)


@pytest.mark.parametrize("kind", [Pairwise, Repair])
def test_on_a_large_catalogue_the_right_items_are_scored(monkeypatch, kind):
    monkeypatch.setattr(losses, "FULL_SOFTMAX_ITEMS", 0)
    monkeypatch.setattr(losses, "_NEGATIVES_PER_BATCH", 20)
    network = build("sasrec", Shape(items=500, width=4), np.random.default_rng(0)).requires_grad_(False)
    network.vectors.zero_()
    network.biases[[400, 7, 250], 0] = torch.tensor([30.0, 20.0, 10.0])

    def total(wanted):
        return loss(kind)(network, Batch(np.array([[1]]), np.array([1]), None, np.array([[0]]), np.array([wanted])))

    assert total([400, 7, 250]) == 0
    assert total([7, 400, 250]).item() == pytest.approx((10 + 0.5) / 2, abs=1e-3)
