import numpy as np
import pytest
import torch

from recwarden.data.histories import MISSING
from recwarden.models.ranking import best_items


@pytest.mark.parametrize("seed", range(60))
def test_best_items_equal_a_stable_sort_with_ties_infinities_and_nans(seed):
    rng = np.random.default_rng(seed)
    items = int(rng.integers(1, 400))
    k = int(rng.integers(1, items + 1)) if seed % 2 else min(items, 5)
    scores = rng.normal(size=(7, items)).round(seed % 4).astype(np.float32)
    odd = rng.random(scores.shape) < rng.choice([0, 0.05, 0.97])
    scores[odd] = rng.choice([np.nan, np.inf, -np.inf, -0.0], odd.sum())
    for row, found in zip(scores, best_items(torch.from_numpy(scores), k), strict=True):
        expected = sorted((item for item in range(items) if row[item] > -np.inf), key=lambda item: -row[item])
        assert found.tolist() == (expected + [MISSING] * k)[:k]
