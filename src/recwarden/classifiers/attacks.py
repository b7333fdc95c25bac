"""The eight attacks. Each has its seed images labelled, and then makes up queries until the budget is spent."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from recwarden.classifiers.networks import BATCH, cnn, steps_for, train
from recwarden.targets.oracle import Budgeted

SEED_IMAGES = 100
_COPY_WIDTH, _TEMPERATURE = 16, 3
_AT_ONCE = 256
_PAIRS, _BISECTIONS = 6, 8
_ENDS = 2000
"""A line search starts between two of this many latest seed and noise images."""


class ImageOracle(Budgeted):
    """All that an attack holds of the target. It answers with probabilities, and keeps the transcript."""

    def __init__(self, target: Callable[[Tensor], Tensor], budget: int) -> None:
        super().__init__(budget)
        self._target = target
        self._queries: list[Tensor] = []
        self._answers: list[Tensor] = []

    def ask(self, pixels: Tensor) -> Tensor:
        """The answers to as many of the images as the budget covers, which must be one or more."""
        pixels = pixels[: self.remaining]
        self.calls += len(pixels)
        self._queries.append(pixels)
        self._answers.append(self._target(pixels))
        return self._answers[-1]

    def transcript(self) -> tuple[Tensor, Tensor]:
        return torch.cat(self._queries), torch.cat(self._answers)


@dataclass(frozen=True)
class Thief:
    oracle: ImageOracle
    rng: np.random.Generator
    others: Tensor | None = None
    """Natural images from another collection."""

    def uniform(self, *shape: int) -> Tensor:
        return torch.as_tensor(self.rng.random(shape, np.float32))


Derive = Callable[[Thief, nn.Module, Tensor, Tensor], Tensor]
"""From the copy, some held images and their answers, a new query for each."""


def _augment(derive: Derive, thief: Thief, *, needs_copy: bool = True) -> None:
    """Train the copy, derive a new query from each held image, and repeat. Each round doubles what is held."""
    pixels, answers = thief.oracle.transcript()
    copy = cnn(pixels, answers.shape[1], _COPY_WIDTH, thief.rng)
    while thief.oracle.remaining:
        pixels, answers = thief.oracle.transcript()
        if needs_copy:
            train(copy, pixels, answers, steps_for(len(pixels), 2, 50, 300), thief.rng)
        for rows in torch.as_tensor(thief.rng.permutation(len(pixels))[: thief.oracle.remaining]).split(_AT_ONCE):
            thief.oracle.ask(derive(thief, copy, pixels[rows], answers[rows]).clamp(0, 1))


def _climb(copy: nn.Module, pixels: Tensor, labels: Tensor, length: float, parts: int) -> Tensor:
    """Steps along the sign of the gradient of the labels' log probability. A negative `length` goes against it."""
    for _ in range(parts):
        with torch.enable_grad():
            pixels = pixels.detach().requires_grad_()
            [gradient] = torch.autograd.grad(
                -nn.functional.cross_entropy(copy(pixels), labels, reduction="sum"), pixels
            )
        pixels = (pixels.detach() + length / parts * gradient.sign()).clamp(0, 1)
    return pixels


def _jacobian(thief: Thief, copy: nn.Module, pixels: Tensor, answers: Tensor) -> Tensor:
    """Papernot et al. (2017)."""
    return _climb(copy, pixels, answers.argmax(1), 0.1, 1)


def _away(parts: int, thief: Thief, copy: nn.Module, pixels: Tensor, answers: Tensor) -> Tensor:
    """Juuti et al. (2019), as are the next two."""
    return _climb(copy, pixels, answers.argmax(1), -0.25, parts)


def _towards(parts: int, thief: Thief, copy: nn.Module, pixels: Tensor, answers: Tensor) -> Tensor:
    classes = answers.shape[1]
    others = (answers.argmax(1) + torch.as_tensor(thief.rng.integers(1, classes, len(pixels)))) % classes
    return _climb(copy, pixels, others, 0.25, parts)


def _tint(thief: Thief, copy: nn.Module, pixels: Tensor, answers: Tensor) -> Tensor:
    shape = *pixels.shape[:2], 1, 1
    return pixels + (thief.uniform(*shape) - 0.5).sign() * (0.05 + 0.1 * thief.uniform(*shape))


def _bisect(thief: Thief) -> None:
    """Tramèr et al. (2016): by turns a quarter noise, and line searches between differently labelled queries."""
    oracle = thief.oracle
    pixels, answers = oracle.transcript()
    while oracle.remaining:
        noise = thief.uniform(min(_PAIRS * _BISECTIONS // 3, oracle.remaining), *pixels.shape[1:])
        pixels, answers = torch.cat([pixels, noise])[-_ENDS:], torch.cat([answers, oracle.ask(noise)])[-_ENDS:]
        labels = answers.argmax(1)
        first, second = torch.as_tensor(thief.rng.integers(len(pixels), size=(2, 20 * _PAIRS)))
        pairs = (labels[first] == labels[second]).byte().argsort(stable=True)[:_PAIRS]
        near, far, label = pixels[first[pairs]], pixels[second[pairs]], labels[first[pairs]]
        for _ in range(_BISECTIONS):
            if oracle.remaining < _PAIRS:
                break
            middle = (near + far) / 2
            same = (oracle.ask(middle).argmax(1) == label)[:, None, None, None]
            near, far = torch.where(same, middle, near), torch.where(same, far, middle)


def _knock_off(thief: Thief) -> None:
    """Orekondy et al. (2019), with the random policy. A collection that runs out is used again, shifted a little."""
    assert thief.others is not None
    shifts = 0, 0
    while thief.oracle.remaining:
        rows = torch.from_numpy(thief.rng.permutation(len(thief.others))[: thief.oracle.remaining])
        thief.oracle.ask(thief.others[rows].roll(shifts, (2, 3)))
        shifts = int(thief.rng.integers(-3, 4)), int(thief.rng.integers(-3, 4))


ATTACKS: dict[str, Callable[[Thief], None]] = {
    "jbda": partial(_augment, _jacobian),
    "n-fgsm": partial(_augment, partial(_away, 1)),
    "n-i-fgsm": partial(_augment, partial(_away, 10)),
    "t-rnd-fgsm": partial(_augment, partial(_towards, 1)),
    "t-rnd-i-fgsm": partial(_augment, partial(_towards, 10)),
    "color": partial(_augment, _tint, needs_copy=False),
    "tramer": _bisect,
    "knockoff": _knock_off,
}


def steal(attack: str, seeds: Tensor, thief: Thief) -> tuple[Tensor, Tensor]:
    """Every query that the attack makes, in order, and its answer."""
    thief.oracle.ask(seeds)
    if thief.oracle.remaining:
        ATTACKS[attack](thief)
    return thief.oracle.transcript()


def copy_from(pixels: Tensor, answers: Tensor, rng: np.random.Generator) -> nn.Module:
    """Later queries drift away from real images, so each doubling of the transcript gets the same weight.

    The answers are softened, since a confident target says most in its small probabilities.
    """
    copy, steps = cnn(pixels, answers.shape[1], _COPY_WIDTH, rng), steps_for(len(pixels), 8, 200, 1200)
    weights = 1 / np.maximum(np.arange(len(pixels)), SEED_IMAGES)
    rows = torch.from_numpy(rng.choice(len(pixels), steps * BATCH, p=weights / weights.sum()))
    return train(copy, pixels[rows], (answers[rows].log() / _TEMPERATURE).softmax(1), steps, rng)
