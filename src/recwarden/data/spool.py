"""Rows that may outgrow memory."""

import tempfile
import weakref
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from recwarden.data.histories import Ints


class Spool:
    """A table that grows at its end, in a nameless file that is gone when the last view of it is.

    >>> spool = Spool(2, np.int16)
    >>> spool.append(np.array([[1, 2], [3, 4]]))
    >>> spool.view()[1].tolist()
    [3, 4]
    """

    def __init__(self, width: int, dtype: DTypeLike, folder: Path | None = None) -> None:
        self._none = np.empty((0, width), dtype)
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._rows = 0

    def __len__(self) -> int:
        return self._rows

    def append(self, rows: Ints) -> None:
        self._file.seek(0, 2)
        self._file.write(np.ascontiguousarray(rows, self._none.dtype).data)
        self._rows += len(rows)

    def view(self) -> Ints:
        """The rows so far, read-only. The system keeps in memory only as many as there is room for."""
        if not self._rows:
            return self._none
        self._file.flush()
        return np.asarray(np.memmap(self._file, self._none.dtype, "r", shape=(self._rows, self._none.shape[1])))
