"""Simulated accounts of a classifier, and fitting the detector on them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from recwarden.classifiers.attacks import ATTACKS, SEED_IMAGES, ImageOracle, Thief, steal
from recwarden.classifiers.features import ImageFeatures
from recwarden.classifiers.probe import Probe
from recwarden.detection.base import DetectionSettings
from recwarden.detection.evidence import Evidence, Lessons
from recwarden.detection.screen import Screen
from recwarden.errors import RecwardenError
from recwarden.progress import progress
from recwarden.seeds import stream

DETECTION = DetectionSettings(volume=False, horizon=1000)
_LEAST_IMAGES = 600
_USUAL_QUERIES = 150
_ALARMS_IN_CALIBRATION = 10
_CHOOSY = 0.3
_TRAINING_THIEVES, _TRAINING_BUDGET = 3, 1600


@dataclass(frozen=True, eq=False)
class Traffic:
    """A fifth of `images` fits the features. Thirds of the rest make the accounts that train, calibrate and test."""

    probe: Probe
    images: Tensor
    """Honest ones that the classifier was not trained on."""
    others: Tensor | None
    settings: DetectionSettings
    seed: int
    for_prada: bool = False
    """Whether simulated calls keep their pixels, which takes much memory."""

    def __post_init__(self) -> None:
        if len(self.images) < _LEAST_IMAGES:
            raise RecwardenError(
                f"the detector needs {_LEAST_IMAGES} honest images or more, and has {len(self.images)}"
            )

    @cached_property
    def _parts(self) -> list[Tensor]:
        order = stream(self.seed, "thirds").permutation(len(self.images))
        fitting, rest = np.split(order, [len(order) // 5])
        return [self.images[torch.from_numpy(rows)] for rows in (fitting, *np.array_split(rest, 3))]

    @property
    def thirds(self) -> list[Tensor]:
        return self._parts[1:]

    @cached_property
    def features(self) -> ImageFeatures:
        return ImageFeatures.fit(self.probe.read(self._parts[0]), self.probe.layers, self.probe.widths)

    @cached_property
    def pools(self) -> list[Evidence]:
        """Each third's images, once each."""
        return [self.described(pixels) for pixels in self.thirds]

    @cached_property
    def honest(self) -> list[Evidence]:
        """The training, calibration and test accounts. Three in ten favour a few classes."""
        return [self._accounts(pool, third) for third, pool in enumerate(self.pools)]

    @cached_property
    def _yardstick(self) -> Evidence:
        """Accounts that put the signs on one scale. The scorer knows the training third's few images by heart."""
        return self._accounts(self.described(self._parts[0]), "yardstick")

    def _accounts(self, pool: Evidence, name: int | str) -> Evidence:
        count, rng = round(_ALARMS_IN_CALIBRATION / self.settings.rate), stream(self.seed, "honest", name)
        return accounts_from(
            pool, rng.lognormal(np.log(_USUAL_QUERIES), 0.8, count).clip(5, self.settings.horizon), rng
        )

    @cached_property
    def lessons(self) -> Lessons:
        """The attackers' seed images come from the training third, and are left out: they are honest images."""
        rng, hostile = stream(self.seed, "lessons"), {}
        attacks = [name for name in ATTACKS if name != "knockoff" or self.others is not None]
        with progress("Simulating attackers", len(attacks)) as advance:
            for name in attacks:
                made = [
                    self.attack(name, self.thirds[0], _TRAINING_BUDGET, rng)[0][SEED_IMAGES:]
                    for _ in range(_TRAINING_THIEVES)
                ]
                found = Evidence.concatenate([self.described(pixels) for pixels in made])
                hostile[name] = found.take(slice(None), np.arange(len(found)) // _USUAL_QUERIES)
                advance(1)
        return Lessons(
            self.honest[0], hostile, self.features.vocabulary(self.probe.read(self.images[:1])), recurring=True
        )

    def attack(self, name: str, pool: Tensor, budget: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """One attacker's queries and answers. Its seed images are drawn from `pool`."""
        oracle = ImageOracle(self.probe.answers, budget)
        seeds = pool[torch.from_numpy(rng.permutation(len(pool))[:SEED_IMAGES])]
        return steal(name, seeds, Thief(oracle, rng, self.others))

    def described(self, pixels: Tensor) -> Evidence:
        """As one account's."""
        found = self.features.describe_anew(self.probe.read(pixels))
        return found if self.for_prada else without_points(found)

    def screen(self, detector: str, left_out: str = "") -> Screen[ImageFeatures]:
        honest, rng = (self._yardstick, self.honest[1]), stream(self.seed, "detector")
        return Screen.fit(self.features, detector, self.lessons.without(left_out), honest, self.settings, rng)

    def monitored(self, screen: Screen[ImageFeatures], settings: DetectionSettings) -> Screen[ImageFeatures]:
        return screen.with_monitor(self.lessons, self.honest[1], settings, stream(self.seed, "monitor"))


def without_points(evidence: Evidence) -> Evidence:
    return replace(evidence, points=np.empty((len(evidence), 0), np.float32))


def accounts_from(pool: Evidence, lengths: np.typing.NDArray[np.floating], rng: np.random.Generator) -> Evidence:
    """An account for each of `lengths`. None sends an image twice."""
    parts = []
    for length in lengths.astype(int):
        tastes = rng.dirichlet(np.full(pool.classes.max() + 1, 0.2 if rng.random() < _CHOOSY else 20)) + 1e-3
        parts.append(np.argsort(rng.exponential(size=len(pool)) / tastes[pool.classes])[:length])
    return pool.take(np.concatenate(parts), np.repeat(np.arange(len(parts)), list(map(len, parts))))
