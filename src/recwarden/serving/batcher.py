"""Joining the requests that arrive while the model is busy into its next batch."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from recwarden.data.histories import Histories, Ints

TopK = Callable[[Histories, int], Ints]


class OverloadedError(Exception):
    """Too many histories are waiting already."""


@dataclass(frozen=True)
class _Job:
    histories: Histories
    k: int
    lists: asyncio.Future[Ints]


class Batcher:
    """Runs one batch at a time, in a thread. It never waits for a batch to fill, so a lone request is not delayed."""

    def __init__(self, top_k: TopK, *, batch_rows: int = 1024, max_waiting_rows: int = 16_384) -> None:
        self._top_k = top_k
        self._batch_rows = batch_rows
        self._max_waiting_rows = max_waiting_rows
        self._jobs: deque[_Job] = deque()
        self._waiting_rows = 0
        self._worker: asyncio.Task[None] | None = None

    async def top_k(self, histories: Histories, k: int) -> Ints:
        if self._waiting_rows + len(histories) > self._max_waiting_rows:
            raise OverloadedError
        job = _Job(histories, k, asyncio.get_running_loop().create_future())
        self._jobs.append(job)
        self._waiting_rows += len(histories)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await job.lists

    async def _work(self) -> None:
        while self._jobs:
            jobs = self._next_batch()
            histories = Histories.concatenate(job.histories for job in jobs)
            try:
                lists = await asyncio.to_thread(self._top_k, histories, max(job.k for job in jobs))
            except Exception as error:
                for job in jobs:
                    if not job.lists.cancelled():
                        job.lists.set_exception(error)
                continue
            for job in jobs:
                own, lists = lists[: len(job.histories), : job.k], lists[len(job.histories) :]
                if not job.lists.cancelled():
                    job.lists.set_result(own)

    def _next_batch(self) -> list[_Job]:
        jobs: list[_Job] = []
        rows = 0
        while self._jobs and rows < self._batch_rows:
            jobs.append(self._jobs.popleft())
            rows += len(jobs[-1].histories)
        self._waiting_rows -= rows
        return jobs
