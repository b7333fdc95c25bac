"""BERT4Rec (Sun et al., 2019): a bidirectional transformer that fills in masked items."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from recwarden.data.examples import Examples
from recwarden.data.histories import MISSING, Histories, Ints, ranges
from recwarden.models.batches import Batch, buckets, lists_per_step, windows
from recwarden.models.devices import tile_size
from recwarden.models.layers import Attention, Dropout, position_table
from recwarden.models.network import Network, Shape, pick

MASK = -1


class Block(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width = shape.width
        self.attention = Attention(shape)
        self.attention_norm = nn.LayerNorm(width)
        self.feed = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
        self.feed_norm = nn.LayerNorm(width)
        self.dropout = Dropout(shape.dropout)

    def forward(self, states: Tensor, visible: Tensor | None, places: Tensor | None) -> Tensor:
        mixed = self.attention(*self.attention.project(states, places), visible, causal=False)
        states = self.attention_norm(pick(states, places) + self.dropout(mixed))
        output: Tensor = self.feed_norm(states + self.dropout(self.feed(states)))
        return output


class BERT4Rec(Network):
    """Predicts from a mask put after the history. Every state depends on the newest item, so nothing can be cached."""

    title = "BERT4Rec"
    epochs_needed = 3.0

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.mask = nn.Parameter(torch.randn(shape.width) * 0.01)
        self.positions = position_table(shape)
        self.norm = nn.LayerNorm(shape.width)
        self.dropout = Dropout(shape.dropout)
        self.blocks = nn.ModuleList(Block(shape) for _ in range(shape.layers))
        self.head = nn.Sequential(nn.Linear(shape.width, shape.width), nn.GELU(), nn.LayerNorm(shape.width))

    def forward(self, tokens: Tensor, lengths: Tensor, places: Tensor | None) -> Tensor:
        ages = lengths[:, None] - 1 - torch.arange(tokens.shape[1], device=tokens.device)
        visible = (ages >= 0)[:, None, None]
        items = torch.where(tokens[..., None] == MASK, self.mask, self.embed(tokens.clamp(min=0)))
        positions = nn.functional.embedding(ages.clamp(min=0), self.positions)
        states = self.dropout(self.norm(positions.add(items, alpha=self.shape.width**0.5)))
        for layer, block in enumerate(self.blocks):
            states = block(states, visible, places if layer == len(self.blocks) - 1 else None)
        output: Tensor = self.head(states)
        return output

    def prompts(self, histories: Histories) -> Histories:
        read = histories.last(self.shape.max_length - 1)
        return Histories.from_lengths(np.insert(read.items, read.offsets[1:], MASK), read.lengths + 1)

    def next_item_batches(self, histories: Histories, tokens: int, rng: np.random.Generator) -> Iterator[Batch]:
        """The Cloze task. A window's last item is always among the masked, as it is when predicting."""
        starts, lengths = windows(histories, self.shape.max_length)
        # Each window is cut in two at random, or the last place would see the same few items in every epoch.
        cuts = rng.integers(lengths) * (rng.random(len(lengths)) < 0.5)
        starts, lengths = np.concatenate([starts, starts + cuts]), np.concatenate([cuts, lengths - cuts])
        starts, lengths = starts[lengths > 1], lengths[lengths > 1]
        for rows in buckets(lengths, round(tokens / self.shape.mask_share**0.5), rng):
            yield self._cloze(histories.spans(starts[rows], lengths[rows]), rng)

    def _cloze(self, pieces: Histories, rng: np.random.Generator) -> Batch:
        items, lengths = pieces.padded(), pieces.lengths
        ages = lengths[:, None] - 1 - np.arange(items.shape[1])
        counts = np.clip(np.round(self.shape.mask_share * lengths), 1, lengths - 1).astype(int)
        places = np.argsort(np.select([ages == 0, ages < 0], [-1, 2], rng.random(items.shape)))[:, : counts.max()]
        masked = np.arange(places.shape[1]) < counts[:, None]
        wanted = np.take_along_axis(items, places, 1)
        np.put_along_axis(items, places, np.where(masked, MASK, wanted), 1)
        labels = np.where(masked, np.arange(masked.size).reshape(masked.shape), MISSING)
        return Batch(items, lengths, places, labels, wanted.reshape(-1, 1))

    def example_batches(self, examples: Examples, tokens: int, rng: np.random.Generator) -> Iterator[Batch]:
        """Each prefix needs a pass of its own."""
        factor, costs = tile_size(1, self.vectors), self._prompt_lengths(examples)
        size = factor * int(np.clip(2048, tokens, 3 * tokens))
        # A GPU takes in one batch the lists that a CPU adds up to a step, so both make about as many steps.
        for rows in buckets(np.clip(size // lists_per_step(tokens), costs, factor * costs), size, rng):
            places = examples.places[rows]
            prompts = self.prompts(examples.prefixes(places))
            lengths = prompts.lengths
            yield Batch(prompts.padded(), lengths, lengths[:, None] - 1, examples.labels[places, None], examples.lists)

    def tokens_per_epoch(self, examples: Examples) -> int:
        return int(self._prompt_lengths(examples).sum())

    def _prompt_lengths(self, examples: Examples) -> Ints:
        lengths = examples.sequences.lengths
        return np.minimum(ranges(np.full_like(lengths, 2), lengths)[examples.places], self.shape.max_length)
