"""SASRec (Kang and McAuley, 2018): a causal transformer."""

import torch
from torch import Tensor, nn

from recwarden.models.layers import Attention, Dropout, position_table
from recwarden.models.network import Network, Shape, Stepper, pick


class Block(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width = shape.width
        self.norm = nn.LayerNorm(width)
        self.attention = Attention(shape)
        self.feed = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
        self.dropout = Dropout(shape.dropout)

    def forward(self, states: Tensor, start: int, places: Tensor | None, cache: Tensor | None) -> Tensor:
        """`states` begin at position `start`. With a `[2, rows, heads, length, head width]` cache: one column."""
        queries, keys, values = self.attention.project(self.norm(states), places)
        visible = None
        if cache is not None:
            cache = cache[:, : len(states), :, : start + 1]
            cache[0, :, :, start:], cache[1, :, :, start:] = keys, values
            keys, values = cache
        elif places is not None:
            visible = torch.arange(states.shape[1], device=states.device) <= places[:, None, :, None]
        mixed = self.attention(queries, keys, values, visible, causal=cache is None and places is None)
        states = pick(states, places) + self.dropout(mixed)
        output: Tensor = states + self.dropout(self.feed(states))
        return output


class SASRec(Network):
    """Positions count from the oldest item read, not the newest, so a new item leaves earlier states unchanged."""

    title = "SASRec"

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.positions = position_table(shape)
        self.dropout = Dropout(shape.dropout)
        self.blocks = nn.ModuleList(Block(shape) for _ in range(shape.layers))
        self.norm = nn.LayerNorm(shape.width)

    def forward(self, tokens: Tensor, lengths: Tensor, places: Tensor | None) -> Tensor:
        return self._read(tokens, 0, places, None)

    def stepper(self, rows: int, length: int) -> Stepper:
        shape = self.shape
        caches = self.vectors.new_empty(shape.layers, 2, rows, shape.heads, length, shape.width // shape.heads)
        starts = iter(range(length))
        return lambda items: self._read(items[:, None], next(starts), None, caches)[:, 0]

    def _read(self, tokens: Tensor, start: int, places: Tensor | None, caches: Tensor | None) -> Tensor:
        positions = self.positions[start : start + tokens.shape[1]]
        states = self.dropout(positions.add(self.embed(tokens), alpha=self.shape.width**0.5))
        for layer, block in enumerate(self.blocks):
            last = layer == len(self.blocks) - 1
            states = block(states, start, places if last else None, None if caches is None else caches[layer])
        output: Tensor = self.norm(states)
        return output
