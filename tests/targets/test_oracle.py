import gc
import tracemalloc

import numpy as np
import pytest

import recwarden
from recwarden import RecwardenError
from recwarden.data.catalogue import Catalogue
from recwarden.data.histories import MISSING, Histories
from recwarden.targets.base import Target
from recwarden.targets.local import LocalTarget
from recwarden.targets.oracle import Oracle
from recwarden.targets.transcript import Transcript


class CrashError(Exception):
    pass


class Summing(Target):
    """Lists the items from the sum of the history upwards."""

    catalogue = Catalogue(tuple(map(str, range(100))))
    description = identity = "summing"
    batch_size = 2

    def __init__(self, lives=99, free=False):
        self.asked, self.lives, self.free = [], lives, free

    def top_k(self, histories, k):
        if not self.lives:
            raise CrashError
        self.lives -= 1
        self.asked += histories.to_lists()
        return np.array([history.sum() + np.arange(k) for history in histories])


def script(oracle):
    walk = oracle.walk(3, 3)
    lists = [walk.extend(np.array(items)) for items in ([1, 2, 3], [10, 20, 30], [5])]
    return np.concatenate([*lists, oracle.ask(Histories.from_lists([[7, 7], [8]]))])[:, 0].tolist()


SUMS = [1, 2, 3, 11, 22, 33, 16, 14, 8]


def test_every_call_is_counted_and_becomes_an_example():
    oracle = Oracle(Summing(), Transcript(), k=2)
    assert script(oracle) == SUMS
    assert oracle.calls == 9
    examples = oracle.examples()
    assert examples.sequences.to_lists() == [[1, 10, 5], [2, 20], [3, 30], [7, 7], [8]]
    wanted = examples.lists[examples.labels[examples.places], 0]
    assert wanted.tolist() == [prefix.sum() for prefix in examples.prefixes(examples.places)]
    assert len(examples) == 9


@pytest.mark.parametrize("budget", range(10))
def test_no_call_is_made_past_the_budget(budget):
    target = Summing()
    oracle = Oracle(target, Transcript(), k=2, budget=budget)
    assert script(oracle) == SUMS[:budget] + [MISSING] * (9 - budget)
    assert len(target.asked) == oracle.calls == len(oracle.examples()) == budget


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize(("lives", "lost"), list(enumerate([2, 1, 2, 1, 1, 2])))
def test_a_resumed_run_asks_nothing_twice_and_still_pays_for_the_lost_attempt(tmp_path, lives, lost, free):
    first, second = Summing(lives, free), Summing(free=free)
    transcript = Transcript(tmp_path / "t.sqlite")
    with pytest.raises(CrashError):
        script(Oracle(first, transcript, k=2))
    transcript.close()
    oracle = Oracle(second, Transcript(tmp_path / "t.sqlite"), k=2)
    assert script(oracle) == SUMS
    assert len(first.asked + second.asked) == 9
    assert oracle.calls == 9 + (0 if free else lost)


def test_a_transcript_of_other_calls_is_refused():
    transcript = Transcript()
    script(Oracle(Summing(), transcript, k=2))
    with pytest.raises(RecwardenError, match="other calls"):
        Oracle(Summing(), transcript, k=2).ask(Histories.from_lists([[9]]))


def test_a_damaged_transcript_is_named(tmp_path):
    (tmp_path / "t.sqlite").write_text("not a database " * 100)
    with pytest.raises(RecwardenError, match="cannot use the transcript"):
        Transcript(tmp_path / "t.sqlite")


@pytest.mark.parametrize("filter_seen", [False, True])
@pytest.mark.parametrize("steps", [12, 60])
def test_a_local_walk_gives_the_lists_of_whole_histories_even_when_resumed(tiny_model_folder, filter_seen, steps):
    target = LocalTarget(recwarden.load(tiny_model_folder), filter_seen=filter_seen)
    tokens = np.random.default_rng(0).integers(120, size=(4, steps))
    transcript = Transcript()
    for stop in (5, steps):
        oracle = Oracle(target, transcript, k=3)
        walk = oracle.walk(4, steps)
        for step in range(stop):
            histories = tokens[: 4 - (step > 3), : step + 1]
            lists = walk.extend(histories[:, -1])
            assert (lists == target.top_k(Histories.from_rows(histories), 3)).all()
            assert not (filter_seen and (lists[:, :, None] == histories[:, None]).any())
    assert oracle.calls == 3 * steps + 4


def test_the_lists_stay_on_disk(tmp_path):
    oracle, histories = (
        Oracle(Summing(lives=1000), Transcript(tmp_path / "calls"), k=100),
        Histories.from_lists([[0]] * 2),
    )
    tracemalloc.start()
    for _ in range(1000):
        oracle.ask(histories)
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    examples = oracle.examples()
    gc.collect()  # It also empties Python's lists of spare tuples.
    added = tracemalloc.get_traced_memory()[0] - held
    tracemalloc.stop()
    assert examples.lists.tolist() == [list(range(100))] * 2000
    assert added < examples.lists.nbytes / 4
