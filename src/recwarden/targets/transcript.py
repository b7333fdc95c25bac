"""The calls made to a target and their answers, in a SQLite file that survives a crash."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from recwarden.data.histories import Histories, Ints
from recwarden.errors import RecwardenError
from recwarden.files import check_format

FORMAT = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE batches (id INTEGER PRIMARY KEY, k INTEGER, continues INTEGER, lengths BLOB, items BLOB);
CREATE TABLE charges (batch INTEGER PRIMARY KEY, calls INTEGER);
CREATE TABLE answers (batch INTEGER, rows BLOB, lists BLOB);
CREATE INDEX answers_by_batch ON answers (batch);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_INTEGERS = np.dtype("<i4")


def _blob(values: Ints) -> bytes:
    return values.astype(_INTEGERS, copy=False).tobytes()


class Transcript:
    """Batches of histories, numbered from 0. Blobs are little-endian 32-bit indices into the target's catalogue.

    A batch that `continues` holds only what it adds to the leading histories of the batch before it.
    """

    def __init__(self, path: Path | None = None) -> None:
        """Without a `path` it is temporary."""
        self.folder = path and path.parent
        self._name = path or ""
        if path is not None:
            path.touch(mode=0o600)
        with self._errors():
            self._database = sqlite3.connect(self._name, check_same_thread=False)
            self._database.executescript("PRAGMA page_size = 32768; PRAGMA journal_mode = WAL;")
            if found := self._database.execute("PRAGMA user_version").fetchone()[0]:
                check_format(Path(self._name), found, FORMAT)
            else:
                self._database.executescript(_SCHEMA)

    def survive_power_cuts(self, wanted: bool) -> None:
        """Whether each commit waits for the disk. A commit survives the death of the process either way."""
        self._database.execute(f"PRAGMA synchronous = {'FULL' if wanted else 'NORMAL'}")

    def open_batch(
        self, batch: int, histories: Histories, k: int, continues: bool
    ) -> tuple[int, list[tuple[Ints, Ints]]]:
        """Enter a batch, or find it again. Returns the calls charged to it so far, and its rows and lists on record."""
        question = k, continues, _blob(histories.lengths), _blob(histories.items)
        with self._errors():
            run = self._database.execute
            known = run("SELECT k, continues, lengths, items FROM batches WHERE id = ?", [batch]).fetchone()
            if known is None:
                run("INSERT INTO batches VALUES (?, ?, ?, ?, ?)", [batch, *question])
                run("INSERT INTO charges VALUES (?, 0)", [batch])
                return 0, []
            if known != question:
                raise RecwardenError(f"{self._name} holds other calls than this run makes: choose another folder")
            answers: list[tuple[Ints, Ints]] = [
                (np.frombuffer(rows, _INTEGERS), np.frombuffer(lists, _INTEGERS).reshape(-1, k))
                for rows, lists in run("SELECT rows, lists FROM answers WHERE batch = ?", [batch])
            ]
            return run("SELECT calls FROM charges WHERE batch = ?", [batch]).fetchone()[0], answers

    def charge(self, batch: int, calls: int, *, commit: bool) -> None:
        with self._errors():
            self._database.execute("UPDATE charges SET calls = calls + ? WHERE batch = ?", [calls, batch])
            if commit:
                self._database.commit()

    def record(self, batch: int, rows: Ints, lists: Ints) -> None:
        with self._errors():
            self._database.execute("INSERT INTO answers VALUES (?, ?, ?)", [batch, _blob(rows), _blob(lists)])
            self._database.commit()

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise RecwardenError(f"cannot use the transcript {self._name}: {error}") from None
