"""The best items for a network's states, without ever holding the scores of many states for a huge catalogue."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from recwarden.data.histories import MISSING, Histories, Ints
from recwarden.models.devices import tile_size
from recwarden.models.network import HUGE_CATALOGUE, Network
from recwarden.models.ranking import best_items

_SCORES_PER_TILE = 2**21
_LEAST_ROWS = 32
_GROUP = 16
_ROWS_PER_SWEEP, _SCORES_PER_SWEEP_TILE = 256, 2**18
_LOOKED_UP_AT_ONCE = 2**13


@torch.no_grad()
def top_lists(network: Network, states: Tensor, seen: Histories | None, k: int) -> Ints:
    """`[states, k]`, without the items of `seen`."""
    lists = np.empty((len(states), k), np.int32)
    if network.shape.items <= max(HUGE_CATALOGUE, 8 * k * _GROUP):
        for rows, scores in score_tiles(network, states, seen):
            lists[rows] = best_items(scores, k)
        return lists
    for top in range(0, len(states), _ROWS_PER_SWEEP):
        rows = slice(top, top + _ROWS_PER_SWEEP)
        part = None if seen is None else seen.take(rows)
        # The k best items lie in the k groups with the highest maxima, so only those are scored again and ranked.
        groups = np.sort(best_items(_group_maxima(network, states[rows], part), k))
        items = (groups[:, :, None] * _GROUP + np.arange(_GROUP)).reshape(len(groups), -1)
        items[(items < 0) | (items >= network.shape.items)] = MISSING
        best = best_items(scores_of(network, states[rows], items, part), k)
        lists[rows] = np.where(best == MISSING, MISSING, np.take_along_axis(items, best, 1))
    return lists


@torch.no_grad()
def score_tiles(network: Network, states: Tensor, seen: Histories | None) -> Iterator[tuple[slice, Tensor]]:
    """All items' scores, a few rows at a time, with `seen` at minus infinity. Each tile overwrites the last."""
    height = max(_LEAST_ROWS, tile_size(_SCORES_PER_TILE, states) // network.shape.items)
    tile = states.new_empty(min(height, len(states)), network.shape.items)
    for top in range(0, len(states), height):
        rows = slice(top, min(top + height, len(states)))
        scores = network.scores(states[rows], out=tile[: rows.stop - top])
        if seen is not None:
            part = seen.take(rows)
            scores[network.tensor(part.rows), network.tensor(part.items)] = -torch.inf
        yield rows, scores


@torch.no_grad()
def scores_of(network: Network, states: Tensor, items: Ints, seen: Histories | None) -> Tensor:
    """Each state's scores for its row of `items`. `MISSING` and the items of `seen` get minus infinity."""
    barred, count = items == MISSING, network.shape.items
    if seen is not None:
        barred |= np.isin(np.arange(len(items))[:, None] * count + items, seen.rows * count + seen.items, kind="sort")
    height = max(1, tile_size(_LOOKED_UP_AT_ONCE, states) // items.shape[1])
    lookups = network.tensor(items).clamp(min=0)
    scores = network.bias_of(lookups)
    for part, state, out in zip(*(whole.split(height) for whole in (lookups, states, scores)), strict=True):
        out += network.embed(part).mul_(state[:, None]).sum(2)
    return scores.masked_fill_(torch.as_tensor(barred, device=scores.device), -torch.inf)


def onednn_products(vectors: Tensor, states: Tensor) -> Tensor:
    """`[vectors, states]`. oneDNN uses AVX-512 on AMD's processors too, which doubles the rate of torch's default.

    It compiles a kernel for each shape, so it pays only where one shape recurs many times.
    """
    if states.is_cpu and torch.backends.mkldnn.is_available():
        products: Tensor = torch.ops.mkldnn._linear_pointwise(vectors, states, None, "none", [], "")
        return products
    return vectors @ states.T


def _group_maxima(network: Network, states: Tensor, seen: Histories | None) -> Tensor:
    """`[states, groups]`: the best score in each run of `_GROUP` items, from tiles that stay in the cache."""
    items = network.shape.items
    span = max(1, tile_size(_SCORES_PER_SWEEP_TILE, states) // (len(states) * _GROUP)) * _GROUP
    starts = np.arange(0, items + span, span)
    maxima = states.new_empty((len(starts) - 1) * span // _GROUP, len(states))
    if seen is not None:
        order = np.argsort(seen.items)
        hidden = network.tensor((seen.items[order] % span).astype(np.int64) * len(states) + seen.rows[order])
        bounds = np.searchsorted(seen.items[order], starts)
    parts = zip(network.vectors.split(span), network.biases.split(span), maxima.split(span // _GROUP), strict=True)
    for index, (vectors, biases, out) in enumerate(parts):
        tile = onednn_products(vectors, states).add_(biases)
        if len(vectors) < span:
            tile = torch.nn.functional.pad(tile, (0, 0, 0, span - len(vectors)), value=-torch.inf)
        if seen is not None:
            tile.view(-1).index_fill_(0, hidden[bounds[index] : bounds[index + 1]], -torch.inf)
        torch.amax(tile.view(-1, _GROUP, len(states)), 1, out=out)
    # A NaN hides the other scores of its group, so that group is looked at again.
    return maxima.T.contiguous().nan_to_num_(torch.inf, torch.inf, -torch.inf)
