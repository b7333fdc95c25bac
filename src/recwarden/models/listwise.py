"""The Plackett-Luce loss of a top-k list. With lists of one item it is cross-entropy."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from recwarden.data.histories import MISSING, Ints
from recwarden.models.batches import Batch
from recwarden.models.devices import tile_size
from recwarden.models.network import Network

FULL_SOFTMAX_ITEMS = 6000
"""Up to this size every item is scored. Above it, the unlisted items are sampled."""
_SAMPLED_ITEMS = 512
_LISTS_PER_SAMPLE = 256
_SCORES_PER_TILE = 2**20
_LOG2_E = math.log2(math.e)
_ABSENT = -1e30


def _listed_terms(listed: Tensor, tail: Tensor, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The summed loss, and its slopes in the `[rows, k]` listed scores and in the `[rows, 1]` log-sum of the others."""
    # Doubles, because a sharp model puts hundreds of nats between the ends of a list.
    scores = torch.cat([listed.masked_fill(weights == 0, _ABSENT), tail], dim=1).double()
    masses = scores.sub_(scores.amax(1, keepdim=True)).clamp_(min=-600).exp()
    remaining = masses.flip(1).cumsum(1).flip(1)[:, :-1]
    loss = (weights * (remaining.log() - scores[:, :-1])).sum()
    pressure = (weights / remaining).cumsum(1)
    return loss.float(), (masses[:, :-1] * pressure - weights).float(), (masses[:, -1:] * pressure[:, -1:]).float()


class _PlackettLuce(torch.autograd.Function):
    """Scores, loss and gradients in one go, a tile of rows at a time, so that the scores never leave the cache."""

    @staticmethod
    def forward(
        ctx: Any, states: Tensor, vectors: Tensor, biases: Tensor, lists: Tensor, weights: Tensor, seen: Tensor | None
    ) -> Tensor:
        ctx.gradients = of_states, of_vectors, of_biases = [torch.zeros_like(x) for x in (states, vectors, biases)]
        height = math.ceil(len(states) / math.ceil(len(states) * len(vectors) / tile_size(_SCORES_PER_TILE, states)))
        tile = states.new_empty(height, len(vectors))
        total = states.new_zeros(())
        for top in range(0, len(states), height):
            rows = slice(top, top + height)
            part = states[rows]
            # In bits, because exp2 is twice as quick as exp.
            scores = torch.addmm(biases, part, vectors.T, beta=_LOG2_E, alpha=_LOG2_E, out=tile[: len(part)])
            listed = scores.gather(1, lists[rows]) / _LOG2_E
            scores.scatter_(1, lists[rows], _ABSENT)
            if seen is not None:
                scores.scatter_(1, seen[rows], _ABSENT)
            peak = scores.amax(1, keepdim=True)
            # Both floors keep subnormal numbers, which are slow, out of the products.
            masses = scores.sub_(peak).clamp_(min=-50).exp2_()
            mass = masses.sum(1, keepdim=True)
            loss, of_listed, of_tail = _listed_terms(listed, mass.log() + peak / _LOG2_E, weights[rows])
            scale = (of_tail / mass).clamp_(min=1e-12)
            slopes = masses.scatter_add_(1, lists[rows], of_listed / scale)
            torch.mm(slopes, vectors, out=of_states[rows]).mul_(scale)
            of_vectors.addmm_(slopes.T, part * scale)
            of_biases.addmv_(slopes.T, scale[:, 0])
            total += loss
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return *(part.mul_(gradient) for part in ctx.gradients), None, None, None


_plackett_luce: Callable[..., Tensor] = _PlackettLuce.apply


def seen_items(batch: Batch) -> Ints:
    """`[labelled places, longest]`: the items up to each place, filled up with the row's first."""
    rows, columns = np.nonzero(batch.labels != MISSING)
    ends = columns if batch.places is None else batch.places[rows, columns]
    tokens = batch.tokens[rows]
    return np.where((np.arange(tokens.shape[1]) <= ends[:, None]) & (tokens >= 0), tokens, tokens[:, :1])


class ListwiseLoss:
    """`sum_r w_r (log sum_{j not ranked before r} exp s_j - s_r)` over a list's ranks r, with `w_r ∝ 1 / log2(r + 1)`.

    On a large catalogue the sum covers every item that some nearby list holds, and a sample of the rest. Each sampled
    item stands for one over its chance of being drawn, which leaves the sum unbiased.
    """

    def __init__(self, counts: Ints, rng: np.random.Generator, *, skip_seen: bool = False) -> None:
        """`counts` is how often each item is wanted. `skip_seen` leaves a history's own items out of the tail."""
        shares = 0.5 * counts / counts.sum() + 0.5 / len(counts)
        self._chances = np.minimum(_SAMPLED_ITEMS * shares, 1).astype(np.float32)
        self._bounds = np.cumsum(self._chances, dtype=np.float64)
        self._columns = np.full(len(counts), MISSING)
        self._rng = rng
        self._skip_seen = skip_seen

    def __call__(self, network: Network, batch: Batch) -> Tensor:
        states = network.labelled_states(batch)
        lists = batch.wanted
        by_rank = 1 / np.log2(np.arange(lists.shape[1], dtype=np.float32) + 2)
        weights = torch.as_tensor((lists != MISSING) * (by_rank / by_rank.sum()), device=states.device)
        lists = np.where(lists == MISSING, lists[:, :1], lists)
        seen = seen_items(batch) if self._skip_seen else None
        sharpness = network.sharpness
        states = states * sharpness
        if network.shape.items <= FULL_SOFTMAX_ITEMS:
            head = network.vectors, network.biases[:, 0] * sharpness
            skipped = None if seen is None else network.tensor(seen)
            return _plackett_luce(states, *head, network.tensor(lists), weights, skipped)

        groups = np.array_split(np.arange(len(lists)), math.ceil(len(lists) / _LISTS_PER_SAMPLE))
        drawn, log_weights = zip(*(self._draw(lists[rows]) for rows in groups), strict=True)
        items, sizes = network.tensor(np.concatenate(drawn)), [len(part) for part in drawn]
        biases = network.bias_of(items) * sharpness + torch.as_tensor(np.concatenate(log_weights), device=states.device)
        heads = zip(network.embed(items).split(sizes), biases.split(sizes), strict=True)
        loss = states.new_zeros(())
        columns = self._columns
        for rows, candidates, head in zip(groups, drawn, heads, strict=True):
            columns[candidates] = np.arange(len(candidates))
            listed, span = columns[lists[rows]], slice(rows[0], rows[-1] + 1)
            skipped = None
            if seen is not None:
                skipped = network.tensor(np.where(columns[seen[rows]] == MISSING, listed[:, :1], columns[seen[rows]]))
            columns[candidates] = MISSING
            loss = loss + _plackett_luce(states[span], *head, network.tensor(listed), weights[span], skipped)
        return loss

    def _draw(self, lists: Ints) -> tuple[Ints, np.typing.NDArray[np.float32]]:
        """The items to score for `lists`, and the log of how many items each stands for."""
        # Systematic sampling: each item has its chance, at a cost that does not grow with the catalogue.
        sampled = np.searchsorted(self._bounds[:-1], np.arange(self._rng.random(), self._bounds[-1]), "right")
        ordered = np.sort(lists, axis=None)
        listed = ordered[np.diff(ordered, prepend=MISSING) > 0]
        others = np.setdiff1d(sampled, listed, assume_unique=True)
        return np.append(listed, others), np.pad(-np.log(self._chances[others]), (len(listed), 0))
