"""Training several models at once. Networks this small use a core each far better than they share cores."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager

import torch

_this_thread = threading.local()


def side_by_side[T](jobs: Sequence[Callable[[], T]]) -> list[T]:
    """Run `jobs` in threads that divide torch's cores among them. If one fails, or on Ctrl-C, the others stop."""
    cores = torch.get_num_threads()
    workers = min(len(jobs), cores)
    if workers <= 1:
        return [job() for job in jobs]
    cancelled = threading.Event()

    def run(job: Callable[[], T]) -> T:
        _this_thread.cancelled = cancelled
        stop_if_cancelled()
        # A job keeps its share when others finish, because sums, and so results, depend on the number of threads.
        torch.set_num_threads(cores // workers)
        return job()

    try:
        with ThreadPoolExecutor(workers) as pool:
            try:
                futures = [pool.submit(run, job) for job in jobs]
                for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                    future.result()
            finally:
                cancelled.set()
    finally:
        torch.set_num_threads(cores)
    return [future.result() for future in futures]


@contextmanager
def one_core() -> Iterator[None]:
    cores = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(cores)


def stop_if_cancelled() -> None:
    """Long loops call this, since only the main thread sees Ctrl-C."""
    if hasattr(_this_thread, "cancelled") and _this_thread.cancelled.is_set():
        raise CancelledError
