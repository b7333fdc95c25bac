import numpy as np
import pytest

from recwarden.data.histories import MISSING, Histories
from recwarden.detection.calls import Calls
from recwarden.detection.features import Features
from recwarden.detection.items import ItemStatistics

LOG = Histories.from_lists([[0, 1, 2, 3]] * 3 + [[4, 5, 6, 7], [0, 2]])


@pytest.fixture(scope="module")
def features():
    return Features(ItemStatistics.fit(LOG, 9, np.random.default_rng(0)), depth=3)


def described(features, *calls):
    """Each call is a history and its list, all from one account."""
    histories, lists = zip(*calls, strict=True)
    histories = Histories.from_lists(histories)
    every = Calls.along(histories, np.repeat(lists, histories.lengths, axis=0))
    found = features.describe_anew(every.take(histories.offsets[1:] - 1, np.zeros(len(calls), int)))
    return found, dict(zip(features.vocabulary.features, found.features.T, strict=True))


def test_counts_come_from_the_log(features):
    _, columns = described(features, ([0, 1, 2], [3, 4, 5]), ([0, 2, 1], [3, 4, 5]), ([8, 8], [3, 4, 5]))
    assert columns["the newest item's popularity"] == pytest.approx(np.log1p([4, 3, 0]))
    assert columns["the frequency of the last step"] == pytest.approx(np.log1p([3, 0, 0]))
    assert columns["the share of runs that are also in the log"].tolist() == [1, 0, 0]
    assert columns["the share of items that repeat"].tolist() == [0, 0, 1]


def test_the_newest_item_is_looked_up_in_the_last_list(features):
    calls = ([0], [5, 1, 2]), ([0, 1], [4, 5, 6]), ([0, 1, 2], [3, 4, MISSING]), ([0, 1, 2, 3], [4, 5, 6])
    _, columns = described(features, *calls)
    # The third list is too short to tell anything.
    assert columns["the share of calls that add one item to the last"].tolist() == [0, 1, 1, 0]
    assert columns["the newest item's height in the last list"] == pytest.approx([0, np.log(4 / 2), 0, 0])


def test_repeats_skips_and_windows_are_one_history(features):
    histories = [0, 1], [0, 1], [0, 1, 2, 3], [2, 3, 4], [7, 6]
    found, _ = described(features, *((history, [0, 1, 2]) for history in histories))
    assert found.telling.tolist() == [True, False, True, True, True]
    assert found.volumes.T.tolist() == [[1, 0, 1, 1, 1], [1, 0, 0, 0, 1]]


def test_a_models_own_embeddings_are_used():
    vectors = np.eye(64)[[0, 0, 1, 2, 3, 4, 5, 6, 7]]
    features = Features(ItemStatistics.fit(LOG, 9, np.random.default_rng(0), vectors), depth=3)
    _, columns = described(features, ([0, 1], [3, 4, 5]), ([1, 2], [3, 4, 5]))
    assert columns["the newest item's likeness to the item before"] == pytest.approx([1, 0], abs=1e-6)
