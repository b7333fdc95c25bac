import numpy as np
import pytest
import torch

from recwarden.data.histories import MISSING, Histories
from recwarden.models import scoring
from recwarden.models.architectures import build
from recwarden.models.network import Shape


@pytest.mark.parametrize("seed", range(12))
def test_sweeping_a_huge_catalogue_gives_the_lists_of_a_plain_sort(monkeypatch, seed):
    monkeypatch.setattr(scoring, "HUGE_CATALOGUE", 0)
    monkeypatch.setattr(scoring, "_ROWS_PER_SWEEP", 4)
    monkeypatch.setattr(scoring, "_SCORES_PER_SWEEP_TILE", 500)
    monkeypatch.delattr(scoring, "score_tiles")
    rng = np.random.default_rng(seed)
    items, k = int(rng.integers(1000, 1100)), int(rng.integers(1, 8))
    network = build("sasrec", Shape(items=items, width=4), rng).requires_grad_(False)
    # Whole numbers add up exactly, and often tie.
    network.vectors[:] = torch.tensor(rng.integers(-3, 4, (items, 4)))
    network.biases[:] = torch.tensor(rng.integers(-60, -50, (items, 1)))
    states = torch.tensor(rng.integers(-3, 4, (9, 4))).float()
    scores, seen = network.scores(states).numpy(), None
    if seed % 2:
        seen = Histories.from_lists([np.argsort(-row)[: rng.integers(1, 40)].tolist() for row in scores])
        scores[seen.rows, seen.items] = -np.inf
    expected = np.argsort(-scores, kind="stable")[:, :k]
    assert scoring.top_lists(network, states, seen, k).tolist() == expected.tolist()


def test_a_sweep_gives_a_short_list_when_too_few_items_are_unseen(monkeypatch):
    monkeypatch.setattr(scoring, "HUGE_CATALOGUE", 0)
    network = build("sasrec", Shape(items=500, width=4), np.random.default_rng(0))
    seen = Histories.from_lists([range(499)])
    assert scoring.top_lists(network, torch.ones(1, 4), seen, 3).tolist() == [[499, MISSING, MISSING]]
