"""How well a model predicts next items. A tied or NaN score never counts in the model's favour."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from recwarden.data.histories import MISSING, Ints
from recwarden.data.splits import Cases
from recwarden.models.recommender import Recommender
from recwarden.models.scoring import scores_of, top_lists
from recwarden.seeds import stream

CUTOFF = 10
NEGATIVES = 100

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Verdicts:
    """What a model made of each case."""

    lists: Ints
    """`[cases, 10]`. An item that ties with the one after it is `MISSING`: its place is an accident."""
    sampled_ranks: Floats | None = None
    """The truth's rank from 0 among 100 uniform negatives, or infinity."""


def judge(model: Recommender, cases: Cases) -> Verdicts:
    states, seen = model.states(cases.histories), cases.histories if model.filter_seen else None
    best = top_lists(model.network, states, seen, CUTOFF + 1)
    items = np.hstack([best, cases.truths[:, None], negatives(cases, len(model.catalogue))])
    scores = scores_of(model.network, states, items, seen).cpu().numpy()
    listed, truth, rivals = np.split(scores, [CUTOFF + 1, CUTOFF + 2], axis=1)
    lists = np.where(listed[:, :-1] != listed[:, 1:], best[:, :-1], MISSING)
    return Verdicts(lists, np.where(np.isfinite(truth[:, 0]), (~(truth > rivals)).sum(1), np.inf))


def negatives(cases: Cases, items: int) -> Ints:
    """`[cases, 100]` uniform items that are neither in the history nor the truth, the same for every model."""
    rng = stream(0, "negatives")
    offsets = np.arange(len(cases))[:, None] * items
    seen = np.sort(np.append(cases.histories.rows * items + cases.histories.items, len(cases) * items))
    drawn = np.empty((len(cases), NEGATIVES), np.int64)
    rows, columns = np.indices(drawn.shape).reshape(2, -1)
    # A user who has seen nearly everything keeps some seen items as negatives, rather than hold up the draw.
    for _ in range(20):
        drawn[rows, columns] = fresh = (cases.truths[rows] + rng.integers(1, items, len(rows))) % items
        keys = offsets[rows, 0] + fresh
        clash = seen[np.searchsorted(seen, keys)] == keys
        rows, columns = rows[clash], columns[clash]
    return drawn


def ranks_in(lists: Ints, truths: Ints) -> Floats:
    """Each truth's place in its list, from 0, or infinity."""
    found = lists == truths[:, None]
    return np.where(found.any(1), found.argmax(1), np.inf)


def recall(ranks: Floats) -> float:
    return float(np.mean(ranks < CUTOFF))


def gains(ranks: Floats) -> Floats:
    """Each case's NDCG@10."""
    return (ranks < CUTOFF) / np.log2(ranks + 2)


def ndcg(ranks: Floats) -> float:
    return float(gains(ranks).mean())


def overlaps(reference: Ints, lists: Ints, depth: int) -> Floats:
    """For each row, the share of the reference's first `depth` items that are among as many first items of `lists`.

    Rows whose reference is empty are left out.
    """
    reference, lists = reference[:, :depth], lists[:, :depth]
    wanted = reference != MISSING
    sizes = wanted.sum(1)
    offered = np.where(np.arange(lists.shape[1]) < sizes[:, None], lists, MISSING)
    found = (reference[:, :, None] == offered[:, None]).any(2) & wanted
    shares: Floats = found.sum(1)[sizes > 0] / sizes[sizes > 0]
    return shares
