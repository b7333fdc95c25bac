"""Any JSON API, described by the paths to its fields."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal, Self

from pydantic import model_validator

from recwarden.wire.base import Format, by_item, by_rank
from recwarden.wire.documents import EACH, FieldPath, WireError, load, parse_path
from recwarden.wire.scores import look_like_scores


class FieldFormat(Format):
    """`history` and `answer` lead to item ids: through one `[]` if a request is one call, or two if it is a batch."""

    time: str = ""
    """The time of each event, for a server that orders a history by it."""
    time_type: Literal["iso", "seconds", "milliseconds"] = "iso"
    beside: tuple[str, ...] = ()
    """Arrays in the answer that run parallel to the ids, such as titles. Only rewriting needs them."""

    @model_validator(mode="after")
    def _check_paths(self) -> Self:
        depth = parse_path(self.history).depth
        if depth not in (1, 2):
            raise ValueError("history needs one [] for one history a request, as in 'items[]', or two for a batch")
        for path in (self.answer, *filter(None, (self.scores, self.time, *self.beside))):
            if parse_path(path).depth != depth:
                raise ValueError(f"the path {path!r} must have as many [] as history, {self.history!r}")
        try:
            self.write_request([["1"]], 1)
        except WireError as error:
            raise ValueError(f"the request's paths contradict each other: {error}") from None
        return self

    @property
    def batches(self) -> bool:
        return parse_path(self.history).depth == 2

    def shows_scores(self, body: bytes, calls: int) -> bool:
        document = load(body)
        length = next((len(row) for row in self._get_lists(document, calls) if row), 0)
        columns = defaultdict(list)
        for steps, value in _fields(document):
            columns[str(FieldPath(steps))].append(value)
        return any(
            path == self.scores or look_like_scores(path, values, length)
            for path, values in columns.items()
            if path != self.answer
        )

    def _put_histories(self, rows: list[list[Any]]) -> Any:
        document = self._put_rows(None, parse_path(self.history), rows)
        if not self.time:
            return document
        now = int(time.time())
        times = [[self._spell_time(now - age) for age in range(len(row))] for row in rows]
        return self._put_rows(document, parse_path(self.time), times if self.newest_first else [t[::-1] for t in times])

    def _get_histories(self, document: Any) -> list[list[Any]]:
        rows = self._get_rows(document, parse_path(self.history))
        if not self.time:
            return rows
        times = self._get_rows(document, parse_path(self.time), required=False)
        if list(map(len, times)) != list(map(len, rows)):
            raise WireError(f"{self.time} must hold one time for each event")
        orders = [
            sorted(range(len(row)), key=list(map(read_time, row)).__getitem__, reverse=self.newest_first)
            for row in times
        ]
        return [[row[position] for position in order] for row, order in zip(rows, orders, strict=True)]

    def _put_lists(self, document: Any, rows: list[list[Any]]) -> Any:
        return self._put_rows(document, parse_path(self.answer), rows)

    def _get_lists(self, document: Any, calls: int) -> list[list[Any]]:
        return self._get_rows(document, parse_path(self.answer))

    def _holds_more_than_ids(self, document: Any) -> bool:
        if not self.answer.endswith(EACH) or self.scores or self.beside:
            return True
        only_ids = "." not in self.answer and (type(document) is list or len(document) == 1)
        return not only_ids and bool(self._beside_ids(document))

    def _beside_ids(self, document: Any) -> list[FieldPath]:
        """The paths to other values that lie in as many arrays as the ids do, or in more."""
        answer = parse_path(self.answer)
        return [
            path
            for steps in _first_fields(document)
            if (path := FieldPath(steps)).depth >= answer.depth and path != answer
        ]

    def _rearrange(self, document: Any, sources: list[list[int | None]]) -> Any:
        """Arrays as long as the lists move too, declared or not: left whole, they would give the former list away."""
        lengths = list(map(len, self._get_lists(document, len(sources))))
        arrays = dict.fromkeys(parse_path(path).elements for path in (self.answer, *self.beside))
        scores = dict.fromkeys([parse_path(self.scores)] if self.scores else [])
        for path in self._beside_ids(document):
            array = path
            while array.elements.depth > parse_path(self.answer).depth:
                array = FieldPath(array.elements.steps[:-1])
            with suppress(WireError):
                if list(map(len, self._get_rows(document, array.elements))) == lengths:
                    arrays[array.elements] = None
                    if path == array and look_like_scores(str(path), self._get_rows(document, path)[0], lengths[0]):
                        scores[path] = None
        moves: list[tuple[FieldPath, Any]] = [
            *((path, by_item) for path in arrays),
            *((path, by_rank) for path in scores),
        ]
        rearranged = document
        for path, move in moves:
            rows = self._get_rows(document, path, required=False)
            if len(rows) == len(sources):
                rearranged = self._put_rows(rearranged, path, list(map(move, rows, sources, strict=True)))
        return rearranged

    def _get_rows(self, document: Any, path: FieldPath, *, required: bool = True) -> list[list[Any]]:
        values: list[Any] = path.get(document, required=required)
        return values if self.batches else [values]

    def _put_rows(self, document: Any, path: FieldPath, rows: list[list[Any]]) -> Any:
        if not self.batches and len(rows) != 1:
            raise ValueError(f"{path} holds one row, not {len(rows)}")
        return path.put(document, rows if self.batches else rows[0])

    def _spell_time(self, seconds: int) -> int | str:
        if self.time_type == "iso":
            return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        return seconds * 1000 if self.time_type == "milliseconds" else seconds


def read_time(value: Any) -> float:
    """An event without a time is the oldest."""
    if value is None or value == "":
        return float("-inf")
    try:
        if isinstance(value, str):
            moment = datetime.fromisoformat(value)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        return float(value)
    except ValueError, TypeError, OverflowError:
        raise WireError("an event's time must be a number or an ISO 8601 date") from None


def _first_fields(node: Any, steps: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """The steps to each plain value, going only through the first element of an array that holds anything."""
    if isinstance(node, dict):
        for key, child in node.items():
            yield from _first_fields(child, (*steps, key))
    elif not isinstance(node, list):
        yield steps
    elif node:
        yield from _first_fields(next(filter(None, node), node[0]), (*steps, EACH))


def _fields(node: Any, steps: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Every plain value in a document, with the steps that lead to it."""
    if isinstance(node, dict):
        for key, child in node.items():
            yield from _fields(child, (*steps, key))
    elif isinstance(node, list):
        for child in node:
            yield from _fields(child, (*steps, EACH))
    else:
        yield steps, node
