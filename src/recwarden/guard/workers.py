"""Several processes that serve one port."""

import multiprocessing
import os
import signal
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import wait
from pathlib import Path

from filelock import FileLock, Timeout

from recwarden.asgi import App, run
from recwarden.errors import RecwardenError
from recwarden.files import digest

UNSHARED = "several workers need a shared store, or each would see only a part of an account: set redis"


class TakenError(RecwardenError):
    """Another process holds what this one needs."""


@contextmanager
def alone_among_workers(folder: Path) -> Iterator[None]:
    """Refuse to start beside another worker with this guard folder. A server's workers have one parent process."""
    name = f"recwarden-{digest([str(folder.resolve()), os.getppid()])}.lock"
    lock = FileLock(Path(tempfile.gettempdir()) / name, mode=0o600, is_singleton=True, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise TakenError(UNSHARED) from None
    except OSError:
        yield  # With nowhere to write, the admin port's being taken still shows a second worker.
        return
    try:
        yield
    finally:
        lock.release()


def run_workers(app: App, listener: socket.socket, workers: int) -> bool:
    """If one worker ends, all do, and whatever started them can start them again. Returns whether all ended well."""

    def work() -> None:
        raise SystemExit(not run(app, listener))

    processes = [multiprocessing.get_context("fork").Process(target=work) for _ in range(workers)]
    for process in processes:
        process.start()

    def stop(*_: object) -> None:
        for process in processes:
            process.terminate()

    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, stop)
    wait([process.sentinel for process in processes])
    stop()
    for process in processes:
        process.join()
    return not any(process.exitcode for process in processes)
