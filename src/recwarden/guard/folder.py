"""The guard folder: what `guard fit` found."""

from dataclasses import dataclass, replace
from pathlib import Path

import safetensors.numpy
from safetensors import SafetensorError

from recwarden.detection.base import DETECTORS, Detector, detector_class
from recwarden.detection.evidence import Floats
from recwarden.detection.features import Features
from recwarden.detection.screen import Screen
from recwarden.detection.seinspect import SeInspect
from recwarden.detection.storing import put_together, take_apart
from recwarden.errors import RecwardenError
from recwarden.files import read_json, write_atomically, write_json
from recwarden.plugins import short_name

FORMAT = 1
CARD, ARRAYS, SETTINGS, KEY, TOKEN = "guard.json", "arrays.safetensors", "guard.toml", "watermark.key", "admin.token"


@dataclass(frozen=True)
class Fitted:
    detector: str
    """Its name, without any file."""
    rate: float
    horizon: int
    measured_rate: float
    """Among `test_accounts` simulated honest accounts."""
    test_accounts: int
    usual: Floats
    """`[2, features]`: the mean and spread of one call from each honest account."""
    screen: Screen[Features]
    items: tuple[str, ...]

    def save(self, folder: Path) -> None:
        """The card comes last, so a folder that has one is whole."""
        card = take_apart(self, arrays := {})  # type: ignore[var-annotated]
        write_atomically(folder / ARRAYS, safetensors.numpy.save(arrays))
        write_json(folder / CARD, card, version=FORMAT)


def load_fitted(folder: Path, detector: str | None = None) -> Fitted:
    """A user's own detector is code, so it runs only if the settings name its file as `detector`."""
    if not (folder / CARD).is_file():
        raise RecwardenError(f"{folder} is not a guard folder: it has no {CARD}. `recwarden guard fit` makes one")
    card = read_json(folder / CARD, version=FORMAT)
    name = str(card.get("detector"))
    if (short_name(detector) != name) if detector else (name not in DETECTORS):
        example = name if name in DETECTORS else f"file.py:{name}"
        raise RecwardenError(
            f'{folder} was fitted with the detector {name}: name it in the setting, as in defence = "{example}"'
        )
    kind = detector_class(detector or name)
    damaged = RecwardenError(f"{folder} is damaged, or its two files are from different fits")
    try:
        fitted: Fitted = put_together(
            Fitted,
            card,
            safetensors.numpy.load_file(folder / ARRAYS),
            {Detector: kind, Screen.__type_params__[0]: Features},
        )
    except OSError, SafetensorError, KeyError, TypeError:
        raise damaged from None
    if len(fitted.items) + 1 != len(fitted.screen.features.items.popularity):
        raise damaged
    if (screen := fitted.screen).monitor and isinstance(screen.detector, SeInspect):
        # They were one when they were fitted, and one is run once.
        fitted = replace(fitted, screen=replace(screen, monitor=replace(screen.monitor, scorer=screen.detector.scorer)))
    return fitted
