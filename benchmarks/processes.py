"""Timing the `recwarden` command as a user runs it. Linux only."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

COMMAND = Path(sys.executable).with_name("recwarden")


def timed(*arguments, ok=(0,)):
    """The seconds and the peak resident gigabytes of one command."""
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        with subprocess.Popen([COMMAND, *map(str, arguments)], stdout=output, stderr=output) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if os.waitstatus_to_exitcode(status) not in ok:
            output.seek(0)
            raise RuntimeError(f"recwarden {arguments[0]} failed: {output.read()[-2000:]}")
    return seconds, usage.ru_maxrss * 1024 / 1e9


@contextmanager
def server(*arguments):
    """Runs a command that serves on a free loopback port, and yields the address that it prints."""
    command = [COMMAND, *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield re.search(r"http://[\d.]+:\d+", process.stdout.readline())[0]
        finally:
            process.terminate()
