import numpy as np
import pytest

import recwarden
from recwarden import RecwardenError
from recwarden.data.catalogue import Catalogue
from recwarden.data.histories import Histories
from recwarden.data.splits import Split, hold_out, leak, restrict

USERS = Histories.from_lists([[user] for user in range(100)])


def test_leave_one_out_scores_the_last_two_events_and_trains_on_short_histories_whole():
    split = Split.leave_one_out(Histories.from_lists([[1, 2, 3, 4], [5, 6], [7, 8, 9]]))
    assert split.training.to_lists() == [[1, 2], [5, 6], [7]]
    assert (split.validation.histories.to_lists(), split.validation.truths.tolist()) == ([[1, 2], [7]], [3, 8])
    assert (split.test.histories.to_lists(), split.test.truths.tolist()) == ([[1, 2, 3], [7, 8]], [4, 9])


def test_a_hold_out_parts_whole_users():
    kept, held = hold_out(USERS, 0.2)
    assert len(held) == 20
    assert sorted([*kept.items, *held.items]) == list(range(100))


@pytest.mark.parametrize("seed", range(3))
def test_leaks_are_nested_and_disjoint_from_the_rest(seed):
    small, (large, rest) = leak(USERS, 0.1, seed)[0], leak(USERS, 0.3, seed)
    assert (len(small), len(large), len(rest)) == (10, 30, 70)
    assert set(small.items) < set(large.items)
    assert not set(large.items) & set(rest.items)


def test_restricting_a_log_keeps_its_ids_and_counts_what_it_drops():
    log = recwarden.read_log({"a": ["x", "y", "z", "x"], "b": ["y"], "c": ["z"]})
    restricted = restrict(log, Catalogue(("z", "w", "x")))
    assert restricted.to_dict() == {"a": ["x", "z", "x"], "c": ["z"]}
    assert "2 events" in restricted.notes[-1]
    with pytest.raises(RecwardenError, match="id map"):
        restrict(log, Catalogue(("0", "1")))


@pytest.mark.parametrize("seed", range(10))
def test_histories_are_cut_as_lists_would_be(seed):
    rng = np.random.default_rng(seed)
    lists = [rng.integers(9, size=rng.integers(6)).tolist() for _ in range(8)]
    histories, rows = Histories.from_lists(lists), rng.integers(8, size=5)
    assert histories.take(rows).to_lists() == [lists[row] for row in rows]
    assert histories.last(3).to_lists() == [items[-3:] for items in lists]
    assert histories.drop_last(2).to_lists() == [items[:-2] for items in lists]
    assert Histories.from_padded(histories.padded(), histories.lengths).to_lists() == lists
