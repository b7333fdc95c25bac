"""The one training loop: for targets, twins and copies."""

import math
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from recwarden.data.histories import MISSING
from recwarden.errors import RecwardenError
from recwarden.models.batches import Batch
from recwarden.models.devices import repeatable
from recwarden.models.network import Network
from recwarden.models.optimiser import Optimiser
from recwarden.models.side_by_side import stop_if_cancelled
from recwarden.progress import progress

Loss = Callable[[Network, Batch], Tensor]
"""The loss of a batch, summed over its lists."""

_WARM_UP_STEPS = 20


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """The learning rate falls in a straight line to zero over `epochs`."""

    epochs: int
    learning_rate: float
    weight_decay: float = 0.0
    optimiser: Literal["soap", "adam"] = "soap"
    lists_per_step: int = 1
    """Batches are added up until a step has this many lists."""
    patience: int | None = 3
    """Stop after this many validations in a row that are no better than the best."""
    validations: int = 12
    """At most this many, spread over the epochs."""


class Standing(NamedTuple):
    done: float
    """The share of the schedule that has run."""
    value: float


def fit(
    network: Network,
    epoch: Callable[[], Iterable[Batch]],
    loss: Loss,
    schedule: Schedule,
    validate: Callable[[], float],
    label: str,
) -> float:
    """Train `network`, and leave it at the weights where `validate` was highest. Returns that value."""
    return max(standing.value for standing in fit_in_rounds(network, epoch, loss, schedule, validate, label))


def fit_in_rounds(
    network: Network,
    epoch: Callable[[], Iterable[Batch]],
    loss: Loss,
    schedule: Schedule,
    validate: Callable[[], float],
    label: str,
) -> Generator[Standing]:
    """`fit`, pausing after each validation."""
    optimiser = Optimiser(network.parameters(), schedule.weight_decay, rotate=schedule.optimiser == "soap")
    best, best_weights, setbacks = -math.inf, None, 0
    steps = pending = 0
    with repeatable(network.vectors.device), progress(label, schedule.epochs) as advance:
        for finished in range(schedule.epochs):
            network.train()
            batches = [batch for batch in epoch() if (batch.labels != MISSING).any()]
            for index, batch in enumerate(batches):
                with torch.enable_grad():
                    (loss(network, batch) / 1000).backward()
                pending += int((batch.labels != MISSING).sum())
                if pending >= schedule.lists_per_step or index == len(batches) - 1:
                    steps, pending = steps + 1, 0
                    left = 1 - (finished + index / len(batches)) / schedule.epochs
                    optimiser.step(schedule.learning_rate * min(steps / _WARM_UP_STEPS, left))
                advance(1 / len(batches))
                stop_if_cancelled()
            network.eval()
            if (schedule.epochs - 1 - finished) % math.ceil(schedule.epochs / schedule.validations):
                continue
            if (value := validate()) >= best:
                best, setbacks = value, 0
                best_weights = {name: weight.clone() for name, weight in network.state_dict().items()}
            elif (setbacks := setbacks + 1) == schedule.patience:
                break
            yield Standing((finished + 1) / schedule.epochs, value)
    network.zero_grad()
    if best_weights is None or not all(weight.isfinite().all() for weight in best_weights.values()):
        raise RecwardenError(f"{label}: training diverged; lower the learning rate")
    network.load_state_dict(best_weights)
