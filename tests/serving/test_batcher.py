import asyncio

import numpy as np

from recwarden.data.histories import Histories
from recwarden.serving.batcher import Batcher, OverloadedError


def successors(histories, k):
    return histories.final_items[:, None] + np.arange(1, k + 1)


def ask_together(batcher, *requests):
    async def ask():
        jobs = (batcher.top_k(Histories.from_lists(histories), k) for histories, k in requests)
        return await asyncio.gather(*jobs, return_exceptions=True)

    return asyncio.run(ask())


def test_concurrent_requests_share_a_pass_and_each_gets_its_own_lists():
    passes = []

    def top_k(histories, k):
        passes.append(len(histories))
        return successors(histories, k)

    lists = ask_together(Batcher(top_k, batch_rows=3), ([[10]], 1), ([[20], [5, 30]], 3), ([[40]], 2))
    assert [own.tolist() for own in lists] == [[[11]], [[21, 22, 23], [31, 32, 33]], [[41, 42]]]
    assert passes == [3, 1]


def test_a_full_queue_turns_requests_away_and_empties_again():
    batcher = Batcher(successors, max_waiting_rows=2)
    for _ in range(2):
        first, second = ask_together(batcher, ([[1], [2]], 1), ([[3]], 1))
        assert first.tolist() == [[2], [3]]
        assert isinstance(second, OverloadedError)


def test_a_failed_pass_does_not_stop_the_next():
    def top_k(histories, k):
        if k == 13:
            raise MemoryError
        return successors(histories, k)

    failed, answered = ask_together(Batcher(top_k, batch_rows=1), ([[1]], 13), ([[1]], 1))
    assert isinstance(failed, MemoryError)
    assert answered.tolist() == [[2]]
