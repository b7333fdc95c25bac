import random
from collections import Counter

import pytest

from recwarden import RecwardenError
from recwarden.data.reading import read_log


def peel(histories, k):
    counts = Counter(item for history in histories.values() for item in history)
    kept = {user: [item for item in items if counts[item] >= k] for user, items in histories.items() if len(items) >= k}
    return kept if kept == histories else peel(kept, k)


@pytest.mark.parametrize("seed", range(10))
def test_the_core_is_what_peeling_by_hand_leaves(seed):
    rng = random.Random(seed)
    histories = {f"u{user}": [str(rng.randrange(60)) for _ in range(rng.randint(1, 8))] for user in range(60)}
    log, expected = read_log(histories, core=3), peel(histories, 3)
    assert log.to_dict() == expected
    assert log.fingerprint == read_log(expected).fingerprint


def test_an_empty_core_is_refused():
    with pytest.raises(RecwardenError, match="--core"):
        read_log({"u": ["a", "b"]}, core=2)


def test_the_most_active_items_stay_and_the_rest_are_counted():
    log = read_log({"u": ["z", "b", "z", "a"], "v": ["c"]}, max_items=2)
    assert log.to_dict() == {"u": ["z", "z", "a"]}
    assert log.notes == ("Keeping the most active 2 items left out 2 events, 1 user and 2 items.",)
