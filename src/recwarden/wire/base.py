"""What every wire format can do, and what the formats share: the spelling of ids, padding, and k."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from recwarden.errors import RecwardenError
from recwarden.settings import Settings
from recwarden.wire.documents import WireError, dump, keys_of, load, parse_path

Lists = Sequence[Sequence[str]]
Query = tuple[tuple[str, str], ...]

_MOST_LEVELS = 5
MAX_BATCH = 4096
"""The most histories that one request may hold."""


@dataclass(frozen=True)
class Request:
    body: bytes
    query: Query = ()

    @cached_property
    def document(self) -> Any:
        return load(self.body)


@dataclass(frozen=True)
class Question:
    """What a request asks. Each history is one call, and runs oldest first without padding."""

    histories: list[list[str]]
    k: int | None
    """None leaves the length to the server. Where rows ask for different lengths, the greatest."""
    offset: int = 0
    """How many of the best items to skip."""

    def tops_in(self, lists: list[list[str]]) -> list[list[str]]:
        """The answers from their best items on. A later page shows none of those."""
        return [[] for _ in lists] if self.offset else lists


class Format(Settings, ABC):
    """How one API spells calls and lists. Ids are text on this side of it. An unreadable body raises `WireError`."""

    history: str
    answer: str
    scores: str = ""
    k: str = ""
    """A field path, or `?name` for a query parameter. Empty if the server fixes the length."""
    offset: str = ""
    fixed: dict[str, JsonValue] = Field(default_factory=dict)
    """Field paths, and the constants that each request carries there."""
    id_type: Literal["text", "integer"] = "text"
    newest_first: bool = False
    max_length: int | None = Field(None, ge=1)
    rectangular: bool = False
    """Whether the rows of a batch must be equally long, as in a tensor."""
    pad_id: int | str | None = None
    pad_side: Literal["left", "right"] = "left"

    @model_validator(mode="after")
    def _check_shared_fields(self) -> Self:
        for path in (self.k, self.offset, *dict(_flatten(self.fixed))):
            if path:
                parse_path(path)
        if self.id_type == "integer" and self.pad_id is not None and not _is_integer(str(self.pad_id)):
            raise ValueError("pad_id must be a whole number when id_type is 'integer'")
        return self

    @property
    def batches(self) -> bool:
        """Whether a request can hold several histories."""
        return True

    @property
    def needs_equal_lengths(self) -> bool:
        return self.rectangular and self.pad_id is None

    def check_ids(self, ids: Iterable[str]) -> None:
        """Refuse a catalogue whose ids would not survive the trip."""
        for item in ids:
            if self.id_type == "integer" and not _is_integer(item):
                raise RecwardenError(f"id_type is 'integer', but the item id {item!r} is not a plain whole number")
            if self.pad_id is not None and item == str(self.pad_id):
                raise RecwardenError(f"pad_id {item} is also the id of an item")

    def write_request(self, histories: Lists, k: int) -> Request:
        rows = [list(history[-self.max_length :] if self.max_length else history) for history in histories]
        rows = [self._spell(row[::-1] if self.newest_first else row) for row in rows]
        if self.pad_id is not None:
            rows = _pad(rows, self._spell([str(self.pad_id)])[0], self.pad_side, self.max_length)
        document, query = self._put_number(self._put_histories(rows), (), self.k, k)
        for path, value in _flatten(self.fixed):
            document = parse_path(path).put_everywhere(document, value)
        return Request(dump(document), query)

    def read_request(self, request: Request) -> Question:
        document = request.document
        rows = self._get_histories(document)
        if len(rows) > MAX_BATCH:
            raise WireError(f"a request holds at most {MAX_BATCH} histories")
        return Question(
            [self._read_ids(row[::-1] if self.newest_first else row) for row in rows],
            self._read_number(document, request.query, self.k),
            self._read_number(document, request.query, self.offset) or 0,
        )

    def refuse_other_cases(self, request: Request) -> None:
        """Some servers match names whatever their case, and would read another history or length than this does."""
        ours, document = _names_in(self.k, self.offset), request.document
        objects = [document] if type(document) is dict and request.body.count(b"{") == 1 else keys_of(document)
        for names in (*objects, dict(request.query)) if request.query else objects:
            if len(set(map(str.casefold, spellings := ours.union(names)))) < len(spellings):
                raise WireError("a name differs from another, or from the expected one, only in case")

    def rewrite_request(self, request: Request, k: int | None) -> Request:
        """The same request, but for the best `k` items, with none skipped. Without `k` its length stays.

        The body is written anew, so that a key given twice cannot mean one thing here and another to the server.
        """
        document, query = self._asking_for_json(request.document), request.query
        if k is not None:
            document, query = self._put_number(document, query, self.k, k)
        if self._read_number(document, query, self.offset):
            document, query = self._put_number(document, query, self.offset, 0)
        return Request(dump(document), query)

    def write_answer(self, lists: Lists) -> bytes:
        return dump(self._put_lists(None, self._spell_lists(lists)))

    def read_answer(self, body: bytes, calls: int) -> list[list[str]]:
        """The list for each of the request's `calls` histories, best first, without padding."""
        return self.lists_in(load(body), calls)

    def lists_in(self, document: Any, calls: int) -> list[list[str]]:
        return [self._read_ids(row) for row in self._rows_for(document, calls)]

    def rewrite_answer(self, document: Any, lists: Lists) -> bytes:
        """The same answer, but with `lists`.

        What the server said of an item moves with that item. Scores stay with their rank, so that they do not give
        the former order away.
        """
        spelt = self._spell_lists(lists)
        if self._holds_more_than_ids(document):
            ranks = [
                {item: rank for rank, value in enumerate(row) if (item := _as_text(value)) not in self._blanks}
                for row in self._rows_for(document, len(lists))
            ]
            sources = [[rank.get(str(value)) for value in row] for rank, row in zip(ranks, spelt, strict=True)]
            document = self._rearrange(document, sources)
        return dump(self._put_lists(document, spelt))

    @abstractmethod
    def shows_scores(self, body: bytes, calls: int) -> bool:
        """Whether an answer gives a score for each item, whether or not `scores` says where."""

    @abstractmethod
    def _put_histories(self, rows: list[list[Any]]) -> Any: ...

    @abstractmethod
    def _get_histories(self, document: Any) -> list[list[Any]]: ...

    @abstractmethod
    def _put_lists(self, document: Any, rows: list[list[Any]]) -> Any: ...

    @abstractmethod
    def _get_lists(self, document: Any, calls: int) -> list[list[Any]]: ...

    @abstractmethod
    def _rearrange(self, document: Any, sources: list[list[int | None]]) -> Any:
        """Move what stands beside the ids. `sources` holds each item's former rank, or None if it is new."""

    @abstractmethod
    def _holds_more_than_ids(self, document: Any) -> bool:
        """Whether `_rearrange` has anything to move."""

    def _asking_for_json(self, document: Any) -> Any:
        return document

    @property
    def _blanks(self) -> tuple[str, ...]:
        return ("",) if self.pad_id is None else ("", str(self.pad_id))

    def _rows_for(self, document: Any, calls: int) -> list[list[Any]]:
        rows = self._get_lists(document, calls)
        if len(rows) != calls:
            raise WireError(f"{self.answer} holds {len(rows)} lists for {calls} histories")
        return rows

    def _spell(self, ids: Sequence[str]) -> list[Any]:
        return list(map(int, ids) if self.id_type == "integer" else ids)

    def _spell_lists(self, lists: Lists) -> list[list[Any]]:
        rows = [self._spell(row) for row in lists]
        if not self.rectangular:
            return rows
        nothing = "-1" if self.id_type == "integer" else ""
        return _pad(rows, self._spell([nothing if self.pad_id is None else str(self.pad_id)])[0], "right")

    def _read_ids(self, values: list[Any]) -> list[str]:
        try:
            "".join(ids := values)  # The quickest test that all are text.
        except TypeError:
            ids = list(map(str if set(map(type, values)) == {int} else _as_text, values))
        if all(ids) and (self.pad_id is None or str(self.pad_id) not in ids):
            return ids
        blanks = self._blanks
        return [item for item in ids if item not in blanks]

    def _put_number(self, document: Any, query: Query, field: str, number: int) -> tuple[Any, Query]:
        if field.startswith("?"):
            return document, (*(pair for pair in query if pair[0] != field[1:]), (field[1:], str(number)))
        return parse_path(field).put_everywhere(document, number) if field else document, query

    def _find_numbers(self, document: Any, query: Query, field: str) -> list[Any]:
        if field.startswith("?"):
            return [int(value) if _is_integer(value) else value for name, value in query if name == field[1:]]
        return leaves(parse_path(field).get(document, required=False))

    def _read_number(self, document: Any, query: Query, field: str) -> int | None:
        greatest = None
        for number in self._find_numbers(document, query, field) if field else ():
            if number is not None:
                if type(number) is not int or number < 0:
                    raise WireError(f"{field} must be a whole number, 0 or more")
                greatest = max(number, greatest or 0)
        return greatest


