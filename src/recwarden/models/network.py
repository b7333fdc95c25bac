"""What every architecture has in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import ClassVar, Protocol, Self

import numpy as np
import torch
from pydantic import Field, PositiveInt, model_validator
from torch import Tensor, nn

from recwarden.data.examples import Examples
from recwarden.data.histories import MISSING, Histories, Ints
from recwarden.models.batches import Batch, buckets, windows
from recwarden.models.devices import tile_size
from recwarden.settings import Settings

HUGE_CATALOGUE = 2**16
"""Above this many items, a step updates only those that it looked up, and scores are ranked tile by tile."""
_TOKENS_PER_PASS = 4096
"""Activations of this many tokens stay in the processor's cache."""


def check_heads(width: int, heads: int) -> None:
    if width % (2 * heads):
        raise ValueError("width must be a multiple of twice the number of heads")


class Shape(Settings):
    """The size of a network. An architecture ignores what it has no use for."""

    items: PositiveInt
    max_length: PositiveInt = 50
    width: PositiveInt = 64
    layers: PositiveInt = 2
    heads: PositiveInt = 2
    dropout: float = Field(0.0, ge=0, lt=1)
    mask_share: float = Field(0.2, gt=0, le=1)

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        check_heads(self.width, self.heads)
        return self


class Stepper(Protocol):
    """Reads a batch of histories one item at a time."""

    def __call__(self, items: Tensor) -> Tensor:
        """Add one item to each of the first `len(items)` histories, and return their `[len(items), width]` states."""


class Network(nn.Module, ABC):
    """Maps a history to a state. An item's score is the state's product with the item's vector, plus its bias.

    The defaults suit a causal network, which gives the state after every prefix in one pass.
    """

    title: ClassVar[str]
    epochs_needed: ClassVar[float] = 1.0
    """How many passes over a log teach it as much as one pass teaches a causal network."""
    on_dense_logs: ClassVar[Mapping[str, float]] = {}
    """Where its best recipe for long histories departs from the usual one."""
    on_sparse_logs: ClassVar[Mapping[str, float]] = {}
    as_a_copy: ClassVar[Mapping[str, float]] = {"learning_rate": 0.005, "weight_decay": 0.1}

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.vectors = nn.Parameter(torch.randn(shape.items, shape.width).mul_(0.01))
        self.biases = nn.Parameter(torch.zeros(shape.items, 1))
        self.log_sharpness = nn.Parameter(torch.zeros(()))

    @property
    def sharpness(self) -> Tensor:
        """The listwise loss's inverse temperature. It scales all scores alike, so rankings ignore it."""
        # A target's lists have no noise, so a copy gains from sharpening faster than its other weights move.
        return (4 * self.log_sharpness).exp()

    @abstractmethod
    def forward(self, tokens: Tensor, lengths: Tensor, places: Tensor | None) -> Tensor:
        """`[rows, places, width]` states of right-padded `[rows, longest]` tokens. No `places` means every column."""

    def stepper(self, rows: int, length: int) -> Stepper | None:
        """A cache for `rows` histories of up to `length` items, if the architecture allows one."""
        return None

    def prompts(self, histories: Histories) -> Histories:
        """The tokens whose last state predicts what follows each history."""
        return histories.last(self.shape.max_length)

    def next_item_batches(self, histories: Histories, tokens: int, rng: np.random.Generator) -> Iterator[Batch]:
        """One epoch of learning from a log."""
        return self.example_batches(Examples.of_next_items(histories), tokens, rng)

    def example_batches(self, examples: Examples, tokens: int, rng: np.random.Generator) -> Iterator[Batch]:
        """One epoch of learning from `examples`."""
        starts, lengths = windows(examples.sequences, self.shape.max_length)
        for rows in buckets(lengths, tokens, rng):
            part = examples.spans(starts[rows], lengths[rows])
            labels = Histories(part.labels, part.sequences.offsets).padded(MISSING)
            yield Batch(part.sequences.padded(), lengths[rows], None, labels, examples.lists)

    def tokens_per_epoch(self, examples: Examples) -> int:
        """What `example_batches` costs."""
        return len(examples.labels)

    @torch.no_grad()
    def start_from_popularity(self, counts: Ints) -> None:
        """Begin as the best constant ranking, given how often each item is wanted."""
        self.biases[:, 0] = torch.as_tensor(np.log((counts + 1) / (counts + 1).mean()))

    def embed(self, items: Tensor) -> Tensor:
        return nn.functional.embedding(items, self.vectors, sparse=True)

    def bias_of(self, items: Tensor) -> Tensor:
        return nn.functional.embedding(items, self.biases, sparse=True)[..., 0]

    def tensor(self, indices: Ints) -> Tensor:
        return torch.as_tensor(indices, dtype=torch.int64, device=self.vectors.device)

    def labelled_states(self, batch: Batch) -> Tensor:
        """`[labelled places, width]`, row by row."""
        places = None if batch.places is None else self.tensor(batch.places)
        states: Tensor = self(self.tensor(batch.tokens), self.tensor(batch.lengths), places).flatten(0, 1)
        return states.index_select(0, self.tensor(np.flatnonzero(batch.labels != MISSING)))

    def final_states(self, histories: Histories) -> Tensor:
        """`[histories, width]`. No history is empty."""
        prompts = self.prompts(histories)
        states = self.vectors.new_empty(len(prompts), self.shape.width)
        for rows in buckets(prompts.lengths, tile_size(_TOKENS_PER_PASS, states)):
            lengths = self.tensor(prompts.lengths[rows])
            tokens = self.tensor(prompts.take(rows).padded())
            states[self.tensor(rows)] = self(tokens, lengths, lengths[:, None] - 1)[:, 0]
        return states

    def scores(self, states: Tensor, out: Tensor | None = None) -> Tensor:
        """`[states, items]`."""
        return torch.addmm(self.biases.T, states, self.vectors.T, out=out)


def pick(states: Tensor, places: Tensor | None) -> Tensor:
    """The columns `[rows, places]` of `[rows, longest, width]`, or all of them."""
    return states if places is None else states.gather(1, places[..., None].expand(-1, -1, states.shape[-1]))
