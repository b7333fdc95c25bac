"""What the few-shot attack learns from leaked users: the interaction sampler and the synthesis determinant signal.

Equation numbers are those of Zhang and Liu (2024).
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from recwarden.data.examples import Examples
from recwarden.data.histories import MISSING, Ints
from recwarden.models.architectures import seeded
from recwarden.models.batches import Batch
from recwarden.models.layers import Dropout
from recwarden.models.network import Network, Shape, Stepper, pick
from recwarden.models.training import Schedule, fit

_SCHEDULE = Schedule(epochs=12, learning_rate=0.005, weight_decay=0.1, patience=2)
_USERS_PER_ROUND = 10
"""Of every ten users, one chooses the weights and one gives the AUCs."""


def position_codes(length: int, width: int) -> Tensor:
    """Equation 2, `[length, width]`: sines in the even places and cosines in the odd."""
    phases = torch.arange(length)[:, None] / 1e4 ** (torch.arange(0, width, 2) / width)
    return torch.stack([phases.sin(), phases.cos()], dim=2).flatten(1)


class Guide(Network):
    """Its state after a history is the user embedding of equation 8."""

    title = "Sampler and signal"
    positions: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        width, heads = shape.width, shape.heads
        self.register_buffer("positions", position_codes(shape.max_length, width), persistent=False)
        self.query, self.key = nn.Linear(2 * width, heads * width), nn.Linear(2 * width, heads * width)
        self.feed = nn.Sequential(
            Dropout(shape.dropout), nn.Linear(heads * width, width), nn.ReLU(), nn.Linear(width, width)
        )
        self.user = nn.Linear(width, width)
        self.signal = nn.Linear(width, 1)

    def forward(self, tokens: Tensor, lengths: Tensor, places: Tensor | None) -> Tensor:
        """Equation 8: a linear layer on the mean of the context vectors so far."""
        sums = self.contexts(*self.project(tokens, 0), causal=True).cumsum(1)
        users: Tensor = self.user(pick(sums / torch.arange(1, tokens.shape[1] + 1)[:, None], places))
        return users

    def stepper(self, rows: int, length: int) -> Stepper:
        keys, values = torch.empty(2, rows, self.shape.heads, length, self.shape.width)
        sums, positions = torch.zeros(rows, self.shape.width), iter(range(length))

        def step(items: Tensor) -> Tensor:
            at, count = next(positions), len(items)
            queries, keys[:count, :, at : at + 1], values[:count, :, at : at + 1] = self.project(items[:, None], at)
            known = keys[:count, :, : at + 1], values[:count, :, : at + 1]
            sums[:count] += self.contexts(queries, *known, causal=False)[:, 0]
            users: Tensor = self.user(sums[:count] / (at + 1))
            return users

        return step

    def project(self, tokens: Tensor, start: int) -> tuple[Tensor, Tensor, Tensor]:
        """Equations 3 and 5. Queries, keys and values, each `[rows, heads, columns, width]`."""
        items = self.embed(tokens) * self.shape.width**0.5
        joined = torch.cat([items, self.positions[start : start + tokens.shape[1]].expand_as(items)], dim=2)
        queries, keys = (
            layer(joined).unflatten(2, (self.shape.heads, -1)).transpose(1, 2) for layer in (self.query, self.key)
        )
        return queries, keys, items[:, None].expand_as(keys)

    def contexts(self, queries: Tensor, keys: Tensor, values: Tensor, causal: bool) -> Tensor:
        """Equations 4, 6 and 7, `[rows, columns, width]`."""
        mixed = nn.functional.scaled_dot_product_attention(queries, keys, values, is_causal=causal)
        contexts: Tensor = self.feed(mixed.transpose(1, 2).flatten(2))
        return contexts

    def chances(self, users: Tensor, lists: Ints) -> Tensor:
        """The sampler: `[rows, k]` chances that each listed item comes next."""
        columns = self.tensor(lists)
        products = (self.embed(columns.clamp(min=0)) @ users[:, :, None])[..., 0]
        return products.masked_fill(columns == MISSING, -1e30).softmax(1)

    def follows(self, users: Tensor) -> Tensor:
        """Equation 10: the `[rows]` chance that the next item comes from the list."""
        chance: Tensor = self.signal(users)[:, 0].sigmoid()
        return chance


@dataclass(frozen=True)
class Predictions:
    """The sampler's on R1, the prefixes whose next item was listed, and the signal's on R1 and R2."""

    chances: Tensor
    chosen: Tensor
    """For each listed item in R1, whether it came next."""
    follows: Tensor
    in_r1: Tensor

    @classmethod
    def of(cls, guide: Guide, batch: Batch) -> Predictions:
        users, lists = guide.labelled_states(batch), batch.wanted[:, 1:]
        chosen = lists == batch.wanted[:, :1]
        in_r1 = chosen.any(1)
        listed = torch.from_numpy(lists[in_r1] != MISSING)
        chances = guide.chances(users[torch.from_numpy(in_r1)], lists[in_r1])
        return cls(
            chances[listed], torch.from_numpy(chosen[in_r1])[listed], guide.follows(users), torch.from_numpy(in_r1)
        )

    def sampler_loss(self) -> Tensor:
        """Equation 9."""
        return nn.functional.binary_cross_entropy(self.chances, self.chosen.float(), reduction="sum")

    def signal_loss(self) -> Tensor:
        """Equation 11, with its negative term."""
        return nn.functional.binary_cross_entropy(self.follows, self.in_r1.float(), reduction="sum")


def train_guide(probes: Examples, shape: Shape, rng: np.random.Generator) -> tuple[Guide, dict[str, float]]:
    """A guide, and its ROC AUCs on held-out users where there are enough to tell.

    Each list of `probes` is the item that really came next, followed by the target's list.
    """
    with seeded(rng):
        guide = Guide(shape).eval()
    turn = np.arange(len(probes.sequences)) % _USERS_PER_ROUND
    training, validation, test = (probes.take(np.flatnonzero(part)) for part in (turn < 8, turn == 8, turn == 9))

    def loss(network: Network, batch: Batch) -> Tensor:
        predictions = Predictions.of(guide, batch)
        return predictions.sampler_loss() + predictions.signal_loss()

    @torch.no_grad()
    def validate() -> float:
        batches = guide.example_batches(validation if len(validation) else training, 2048, rng)
        return -sum(loss(guide, batch).item() for batch in batches)

    tokens = int(np.clip(len(training) // 30, 64, 2048))
    fit(guide, lambda: guide.example_batches(training, tokens, rng), loss, _SCHEDULE, validate, "Training the sampler")
    with torch.no_grad():
        return guide, _aucs([Predictions.of(guide, batch) for batch in guide.example_batches(test, 2048, rng)])


def _aucs(parts: list[Predictions]) -> dict[str, float]:
    from sklearn.metrics import roc_auc_score  # It takes a second to import.

    pairs = {
        "sampler_auc": [(part.chosen, part.chances) for part in parts],
        "signal_auc": [(part.in_r1, part.follows) for part in parts],
    }
    joined = {name: [torch.cat(side) for side in zip(*pair, strict=True)] for name, pair in pairs.items() if pair}
    return {
        name: float(roc_auc_score(truths, scores))
        for name, (truths, scores) in joined.items()
        if truths.any() and not truths.all()
    }
