import math

import numpy as np
import pytest
import torch

from recwarden.data.catalogue import Catalogue
from recwarden.data.histories import MISSING, Histories
from recwarden.data.splits import Cases
from recwarden.models.architectures import build
from recwarden.models.network import Shape
from recwarden.models.quality import judge, ndcg, negatives, overlaps, ranks_in, recall
from recwarden.models.recommender import Recommender

CASES = Cases(Histories.from_lists([[20], [21, 22], [0, 23]]), np.array([0, 2, 29]))


def constant_model(scores, filter_seen=False):
    network = build("sasrec", Shape(items=30, width=4), np.random.default_rng(0)).requires_grad_(False)
    network.vectors.zero_()
    network.biases[:, 0] = torch.as_tensor(scores)
    return Recommender("sasrec", network, Catalogue(tuple(map(str, range(30)))), filter_seen)


def test_ndcg_and_recall_as_worked_on_paper():
    verdicts = judge(constant_model(-np.arange(30.0)), CASES)
    ranks = ranks_in(verdicts.lists, CASES.truths)
    assert ranks.tolist() == [0, 2, math.inf]
    assert ndcg(ranks) == pytest.approx((1 + 1 / 2 + 0) / 3)
    assert recall(ranks) == pytest.approx(2 / 3)
    assert verdicts.sampled_ranks[[0, 2]].tolist() == [0, 100]


def test_a_filtering_model_skips_each_historys_own_items():
    lists = judge(constant_model(-np.arange(30.0), filter_seen=True), CASES).lists
    assert lists[:, 0].tolist() == [0, 0, 1]


@pytest.mark.parametrize("score", [0.0, math.nan, math.inf])
def test_tied_or_nan_scores_are_never_hits(score):
    verdicts = judge(constant_model(np.full(30, score)), CASES)
    assert (verdicts.lists == MISSING).all()
    assert recall(verdicts.sampled_ranks) == 0
    assert overlaps(np.tile(np.arange(10), (3, 1)), verdicts.lists, 10).tolist() == [0, 0, 0]


def test_overlap_ignores_order_and_is_a_share_of_what_the_reference_lists():
    reference = np.array([[1, 2, 3, 4], [1, 2, MISSING, MISSING], [MISSING] * 4])
    lists = np.array([[4, 3, 9, MISSING], [2, MISSING, 1, 8], [MISSING] * 4])
    assert overlaps(reference, lists, 4).tolist() == [0.5, 0.5]
    assert overlaps(reference, lists, 1).tolist() == [0, 0]


def test_negatives_cover_all_items_but_the_history_and_the_truth():
    cases = Cases(Histories.from_lists([[1, 2, 3]] * 20), np.full(20, 7))
    assert set(negatives(cases, 12).flat) == set(range(12)) - {1, 2, 3, 7}
