"""The cell of a study of classifiers: SeInspect and PRADA, calibrated alike, against the eight attacks."""

from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import safetensors.torch
from pydantic import Field, NonNegativeInt, PositiveInt, ValidationInfo, field_validator
from torch import nn

from recwarden.classifiers.attacks import ATTACKS, SEED_IMAGES, copy_from
from recwarden.classifiers.features import ImageFeatures
from recwarden.classifiers.images import FASHION_MNIST, Images, read_images, resized
from recwarden.classifiers.latency import added_latency
from recwarden.classifiers.networks import cnn, probabilities, steps_for, train
from recwarden.classifiers.probe import Probe
from recwarden.classifiers.traffic import DETECTION, Traffic, accounts_from, without_points
from recwarden.detection.base import DetectionSettings
from recwarden.detection.evidence import Evidence, Floats
from recwarden.detection.monitor import Watch
from recwarden.detection.screen import Screen
from recwarden.seeds import stream
from recwarden.simulation.traffic import by_turns, diluted
from recwarden.simulation.trials import FalseAlarms, among_honest, detection_figures
from recwarden.studies.cells import Cell, Row, from_study, key_of
from recwarden.studies.store import Store

_TARGET_WIDTH = 32
_TRAFFIC_SHARE, _ALIASES, _MONITORED_QUERIES = 0.25, 5, 300
_STEP = 400


