"""NARM (Li et al., 2017): a GRU whose newest state attends to all its earlier ones."""

import math
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from recwarden.models.devices import tile_size
from recwarden.models.layers import Dropout
from recwarden.models.network import Network, Shape, Stepper, pick

_CELLS_PER_TILE = 2**17
_COLUMNS_PER_TILE = 16


def _tiles(queries: Tensor, keys: Tensor) -> Iterator[tuple[slice, slice, slice, Tensor]]:
    """`sigmoid(query + key)` for the pairs whose key is not after the query, in tiles that fit the cache.

    Yields the rows, query columns and key columns, and their `[rows, queries, keys, width]` gates.
    """
    rows, length, width = queries.shape
    # sigmoid(a + b) = 1 / (1 + exp(-a) exp(-b)), which needs no exponential per pair.
    queries, keys = (torch.exp(-part.clamp(-40, 40)) for part in (queries, keys))
    one = queries.new_ones(())
    columns = tile_size(_COLUMNS_PER_TILE, queries)
    cells = tile_size(_CELLS_PER_TILE, queries) * (torch.get_num_threads() if queries.is_cpu else 8)
    for start in range(0, length, columns):
        end = min(start + columns, length)
        height = max(1, cells // ((end - start) * end * width))
        for top in range(0, rows, height):
            band, asking, asked = slice(top, top + height), slice(start, end), slice(end)
            gates = torch.addcmul(one, queries[band, asking, None], keys[band, None, asked]).reciprocal_()
            yield band, asking, asked, gates


class _CausalWeights(torch.autograd.Function):
    """`weights[r, t, j] = mix · sigmoid(queries[r, t] + keys[r, j])` for j <= t, else 0, without storing the gates."""

    @staticmethod
    def forward(ctx: Any, queries: Tensor, keys: Tensor, mix: Tensor) -> Tensor:
        ctx.save_for_backward(queries, keys, mix)
        weights = queries.new_zeros(*queries.shape[:2], queries.shape[1])
        for band, asking, asked, gates in _tiles(queries, keys):
            weights[band, asking, asked] = gates @ mix
        return weights.tril_()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        queries, keys, mix = ctx.saved_tensors
        gradient = gradient.tril()
        of_queries, of_keys, of_mix = map(torch.zeros_like, (queries, keys, mix))
        for band, asking, asked, gates in _tiles(queries, keys):
            part = gradient[band, asking, asked].contiguous()
            of_mix.addmv_(gates.flatten(0, 2).T, part.flatten())
            slopes = torch.ops.aten.sigmoid_backward.grad_input(part[..., None], gates, grad_input=gates)
            of_queries[band, asking] = slopes.sum(2)
            of_keys[band, asked] += slopes.sum(1)
        return of_queries * mix, of_keys * mix, of_mix


_causal_weights: Callable[..., Tensor] = _CausalWeights.apply


class NARM(Network):
    """As in the paper, the attention weights are not normalised, and a bilinear form scores the items."""

    title = "NARM"
    on_dense_logs: ClassVar = {"width": 96, "dropout": 0.2, "epochs": 6, "learning_rate": 0.01}
    on_sparse_logs: ClassVar = {"width": 96, "learning_rate": 0.008, "weight_decay": 1.0}
    as_a_copy: ClassVar = {"learning_rate": 0.01, "weight_decay": 0.4}

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        width = shape.width
        self.dropout = Dropout(shape.dropout)
        self.gru = nn.GRU(width, width, batch_first=True)
        self.query = nn.Linear(width, width, bias=False)
        self.key = nn.Linear(width, width, bias=False)
        self.mix = nn.Parameter(torch.randn(width) / width)
        self.bilinear = nn.Linear(2 * width, width, bias=False)

    def forward(self, tokens: Tensor, lengths: Tensor, places: Tensor | None) -> Tensor:
        hidden = self.gru(self._inputs(tokens))[0].contiguous()
        newest, keys = pick(hidden, places), self.key(hidden)
        if places is None:
            weights = _causal_weights(self.query(newest), keys, self._mix)
        else:
            visible = torch.arange(tokens.shape[1], device=tokens.device) <= places[..., None]
            weights = self._weights(newest, keys) * visible
        return self._decode(newest, weights @ hidden)

    def stepper(self, rows: int, length: int) -> Stepper:
        hidden, keys = self.vectors.new_zeros(2, rows, length, self.shape.width)
        positions = iter(range(length))

        def step(items: Tensor) -> Tensor:
            at, count = next(positions), len(items)
            # At position 0 this reads the last column, which still holds the zeros of an initial state.
            newest = self.gru(self._inputs(items[:, None]), hidden[None, :count, at - 1].contiguous())[0]
            hidden[:count, at], keys[:count, at] = newest[:, 0], self.key(newest[:, 0])
            return self._decode(newest, self._weights(newest, keys[:count, : at + 1]) @ hidden[:count, : at + 1])[:, 0]

        return step

    @property
    def _mix(self) -> Tensor:
        # The weights are summed over the history, so this keeps a step of the optimiser from swamping the state.
        return self.mix / math.sqrt(self.shape.max_length)

    def _inputs(self, tokens: Tensor) -> Tensor:
        inputs: Tensor = self.dropout(self.embed(tokens) * self.shape.width**0.5)
        return inputs

    def _weights(self, newest: Tensor, keys: Tensor) -> Tensor:
        weights: Tensor = (self.query(newest)[:, :, None] + keys[:, None]).sigmoid_() @ self._mix
        return weights

    def _decode(self, newest: Tensor, attended: Tensor) -> Tensor:
        states: Tensor = self.bilinear(self.dropout(torch.cat([newest, attended], dim=-1)))
        return states
