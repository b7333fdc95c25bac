"""Where jobs run: on this machine, or on a Dask cluster. Both yield each job's outcome as it ends."""

import os
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from recwarden.errors import RecwardenError
from recwarden.studies.job import Outcome, run_job
from recwarden.studies.store import Store
from recwarden.studies.study import Job


def run_here(jobs: Sequence[Job], store: Store, workers: int | None) -> Generator[tuple[Job, Outcome]]:
    """By default one job for each core."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = workers or cores
    pool = ThreadPoolExecutor(workers)
    try:
        futures = {pool.submit(run_job, job, store, max(1, cores // workers)): job for job in jobs}
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def run_on_dask(jobs: Sequence[Job], store: Store, scheduler: str) -> Generator[tuple[Job, Outcome]]:
    """The scheduler gives a lost worker's jobs to the others."""
    try:
        import distributed
    except ImportError:
        raise RecwardenError("--scheduler needs Dask: install the `dask` extra, or `pip install distributed`") from None
    try:
        client = distributed.Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RecwardenError(f"cannot reach the Dask scheduler at {scheduler}: {error}") from None
    with client:
        futures = {
            client.submit(run_job, job, store, pure=False, priority=-place): job for place, job in enumerate(jobs)
        }
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                outcome = future.result()
            except Exception as error:
                outcome = Outcome(failure=f"{type(error).__name__}: {error}")
            yield futures[future], outcome
