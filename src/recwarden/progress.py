"""Progress on standard error: bars on a terminal, and an occasional line in a log file."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
"""Set `console.quiet = True` to silence all progress."""

_SECONDS_BETWEEN_LINES = 30
_COLUMNS = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
_bars = Progress(*_COLUMNS, console=console, transient=True, refresh_per_second=2)
"""A terminal has room for one live display, so work in every thread shares it."""
_bars_lock = threading.Lock()

Advance = Callable[[float], None]


def say(message: str) -> None:
    console.print(message)


@contextmanager
def progress(label: str, total: float) -> Iterator[Advance]:
    """Show work of size `total` with its time left. Call the yielded function with each amount done."""
    started = time.monotonic()
    with (_bar if console.is_terminal else _lines)(label, total) as advance:
        yield advance
    if (seconds := time.monotonic() - started) >= 1:
        say(f"{label}: {timedelta(seconds=round(seconds))}")


@contextmanager
def _bar(label: str, total: float) -> Iterator[Advance]:
    with _bars_lock:
        _bars.start()
        task = _bars.add_task(label, total=total)
    try:
        yield lambda amount: _bars.advance(task, amount)
    finally:
        with _bars_lock:
            _bars.remove_task(task)
            if not _bars.tasks:
                _bars.stop()


@contextmanager
def _lines(label: str, total: float) -> Iterator[Advance]:
    started = last_line = time.monotonic()
    done = 0.0

    def advance(amount: float) -> None:
        nonlocal done, last_line
        done += amount
        if done and (now := time.monotonic()) - last_line > _SECONDS_BETWEEN_LINES:
            last_line = now
            left = timedelta(seconds=round((now - started) * max(total - done, 0) / done))
            say(f"{label}: {done / total:.0%}, {left} left")

    yield advance
