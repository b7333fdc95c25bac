"""Progress on standard error: bars on a terminal, and an occasional line in a log file."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
"""Set `console.quiet = True` to silence all progress."""

_SECONDS_BETWEEN_LINES = 30

Advance = Callable[[float], None]


def say(message: str) -> None:
    console.print(message)


@contextmanager
def progress(label: str, total: float) -> Iterator[Advance]:
    """Show work of size `total` with its time left. Call the yielded function with each amount done."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    started = last_line = time.monotonic()
    done = 0.0
    with Progress(
        *columns, console=console, transient=True, refresh_per_second=2, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(label, total=total)

        def advance(amount: float) -> None:
            nonlocal done, last_line
            done += amount
            now = time.monotonic()
            if console.is_terminal:
                bar.advance(task, amount)
            elif done and now - last_line > _SECONDS_BETWEEN_LINES:
                last_line = now
                left = timedelta(seconds=round((now - started) * max(total - done, 0) / done))
                say(f"{label}: {done / total:.0%}, {left} left")

        yield advance
    if (seconds := time.monotonic() - started) >= 1:
        say(f"{label}: {timedelta(seconds=round(seconds))}")
