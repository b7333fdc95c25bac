"""A causal transformer that attends by distance, for copying targets that no cheap architecture matches."""

import torch
from torch import Tensor, nn

from recwarden.models.layers import Attention, Dropout, angles
from recwarden.models.network import Network, Shape, pick


class Block(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width = shape.width
        self.attention_norm, self.feed_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attention = Attention(shape)
        self.offsets = nn.Parameter(0.3 * torch.randn(2, shape.heads, 1, width // shape.heads))
        """Added to queries and keys, so that a head can prefer a distance whatever the items."""
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(2 * width, width)
        self.dropout = Dropout(shape.dropout)

    def forward(self, states: Tensor, turns: Tensor) -> Tensor:
        *pair, values = self.attention.project(self.attention_norm(states), None)
        queries, keys = (_turned(part + offset, turns) for part, offset in zip(pair, self.offsets, strict=True))
        states = states + self.dropout(self.attention(queries, keys, values, None, causal=True))
        gates, signals = self.up(self.feed_norm(states)).chunk(2, dim=-1)
        output: Tensor = states + self.dropout(self.down(nn.functional.silu(gates) * signals))
        return output


def _turned(vectors: Tensor, turns: Tensor) -> Tensor:
    return torch.view_as_real(torch.view_as_complex(vectors.contiguous().unflatten(-1, (-1, 2))) * turns).flatten(-2)


class Rotary(Network):
    """Rotary positions (Su et al., 2021) and gated feed-forward layers, with one layer more and twice the heads."""

    title = "Rotary"
    turns: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        width = shape.width
        heads = shape.heads if width % (4 * shape.heads) else 2 * shape.heads
        self.entry, self.exit = nn.Linear(width, width), nn.Linear(width, width)
        self.blocks = nn.ModuleList(Block(shape.model_copy(update={"heads": heads})) for _ in range(shape.layers + 1))
        self.norm = nn.LayerNorm(width)
        pairs = width // (2 * heads)
        # The slowest third of the pairs stays still, to match items at any distance.
        phases = angles(shape.max_length, pairs) * (torch.arange(pairs) < pairs - pairs // 3)
        self.register_buffer("turns", torch.polar(torch.ones_like(phases), phases), persistent=False)

    def forward(self, tokens: Tensor, lengths: Tensor, places: Tensor | None) -> Tensor:
        states = self.entry(self.embed(tokens) * self.shape.width**0.5)
        for block in self.blocks:
            states = block(states, self.turns[: tokens.shape[1]])
        output: Tensor = self.exit(self.norm(pick(states, places)))
        return output
