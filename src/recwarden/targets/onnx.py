"""An ONNX file as a target. The file says nothing of ids or padding, so its owner does."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeInt, PositiveInt

from recwarden.data.catalogue import Catalogue
from recwarden.data.histories import MISSING, Histories, Ints
from recwarden.errors import RecwardenError, one_line_errors
from recwarden.files import digest
from recwarden.settings import Settings
from recwarden.targets.base import SCORES_AT_ONCE, Target
from recwarden.targets.items import read_items
from recwarden.targets.model_files import beside, content_digest

_NUMPY_NAMES = {"float": "float32", "double": "float64"}


class OnnxSettings(Settings):
    file: str
    items: str
    first_index: NonNegativeInt = 0
    placeholders: tuple[str, ...] = ()
    """Entries of the item list that are no items, such as a mask token."""
    pad_id: int
    pad_side: Literal["left", "right"]
    max_length: PositiveInt | None = None
    append_id: int | None = None
    """A token that follows every history, as BERT4Rec's mask does."""
    mask_input: str | None = None
    mask_marks: Literal["items", "padding"] = "items"
    length_input: str | None = None
    output: str | None = None
    filter_seen: bool = False


class _Graph:
    """Feeds rows of the model's own indices to the file, in the types and sizes that it declares."""

    def __init__(self, path: Path, settings: OnnxSettings) -> None:
        self._name, self._settings = path.name, settings
        self._session = _load(path)
        self._inputs = {node.name: node for node in self._session.get_inputs()}
        outputs = [node.name for node in self._session.get_outputs()]
        named = {settings.mask_input, settings.length_input} - {None}
        unnamed = self._inputs.keys() - named
        if not named <= self._inputs.keys() or len(unnamed) != 1:
            raise RecwardenError(
                f"{path.name} has the inputs {', '.join(self._inputs)}. One takes the history: "
                "name each other one as mask_input or length_input"
            )
        if settings.output not in outputs and (settings.output or len(outputs) > 1):
            raise RecwardenError(f"{path.name} has the outputs {', '.join(outputs)}: set output to the scores")
        self._output = settings.output or outputs[0]
        self._history_input = unnamed.pop()
        shape = [size if isinstance(size, int) else None for size in self._inputs[self._history_input].shape]
        if len(shape) not in (0, 2):
            raise RecwardenError(f"{path.name}: the input {self._history_input} must have the shape [batch, length]")
        fixed_rows, fixed_length = shape or (None, None)
        if fixed_length and settings.max_length not in (None, fixed_length):
            raise RecwardenError(f"max_length is {settings.max_length}, but {path.name} takes {fixed_length} items")
        if not (length := fixed_length or settings.max_length):
            raise RecwardenError(f"{path.name} takes histories of any length: set max_length to that of its training")
        self._length, self._fixed_rows = length, fixed_rows
        trial = self._run(Histories.from_lists([[settings.first_index]]))[0]
        if trial.dtype.kind != "f" or trial.shape[:-1] not in ((), (1,), (length,)) or not trial.ndim:
            raise RecwardenError(
                f"{path.name}: the output {self._output} must hold scores, as [batch, items] or "
                f"[batch, length, items], not {trial.dtype} {['batch', *trial.shape]}"
            )
        self.width: int = trial.shape[-1]
        self.rows_at_once = fixed_rows or max(1, SCORES_AT_ONCE // trial.size)

    def scores(self, tokens: Histories) -> NDArray[np.floating[Any]]:
        """`[len(tokens), width]`, for at most `rows_at_once` histories."""
        if (extra := self._settings.append_id) is not None:
            tokens = Histories.from_lengths(np.insert(tokens.items, tokens.offsets[1:], extra), tokens.lengths + 1)
        tokens = tokens.last(self._length)
        scores = self._run(tokens)
        if scores.ndim == 2:
            return scores
        at_the_end = self._settings.pad_side == "left" or scores.shape[1] == 1
        return np.asarray(scores[np.arange(len(tokens)), -1 if at_the_end else tokens.lengths - 1])

    def _run(self, tokens: Histories) -> NDArray[np.floating[Any]]:
        settings, rows = self._settings, len(tokens)
        tokens = tokens.take(np.arange(self._fixed_rows or rows) % rows)
        filled = np.arange(self._length) < tokens.lengths[:, None]
        filled = filled[:, ::-1] if settings.pad_side == "left" else filled
        padded = np.full(filled.shape, settings.pad_id)
        padded[filled] = tokens.items
        feeds: dict[str, NDArray[Any]] = {self._history_input: padded}
        if settings.mask_input:
            feeds[settings.mask_input] = filled if settings.mask_marks == "items" else ~filled
        if settings.length_input:
            column = len(self._inputs[settings.length_input].shape) == 2
            feeds[settings.length_input] = tokens.lengths[:, None] if column else tokens.lengths
        try:
            typed = {name: np.ascontiguousarray(feed, _dtype(self._inputs[name].type)) for name, feed in feeds.items()}
            return np.asarray(self._session.run([self._output], typed)[0])[:rows]
        except Exception as error:  # onnxruntime's errors share no other base.
            cause = " ".join(str(error).split())
            raise RecwardenError(f"{self._name} failed. Check pad_id, max_length and the item list: {cause}") from None


class OnnxTarget(Target):
    def __init__(self, path: Path, indices: dict[str, int], settings: OnnxSettings, known: Catalogue) -> None:
        """`indices` maps each entry of the item list to the model's index. `known` holds ids that are surely items."""
        self.identity = digest(["onnx", content_digest(path), indices, settings.model_dump(exclude={"file", "items"})])
        self.description = f"the ONNX model {path.name}"
        self._graph = _Graph(path, settings)
        self._filter_seen = settings.filter_seen
        items = _real_items(indices, settings, known, self._graph.width)
        self.catalogue = Catalogue(tuple(sorted(items)))
        self._tokens = np.array([items[item] for item in self.catalogue.ids])

    def top_k(self, histories: Histories, k: int) -> Ints:
        lists = np.full((len(histories), k), MISSING, np.int32)
        depth = min(k, len(self.catalogue))
        for start in range(0, len(histories), self._graph.rows_at_once):
            rows = slice(start, start + self._graph.rows_at_once)
            batch = histories.take(rows)
            scores = self._graph.scores(Histories(self._tokens[batch.items], batch.offsets))
            costs = -scores.take(self._tokens, axis=1)
            if np.isnan(costs).any():
                raise RecwardenError(f"{self.description} gave NaN scores. Check pad_id, pad_side and mask_marks")
            if self._filter_seen:
                costs[batch.rows, batch.items] = np.inf
            best = np.argpartition(costs, depth - 1)[:, :depth]
            best = np.take_along_axis(best, np.lexsort((best, np.take_along_axis(costs, best, 1))), 1)
            lists[rows, :depth] = np.where(np.take_along_axis(costs, best, 1) < np.inf, best, MISSING)
        return lists


def open_onnx(table: dict[str, Any], toml: Path, known: Catalogue, *, filter_seen: bool) -> Target:
    with one_line_errors(str(toml)):
        settings = OnnxSettings(**(table | {"filter_seen": True} if filter_seen else table))
    indices = read_items(beside(toml, settings.items), first_index=settings.first_index)
    return OnnxTarget(beside(toml, settings.file), indices, settings, known)


def _real_items(indices: dict[str, int], settings: OnnxSettings, known: Catalogue, width: int) -> dict[str, int]:
    items = {item: index for item, index in indices.items() if item not in settings.placeholders}
    for item, index in list(items.items()):
        if index not in (settings.pad_id, settings.append_id):
            continue
        # A model that is told where the padding is, and has no score to spare, can pad with any index.
        masked = (settings.mask_input or settings.length_input) and width == len(indices)
        if item not in known.index:
            del items[item]
        elif index != settings.pad_id or not masked:
            key = "pad_id" if index == settings.pad_id else "append_id"
            raise RecwardenError(
                f"wrong padding: {key} is {index}, which is the index of the real item {item!r}. Correct {key} or, "
                "if the model keeps its first indices for padding, set first_index"
            )
    if not items or max(items.values()) >= width:
        raise RecwardenError(
            f"wrong id map: the item list has {len(items):,} items and ends at index "
            f"{max(items.values(), default=0):,}, but the model gives {width:,} scores"
        )
    return items


def _dtype(onnx_type: str) -> str:
    name = onnx_type.removeprefix("tensor(").removesuffix(")")
    return _NUMPY_NAMES.get(name, name)


def _load(path: Path) -> Any:
    try:
        import onnxruntime
    except ImportError:
        raise RecwardenError("an ONNX target needs onnxruntime: pip install onnxruntime") from None
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # Every failure is raised as well.
    try:
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise RecwardenError(f"cannot load {path} as ONNX: {' '.join(str(error).split())}") from None
