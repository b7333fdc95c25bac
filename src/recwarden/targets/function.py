"""A Python function as a target."""

import inspect
import traceback
from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any

from recwarden.data.catalogue import Catalogue
from recwarden.data.histories import Histories, Ints
from recwarden.errors import RecwardenError
from recwarden.files import digest
from recwarden.targets.answers import AnswerReader
from recwarden.targets.base import Target

Recommend = Callable[[list[list[str]], int], Any]
"""`f(histories, k)`: one list of item ids, best first, for each history of item ids, oldest first."""


class FunctionTarget(Target):
    def __init__(self, function: Recommend, catalogue: Catalogue) -> None:
        name = getattr(function, "__qualname__", type(function).__qualname__)
        self.catalogue = catalogue
        self.description = f"the Python function {name}"
        self.identity = digest(["function", name, _source(function), catalogue.ids])
        self._function = function
        self._reader = AnswerReader(catalogue)

    def top_k(self, histories: Histories, k: int) -> Ints:
        with owners_code(self.description):
            answers = [self._ids(answer) for answer in self._function(self.catalogue.decode(histories), k)]
        if len(answers) != len(histories):
            raise RecwardenError(f"{self.description} returned {len(answers)} lists for {len(histories)} histories")
        return self._reader.encode(answers, k)

    def remarks(self) -> list[str]:
        return self._reader.remarks()

    def _ids(self, answer: Any) -> list[str]:
        if isinstance(answer, str | bytes | Mapping | Set | Integral | None):
            raise RecwardenError(f"{self.description} must return a list for each history, not {type(answer).__name__}")
        items = answer.tolist() if hasattr(answer, "tolist") else list(answer)
        if items and all(isinstance(item, tuple | list) and len(item) == 2 for item in items):
            self.exposes_scores = True
            items = [item for item, _ in items]
        for kind in set(map(type, items)):
            if not issubclass(kind, str | Integral):
                raise RecwardenError(f"{self.description} must return ids or (id, score) pairs, not {kind.__name__}")
        return list(map(str, items))


@contextmanager
def owners_code(subject: str) -> Iterator[None]:
    """Turn whatever the owner's code raises into one line that says where."""
    try:
        yield
    except RecwardenError:
        raise
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        elsewhere = frame.filename != __file__ and not isinstance(error, SyntaxError)
        place = f" at {Path(frame.filename).name}:{frame.lineno}" if elsewhere else ""
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise RecwardenError(f"{subject} failed{place} with {cause}") from error


def _source(function: Recommend) -> str:
    """The whole file, since a function's helpers and constants are as much the target as its own lines."""
    try:
        return "".join(inspect.findsource(function)[0])
    except OSError, TypeError:
        return ""
