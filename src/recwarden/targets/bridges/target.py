"""The near end of a bridge: starts the owner's interpreter and passes calls to it."""

import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from recwarden.data.catalogue import Catalogue
from recwarden.data.histories import Histories, Ints
from recwarden.errors import RecwardenError, one_line_errors
from recwarden.files import digest
from recwarden.settings import Settings
from recwarden.targets.answers import AnswerReader
from recwarden.targets.base import SCORES_AT_ONCE, Target
from recwarden.targets.model_files import beside, content_digest

_LIBRARIES = {"recbole": "RecBole", "rectools": "RecTools"}
_WORKER = Path(__file__).with_name("worker.py")


class BridgeSettings(Settings):
    file: str
    python: str = sys.executable
    folder: str = "."
    """Where training ran: the model's relative paths and its owner's modules are found from there."""
    filter_seen: bool = False


class BridgeTarget(Target):
    def __init__(self, kind: str, file: Path, *, python: str, folder: Path, filter_seen: bool) -> None:
        content = content_digest(file)
        self._subject = f"{_LIBRARIES[kind]} in {python}"
        self._filter_seen = filter_seen
        self._output = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._process = subprocess.Popen(
            [python, _WORKER, kind, file],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._output,
        )
        try:
            greeting = self._exchange(b"")
        except BaseException:
            self.close()
            raise
        self.catalogue = Catalogue(tuple(sorted(greeting["items"])))
        self.batch_size = min(self.batch_size, max(1, SCORES_AT_ONCE // len(self.catalogue)))
        self.description = f"the {_LIBRARIES[kind]} {greeting['model']} in {file.name}"
        self.identity = digest([kind, content, greeting["items"], filter_seen])
        self._reader = AnswerReader(self.catalogue)

    def top_k(self, histories: Histories, k: int) -> Ints:
        request = {"histories": self.catalogue.decode(histories), "k": k, "filter_seen": self._filter_seen}
        return self._reader.encode(self._exchange(f"{json.dumps(request)}\n".encode())["lists"], k)

    def remarks(self) -> list[str]:
        return self._reader.remarks()

    def close(self) -> None:
        # The worker holds nothing worth saving. Leaving the block closes its pipes and waits for it.
        with suppress(BrokenPipeError), self._output, self._process:
            self._process.kill()

    def _exchange(self, request: bytes) -> dict[str, Any]:
        assert self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):
            self._process.stdin.write(request)
            self._process.stdin.flush()
        # A launcher or a start-up hook can print before the worker has taken standard output for itself.
        line = next((line for line in self._process.stdout if line.startswith(b'{"')), None)
        if line is None:
            status = self._process.wait()
            self._output.seek(0)
            last_words = self._output.read().strip().rpartition("\n")[2]
            raise RecwardenError(f"{self._subject} ended with status {status}. {last_words:.300}".strip())
        reply: dict[str, Any] = json.loads(line)
        if "error" in reply:
            hint = ". Set python to the interpreter that trained the model" * reply["error"].startswith(
                "ModuleNotFound"
            )
            raise RecwardenError(f"{self._subject} failed with {' '.join(reply['error'].split()):.500}{hint}")
        return reply


def open_bridge(kind: str, table: dict[str, Any], toml: Path, *, trust_pickle: bool, filter_seen: bool) -> Target:
    with one_line_errors(str(toml)):
        settings = BridgeSettings(**table)
    # Trust is the user's to give, so no key of a file that came with the model can grant it.
    if not trust_pickle:
        raise RecwardenError(
            f"{settings.file} is a pickle, and loading it runs whatever code it holds. If you trust it and {toml}, "
            "pass --trust-pickle (trust_pickle=True in Python)"
        )
    # Links stay unresolved, because a virtual environment's python is a link to one that lacks its packages.
    python = shutil.which(beside(toml, settings.python)) or shutil.which(settings.python)
    if python is None:
        raise RecwardenError(f"{toml}: python: no such program: {settings.python}")
    if not (folder := beside(toml, settings.folder)).is_dir():
        raise RecwardenError(f"{toml}: folder: no such folder: {folder}")
    return BridgeTarget(
        kind,
        beside(toml, settings.file),
        python=str(Path(python).absolute()),
        folder=folder,
        filter_seen=filter_seen or settings.filter_seen,
    )
