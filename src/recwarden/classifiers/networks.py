"""The convolutional network of targets and copies, and its training."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from recwarden.models.optimiser import Optimiser

BATCH = 64
_AT_ONCE = 256
_WARM_UP_STEPS = 20


def cnn(like: Tensor, classes: int, width: int, rng: np.random.Generator) -> nn.Module:
    """For images shaped as those of `like`."""
    channels, height, breadth = like.shape[1:]
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(int(rng.integers(2**63)))
        layers = [
            *(nn.Conv2d(channels, width, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()),
            *(nn.Conv2d(width, 2 * width, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(2 * width * (height // 4) * (breadth // 4), 4 * width), nn.ReLU()),
            nn.Linear(4 * width, classes),
        ]
    network: nn.Module = nn.Sequential(*layers).to(memory_format=torch.channels_last)
    return network.eval()


def train(network: nn.Module, pixels: Tensor, wanted: Tensor, steps: int, rng: np.random.Generator) -> nn.Module:
    """`wanted` is labels or probabilities. The learning rate falls in a straight line to zero."""
    optimiser = Optimiser(network.parameters(), weight_decay=0.05, rotate=False)
    epochs = math.ceil(steps * BATCH / len(pixels))
    order = torch.as_tensor(rng.permuted(np.tile(np.arange(len(pixels)), (epochs, 1)), axis=1).reshape(-1))
    with torch.enable_grad():
        for step, rows in enumerate(order.split(BATCH)[:steps]):
            nn.functional.cross_entropy(network(pixels[rows]), wanted[rows]).backward()
            optimiser.step(0.004 * min((step + 1) / _WARM_UP_STEPS, 1 - step / steps))
    return network


def steps_for(images: int, epochs: float, least: int, most: int) -> int:
    return int(np.clip(epochs * images / BATCH, least, most))


@torch.no_grad()
def probabilities(network: Callable[[Tensor], Tensor], pixels: Tensor) -> Tensor:
    return torch.cat([network(part).softmax(1) for part in pixels.split(_AT_ONCE)])