def leaves(nested: Any) -> list[Any]:
    """The values of evenly nested lists, in order. Each level costs one pass over what is left."""
    if type(nested) is not list:
        return [nested]
    values = [nested]
    for _ in range(_MOST_LEVELS):
        if list not in set(map(type, values)):
            return values
        values = [inner for value in values for inner in (value if type(value) is list else (value,))]
    raise WireError(f"lists are nested at most {_MOST_LEVELS - 1} deep here")


@cache
def _names_in(*fields: str) -> frozenset[str]:
    return frozenset(step for field in fields if field for step in parse_path(field.lstrip("?")).steps)


def by_item(row: list[Any], sources: list[int | None], new: Any = None) -> list[Any]:
    """The values of `row`, each moved to its item's new rank."""
    return [new if source is None or source >= len(row) else row[source] for source in sources]


def by_rank(row: list[Any], sources: list[int | None]) -> list[Any]:
    """The values of `row` where they were, cut or stretched to the new list's length."""
    return (row + (row[-1:] or [0.0]) * len(sources))[: len(sources)]


def _as_text(value: Any) -> str:
    if value is None or type(value) is str:
        return value or ""
    # A model whose outputs are all floats spells item 356 as 356.0.
    if type(value) is int or (type(value) is float and value.is_integer()):
        return str(int(value))
    raise WireError("an item id must be text or a whole number; is the path complete, and does it lead to ids?")


def _is_integer(text: str) -> bool:
    return len(text) <= 20 and text.removeprefix("-").isdecimal() and str(int(text)) == text


def _pad(rows: list[list[Any]], pad: Any, side: str, width: int | None = None) -> list[list[Any]]:
    width = width or max(map(len, rows), default=0)
    return [[pad] * (width - len(row)) + row if side == "left" else row + [pad] * (width - len(row)) for row in rows]


def _flatten(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads an unquoted `a.b = 1` as nested tables. It means the same as the path."""
    for key, value in table.items():
        if isinstance(value, dict) and value:
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
