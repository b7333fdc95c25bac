"""The semantic features of a call to a recommender. They come from the owner's log and the lists served."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from recwarden.data.histories import MISSING, Ints
from recwarden.detection.calls import RECENT, Calls, scramble
from recwarden.detection.evidence import Bools, Evidence, Floats, States, Vocabulary
from recwarden.detection.items import ItemStatistics, pair, run

_CONTEXT = 12
_TOP = 8
_TASTES = 4
_CALLS_AT_ONCE = 2048
_ONES = np.ones(RECENT, np.float32)
_FADING = 0.7 ** np.arange(_CONTEXT, dtype=np.float32)
VOLUMES = "calls", "unrelated histories"
Columns = dict[str, np.typing.NDArray[Any]]
"""A value for each call, under the words that an alarm uses for it."""


@dataclass(frozen=True)
class Features:
    items: ItemStatistics
    depth: int
    """The length of the lists that were served in fitting. A shorter list cannot tell that an item is unlisted."""

    @cached_property
    def state(self) -> np.dtype[np.void]:
        """An account's last call."""
        return np.dtype([("print", "i8"), ("recent", "i4", (4,)), ("list", "i4", (self.depth,)), ("height", "f4")])

    @property
    def vocabulary(self) -> Vocabulary:
        nothing = np.full((1, RECENT), MISSING)
        call = Calls(np.zeros(1, np.int64), np.ones(1, np.int64), nothing, nothing)
        return Vocabulary(tuple(self._describe(call, np.zeros(1, self.state))[1]), VOLUMES)

    def describe(self, calls: Calls, states: States) -> Evidence:
        """Updates `states`."""
        return self._describe(calls, states)[0]

    def describe_anew(self, calls: Calls) -> Evidence:
        """The evidence, if no account has called before."""
        states, parts = np.zeros(len(calls.distinct), self.state), []
        for start in range(0, len(calls), _CALLS_AT_ONCE):
            part = calls.take(slice(start, start + _CALLS_AT_ONCE))
            slots = np.searchsorted(calls.distinct, part.distinct)
            parts.append(self.describe(part, theirs := states[slots]))
            states[slots] = theirs
        return Evidence.concatenate(parts)

    def _describe(self, calls: Calls, states: States) -> tuple[Evidence, Columns]:
        recent, lists = calls.recent, calls.lists[:, : self.depth]
        if lists.shape[1] < self.depth:
            lists = np.pad(lists, ((0, 0), (0, self.depth - lists.shape[1])), constant_values=MISSING)
        last_print, last_recent = (
            calls.before(calls.prints, states["print"]),
            calls.before(recent[:, :4], states["recent"]),
        )
        known = last_print != 0
        unchanged = known & (recent[:, :4] == last_recent).all(1)
        # Where the last call's newest two items now stand. A client may skip calls, or send only a window.
        found = (recent[:, :-1] == last_recent[:, :1]) & (recent[:, 1:] == last_recent[:, 1:2]) & known[:, None]
        columns, points = self._content(recent)
        columns |= self._relation(calls, lists, found[:, 1], states)
        evidence = Evidence(
            accounts=calls.accounts,
            features=np.array(list(columns.values()), np.float32).T,
            telling=~unchanged & (recent[:, 0] != MISSING),
            volumes=np.array([last_print != calls.prints, ~found.any(1) & ~unchanged], np.float32).T,
            traces=np.where(recent[:, 2] == MISSING, 0, scramble(_runs(recent))),
            points=points,
            classes=np.zeros(len(calls), np.int8),
            suspects=np.zeros(len(calls), bool),
        )
        return evidence, columns

    def _content(self, recent: Ints) -> tuple[Columns, Floats]:
        """The features that the history alone decides, and its embedding."""
        items, newest, near = self.items, recent[:, :1], recent[:, 1:5]
        present = (recent != MISSING).astype(np.float32)
        lengths = _sums(present)
        earlier_steps = (lengths - 2).clip(1, _CONTEXT - 2)
        popularity = items.popularity.take(recent[:, :_CONTEXT])
        embedded = items.embeddings.take(recent[:, :_CONTEXT], axis=0)
        history = _FADING @ embedded / np.maximum(present[:, :_CONTEXT] @ _FADING, 1)[:, None]
        past = np.full(5, 0.2, np.float32) @ items.embeddings.take(recent[:, _CONTEXT::4], axis=0)
        likeness = _dots(embedded, embedded[:, 0])
        links = np.einsum("nij,nij->ni", embedded[:, 1:-1], embedded[:, 2:])
        plausibility = _dots(items.leads.take(near, axis=0), items.follows.take(recent[:, 0], axis=0))
        steps = items.steps.log_count(pair(recent[:, 1:_CONTEXT], recent[:, : _CONTEXT - 1])) * present[:, 1:_CONTEXT]
        together = (
            items.neighbours.log_count(pair(np.minimum(near, newest), np.maximum(near, newest))) * present[:, 1:5]
        )
        return {
            "the newest item's popularity": popularity[:, 0],
            "the popularity of the item before": popularity[:, 1],
            "the history's popularity": _sums(popularity) / lengths.clip(1, _CONTEXT),
            "the change in popularity from item to item": _sums(abs(popularity[:, 1:] - popularity[:, :-1])) / _CONTEXT,
            "the newest item's popularity as an opening": items.openings.take(recent[:, 0]),
            "the history's length": np.log(np.maximum(lengths, 1)),
            "the share of items that repeat": (recent[:, 1:] == newest).any(1),
            "the frequency of the last step": steps[:, 0],
            "the frequency of the step before": steps[:, 1],
            "the frequency of the history's steps": _sums(steps[:, 1:]) / earlier_steps,
            "the frequency of the step that skips an item": items.steps.log_count(pair(recent[:, 2], recent[:, 0]))
            * present[:, 2],
            **{
                f"the newest item's co-occurrence with the item {back + 1} before": together[:, back]
                for back in range(4)
            },
            "the share of runs that are also in the log": np.sign(items.runs.log_count(_runs(recent))) * present[:, 2],
            "the plausibility of the last step": plausibility[:, 0],
            "the plausibility of the step that skips an item": plausibility[:, 1],
            "the plausibility of the last steps": _sums(plausibility) / 4,
            "the newest item's likeness to the item before": likeness[:, 1],
            "the newest item's likeness to the item 2 before": likeness[:, 2],
            "the newest item's likeness to the recent items": _sums(likeness[:, 1:5]) / 4,
            "the newest item's likeness to the history": _sums(likeness[:, 1:]) / _CONTEXT,
            "the newest item's likeness to the nearest in the history": likeness[:, 1:].max(1),
            "the newest item's likeness to the older history": np.einsum("ij,ij->i", embedded[:, 0], past),
            "the recent history's likeness to the older": np.einsum("ij,ij->i", history, past),
            "the likeness of the two items before": links[:, 0],
            "the likeness of neighbours in the history": _sums(links) / earlier_steps,
            **{
                f"the history's taste number {axis + 1}": history[:, axis]
                for axis in range(min(_TASTES, history.shape[1]))
            },
        }, history

    def _relation(self, calls: Calls, lists: Ints, adds_one: Bools, states: States) -> Columns:
        """How the call stands to the list that its history's last call got."""
        newest, last, embeddings = calls.recent[:, 0], calls.before(lists, states["list"]), self.items.embeddings
        ranked, ranks = adds_one & (last[:, -1] != MISSING), (last == newest[:, None]).argmax(1)
        listed = ranked & (last[np.arange(len(last)), ranks] == newest)
        height = listed * np.log((self.depth + 1) / (1 + ranks), dtype=np.float32)
        (old, _), (new, popularity) = self._top_of(last), self._top_of(lists)
        item = embeddings.take(newest, axis=0)
        return {
            "the share of calls that add one item to the last": ranked,
            "the share of items taken from the last list": listed,
            "the share of items taken from the top of the last list": listed & (ranks < 10),
            "the newest item's height in the last list": height,
            "the height of the item before in its list": calls.before(height, states["height"]),
            "the newest item's likeness to the last list": ranked * np.einsum("ij,ij->i", old, item),
            "the newest item's likeness to its own list": np.einsum("ij,ij->i", new, item),
            "the change from list to list": ranked * np.einsum("ij,ij->i", old - new, old - new),
            "the likeness of the list's items": np.einsum("ij,ij->i", new, new),
            "the list's popularity": popularity,
        }

    def _top_of(self, lists: Ints) -> tuple[Floats, Floats]:
        """The mean embedding and popularity of the known items at the top of each list."""
        top = lists[:, :_TOP]
        weights = (top != MISSING).astype(np.float32)
        weights /= np.maximum(_sums(weights), 1)[:, None]
        embedding = (weights[:, None] @ self.items.embeddings.take(top, axis=0))[:, 0]
        return embedding, _sums(weights * self.items.popularity.take(top))


def _runs(recent: Ints) -> Ints:
    return run(recent[:, 2], recent[:, 1], recent[:, 0])


def _sums(rows: Floats) -> Floats:
    """As a product, which is several times quicker than `sum` on short rows."""
    sums: Floats = rows @ _ONES[: rows.shape[1]]
    return sums


def _dots(vectors: Floats, others: Floats) -> Floats:
    """`[n, m]`, from `[n, m, width]` and `[n, width]`."""
    dots: Floats = (vectors @ others[..., None])[..., 0]
    return dots
