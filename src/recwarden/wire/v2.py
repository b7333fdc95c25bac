"""The Open Inference Protocol (V2) of KServe, MLServer and Triton, with tensors as JSON."""

from math import prod
from typing import Any, Literal

from recwarden.wire.base import MAX_BATCH, Format, Query, by_item, by_rank, leaves
from recwarden.wire.documents import WireError, load, parse_path
from recwarden.wire.scores import look_like_scores

Tensor = dict[str, Any]


class V2Format(Format):
    """`history`, `k`, `answer` and `scores` name tensors. `k` may instead be a path such as `parameters.top_k`."""

    rectangular: Literal[True] = True
    integer_type: Literal["INT32", "INT64", "UINT32", "UINT64"] = "INT64"
    model_name: str = "recommender"
    """What a written answer calls its model."""

    @property
    def datatype(self) -> str:
        return self.integer_type if self.id_type == "integer" else "BYTES"

    def shows_scores(self, body: bytes, calls: int) -> bool:
        document = load(body)
        length = len(self._rows_for(document, calls)[0])
        return any(
            name == self.scores or look_like_scores(name, leaves(tensor.get("data")), length)
            for name, tensor in _tensors(document, "outputs").items()
            if name != self.answer
        )

    def _put_histories(self, rows: list[list[Any]]) -> Any:
        return {"inputs": [_filled({"name": self.history, "datatype": self.datatype}, rows)]}

    def _get_histories(self, document: Any) -> list[list[Any]]:
        return _rows(_named(document, "inputs", self.history))

    def _put_lists(self, document: Any, rows: list[list[Any]]) -> Any:
        document = document or {"model_name": self.model_name, "outputs": []}
        return _with_rows(document, "outputs", self.answer, self.datatype, rows)

    def _get_lists(self, document: Any, calls: int) -> list[list[Any]]:
        return _rows(_named(document, "outputs", self.answer), single=calls == 1)

    def _holds_more_than_ids(self, document: Any) -> bool:
        return len(_tensors(document, "outputs")) > 1

    def _asking_for_json(self, document: Any) -> Any:
        """Triton's client asks for binary tensors unless told otherwise, and reads JSON just as well."""

        def without(node: Any, flag: str) -> Any:
            if isinstance(node, dict) and isinstance(node.get("parameters"), dict) and flag in node["parameters"]:
                return node | {"parameters": node["parameters"] | {flag: False}}
            return node

        document = without(document, "binary_data_output")
        if isinstance(document.get("outputs"), list):
            return document | {"outputs": [without(output, "binary_data") for output in document["outputs"]]}
        return document

    def _rearrange(self, document: Any, sources: list[list[int | None]]) -> Any:
        shape = _named(document, "outputs", self.answer)["shape"]
        for name, tensor in _tensors(document, "outputs").items():
            if name == self.answer or tensor.get("shape") != shape:
                continue
            datatype = str(tensor.get("datatype"))
            rows = _rows(tensor, single=len(sources) == 1)
            if name == self.scores or look_like_scores(name, rows[0], len(rows[0])):
                rows = list(map(by_rank, rows, sources, strict=True))
            else:
                blank = {"BYTES": "", "BOOL": False}.get(datatype, 0)
                rows = [by_item(row, source, blank) for row, source in zip(rows, sources, strict=True)]
            document = _with_rows(document, "outputs", name, datatype, rows)
        return document

    def _put_number(self, document: Any, query: Query, field: str, number: int) -> tuple[Any, Query]:
        if not _names_a_tensor(field):
            return super()._put_number(document, query, field, number)
        # One row for each history, because servers that batch requests join every input along its first axis.
        given = _tensors(document, "inputs").get(field)
        count = sum(map(len, _rows(given))) if given else len(self._get_histories(document))
        return _with_rows(document, "inputs", field, self.integer_type, [[number]] * count), query

    def _find_numbers(self, document: Any, query: Query, field: str) -> list[Any]:
        if not _names_a_tensor(field):
            return super()._find_numbers(document, query, field)
        return leaves(_tensors(document, "inputs").get(field, {}).get("data"))


def _names_a_tensor(field: str) -> bool:
    return bool(field) and not field.startswith(("?", "parameters."))


def _tensors(document: Any, side: str) -> dict[str, Tensor]:
    names = parse_path(f"{side}[].name").get(document)
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise WireError(f"each of the {side} needs a name of its own")
    return dict(zip(names, document[side] or [], strict=True))


def _named(document: Any, side: str, name: str) -> Tensor:
    tensors = _tensors(document, side)
    if name not in tensors:
        raise WireError(f"the {side} hold no tensor {name!r}, only {[found[:40] for found in list(tensors)[:8]]}")
    return tensors[name]


def _rows(tensor: Tensor, *, single: bool = False) -> list[list[Any]]:
    """The rows of flat or nested data. A vector is one row, and so is a column if a `single` row is due."""
    name, shape, data = tensor["name"][:40], tensor.get("shape"), tensor.get("data")
    if not isinstance(data, list):
        raise WireError(f"the tensor {name!r} has no JSON data; binary tensors are not supported")
    if not isinstance(shape, list) or len(shape) > 3 or not all(type(size) is int and size >= 0 for size in shape):
        raise WireError(f"the tensor {name!r} needs a shape such as [histories, items]")
    flat = leaves(data) if data and isinstance(data[0], list) else data
    if prod(shape) != len(flat):
        raise WireError(f"the shape of the tensor {name!r} does not fit its {len(flat)} values")
    if len(shape) < 2 or (single and shape[1:] == [1]):
        return [flat]
    if shape[0] > MAX_BATCH:
        raise WireError(f"a tensor holds at most {MAX_BATCH} rows")
    width = prod(shape[1:])
    return [flat[row * width : (row + 1) * width] for row in range(shape[0])]


def _filled(tensor: Tensor, rows: list[list[Any]]) -> Tensor:
    """`tensor` with new rows, laid out as its old ones were."""
    widths = set(map(len, rows))
    if len(widths) > 1:
        raise ValueError("the rows of a tensor must be equally long")
    flat = [value for row in rows for value in row]
    old = tensor.get("shape", [0, 0])
    if len(old) < 2:
        return {**tensor, "shape": [len(flat)], "data": flat}
    if len(rows) == 1 and old[0] > 1:
        return {**tensor, "shape": [len(flat), 1], "data": flat}
    return {**tensor, "shape": [len(rows), max(widths, default=0)], "data": flat}


def _with_rows(document: Any, side: str, name: str, datatype: str, rows: list[list[Any]]) -> Any:
    tensors = _tensors(document, side)
    tensors[name] = _filled(tensors.get(name, {"name": name, "datatype": datatype}), rows)
    return {**document, side: list(tensors.values())}