class Stealing(Cell):
    train: Path = FASHION_MNIST / "train-images-idx3-ubyte.gz"
    test: Path = FASHION_MNIST / "t10k-images-idx3-ubyte.gz"
    others: Path
    """Images of another kind, for Knockoff."""
    held_out: PositiveInt = 9000
    """Images of `train` that the target never sees. They make the honest accounts."""
    target_epochs: PositiveInt = 6
    attacks: tuple[str, ...] = Field(tuple(ATTACKS), min_length=1)
    monitors: tuple[Literal["random-forest", "xgboost", "lightgbm"], ...] = ("random-forest", "xgboost", "lightgbm")
    budget: int = Field(25_600, gt=SEED_IMAGES)
    attackers: PositiveInt = 10
    account_queries: int = Field(1000, gt=SEED_IMAGES)
    """The first attacker spends the whole budget. The others stop after this many."""
    mixes: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = (0.1, 0.25, 0.4, 0.7)
    detection: DetectionSettings = DETECTION
    seed: NonNegativeInt = 0

    @field_validator("train", "test", "others", mode="before")
    @classmethod
    def _find(cls, path: object, info: ValidationInfo) -> object:
        return from_study(path, info) if isinstance(path, str) else path

    @field_validator("attacks")
    @classmethod
    def _known(cls, attacks: tuple[str, ...]) -> tuple[str, ...]:
        if unknown := set(attacks) - ATTACKS.keys():
            raise ValueError(f"unknown attack {min(unknown)!r}: choose {', '.join(ATTACKS)}")
        return attacks

    def target(self, store: Store) -> tuple[nn.Module, Images]:
        """Also the images that it has not seen."""
        images, rng = read_images(self.train), stream(0, "classifier")
        images = images[rng.permutation(len(images))]
        held, seen = images[: self.held_out], images[self.held_out :]
        network = cnn(images.pixels, int(images.labels.max()) + 1, _TARGET_WIDTH, rng)

        def make(draft: Path) -> None:
            train(network, seen.pixels, seen.labels, steps_for(len(seen), self.target_epochs, 1, 10**9), rng)
            safetensors.torch.save_file(
                {name: value.contiguous() for name, value in network.state_dict().items()}, draft / "weights"
            )

        folder = store.shared("classifiers", key_of([self.train, self.held_out, self.target_epochs]), make)
        network.load_state_dict(safetensors.torch.load_file(folder / "weights"))
        return network, held

    def run(self, store: Store) -> list[Row]:
        (target, held), test = self.target(store), read_images(self.test)
        others = resized(read_images(self.others).pixels, held.pixels)
        others = others[stream(self.seed, "others").permutation(len(others)).tolist()]
        # The detector learns Knockoff from a fifth of the other images, and the attackers have the rest.
        traffic = Traffic(
            Probe(target, held.pixels),
            held.pixels,
            others[: len(others) // 5],
            self.detection,
            self.seed,
            for_prada=True,
        )
        trial = _Trial(self, traffic, replace(traffic, others=others[len(others) // 5 :]), test)
        shared: Row = {"seed": self.seed, "target_accuracy": _accuracy(target, test)}
        return [shared | row for attack in self.attacks for row in trial.rows(attack)]


@dataclass(frozen=True, eq=False)
class _Trial:
    cell: Stealing
    traffic: Traffic
    thieves: Traffic
    test: Images

    @cached_property
    def screens(self) -> dict[str, Screen[ImageFeatures]]:
        alone, settings = self.traffic.screen("seinspect"), self.cell.detection
        monitored = {
            f"seinspect, {trees}": self.traffic.monitored(alone, settings.model_copy(update={"trees": trees}))
            for trees in self.cell.monitors
        }
        return {"seinspect": alone, **monitored, "prada": self.traffic.screen("prada")}

    @cached_property
    def costs(self) -> dict[str, Row]:
        return {name: self._cost(screen) for name, screen in self.screens.items()}

    def rows(self, attack: str) -> list[Row]:
        cell, rng = self.cell, stream(self.cell.seed, "thieves", attack)
        budgets = [cell.budget] + [cell.account_queries] * (cell.attackers - 1)
        thefts = [self.thieves.attack(attack, self.traffic.thirds[2], budget, rng) for budget in budgets]
        whole = self.traffic.described(thefts[0][0])
        parts = [self.traffic.described(pixels[: cell.account_queries]) for pixels, _ in thefts]
        accounts = Evidence.concatenate(
            [part.take(slice(None), np.full(len(part), row)) for row, part in enumerate(parts)]
        )

        @cache
        def accuracy(thief: int, queries: int) -> float:
            pixels, answers = thefts[thief]
            return _accuracy(copy_from(pixels[:queries], answers[:queries], stream(cell.seed, "copy")), self.test)

        rows: list[Row] = []
        unseen = self.traffic.screen("seinspect", left_out=attack)
        for name, screen in (self.screens | {"seinspect, attack left out": unseen}).items():
            calls = self._calls_to_alarm(screen, accounts)
            # The median attacker or, if most get past `account_queries`, the one that goes on to the end.
            thief = int(np.argsort(calls)[len(calls) // 2])
            thief, stop = (thief, calls[thief]) if np.isfinite(calls[thief]) else (0, _first_alarm(screen, whole))
            shared: Row = {"attack": attack, "detector": name, **(self.costs.get(name) or self._false_alarms(screen))}
            copies: Row = {
                "flagged_on_seeds": float((calls <= SEED_IMAGES).mean()),
                "stopped_at": int(stop) if np.isfinite(stop) else None,
                "accuracy_at_detection": accuracy(thief, int(min(stop, cell.budget))),
                "accuracy_of_seeds": accuracy(thief, SEED_IMAGES),
                "accuracy_undefended": accuracy(0, cell.budget),
            }
            rows.append(shared | {"mix": 1.0} | detection_figures(np.maximum(calls - SEED_IMAGES, 0)) | copies)
            if name in self.screens and not screen.monitor:
                rows += [shared | {"mix": mix} | self._mixed(screen, accounts, mix) for mix in cell.mixes]
        return rows

    def _mixed(self, screen: Screen[ImageFeatures], accounts: Evidence, mix: float) -> Row:
        """Each attacker hides its made-up queries among honest images, for as long as the horizon."""
        rng, horizon, pool = stream(self.cell.seed, "mix", mix), self.cell.detection.horizon, self.traffic.pools[2]
        cover = accounts_from(pool, np.full(len(accounts.distinct), float(horizon)), rng)
        both = diluted(cover, accounts.take(accounts.numbers >= SEED_IMAGES), mix, rng)
        both = both.take(both.numbers < min(horizon, (self.cell.account_queries - SEED_IMAGES) / mix))
        return detection_figures(np.ceil(self._calls_to_alarm(screen, both) * mix))

    def _calls_to_alarm(self, screen: Screen[ImageFeatures], accounts: Evidence) -> Floats:
        """Without a monitor each attacker works alone.

        With one they start together, as a quarter of all traffic. Each has several accounts, or they would be too few
        to show in a pool.
        """
        if screen.monitor:
            early, count = accounts.numbers < _MONITORED_QUERIES, len(accounts.distinct)
            part, honest = without_points(accounts).take(early), without_points(self.traffic.honest[2])
            crowd = Evidence.concatenate(
                [replace(part, accounts=part.accounts + alias * count) for alias in range(_ALIASES)]
            )
            traffic = among_honest(honest, by_turns(crowd), _TRAFFIC_SHARE, stream(self.cell.seed, "traffic"))
            named = Watch(screen.monitor).screen(traffic)[0][traffic.order]
            suspects, ids = np.zeros(len(accounts), bool), traffic.accounts[traffic.order]
            suspects[early] = named[(ids >= 0) & (ids < count)]
            accounts = replace(accounts, suspects=suspects)
        return screen.calls_to_alarm(accounts)

    def _false_alarms(self, screen: Screen[ImageFeatures]) -> Row:
        return {"false_alarm_rate": FalseAlarms.of(screen, self.traffic.honest[2], self.cell.detection.horizon).rate}

    def _cost(self, screen: Screen[ImageFeatures]) -> Row:
        latency = partial(added_latency, screen, self.traffic)
        return self._false_alarms(screen) | {
            "microseconds_100_accounts": latency(100),
            "microseconds_10000_accounts": latency(10_000),
            "microseconds_unbatched": latency(10, batch=1),
        }


def _first_alarm(screen: Screen[ImageFeatures], account: Evidence) -> float:
    """One account's queries until it is flagged. It is followed no further, since PRADA's cost grows."""
    states = np.zeros(1, screen.detector.state)
    for start in range(0, len(account), _STEP):
        signs = screen.calibration.raised(screen.detector.score(account.take(slice(start, start + _STEP)), states))
        if (signs >= 0).any():
            return float(start + (signs >= 0).argmax() + 1)
    return np.inf


def _accuracy(network: nn.Module, images: Images) -> float:
    return float((probabilities(network, images.pixels).argmax(1) == images.labels).float().mean())
