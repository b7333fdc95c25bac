"""A remedy: defences, a detector and a response, named in one line such as `seinspect+throttle=50+cap=20`."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self, cast, get_args

from recwarden.defences.base import Chain, Defence
from recwarden.defences.keys import Key
from recwarden.detection.base import DETECTORS, Detector
from recwarden.errors import RecwardenError
from recwarden.plugins import anchored, is_file_reference, resolve

DEFENCES = {
    "cap": "recwarden.defences.reordering:Cap",
    "noise": "recwarden.defences.reordering:Noise",
    "watermark": "recwarden.defences.reordering:Watermark",
}
RECOMMENDED = "seinspect+block+watermark"
"""What `guard` stands for."""
Response = Literal["block", "throttle", "decoy"]
_RESPONSES = get_args(Response)
_THROTTLED_CALLS = 100
_COUNTS = "cap", "quota", "throttle"


@dataclass(frozen=True)
class Remedy:
    defences: tuple[tuple[str, float | None], ...] = ()
    """Each with its setting."""
    detector: str | None = None
    quota: int | None = None
    """A fixed number of calls for each account. Plain `quota` is a detector, calibrated like the others."""
    response: Response = "block"
    """What a flagged account gets."""
    throttled_calls: int = _THROTTLED_CALLS
    """A day."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """
        >>> Remedy.parse("cap=20 + quota=500")
        Remedy(defences=(('cap', 20.0),), detector=None, quota=500, response='block', throttled_calls=100)
        """
        remedy, responds = cls(), False
        for name, setting in parts_of(text):
            if name == "guard" and setting is None:
                recommended = cls.parse(RECOMMENDED)
                remedy = replace(
                    remedy._with_detector(recommended.detector), defences=remedy.defences + recommended.defences
                )
            elif name == "quota" and setting is not None:
                remedy = replace(remedy, quota=int(setting))
            elif name in _RESPONSES and (setting is None or name == "throttle"):
                calls = int(setting or _THROTTLED_CALLS)
                remedy, responds = replace(remedy, response=cast(Response, name), throttled_calls=calls), True
            elif issubclass(kind := _class_of(name, text), Defence):
                remedy = replace(remedy, defences=(*remedy.defences, (name, setting)))
            elif issubclass(kind, Detector) and setting is None:
                remedy = remedy._with_detector(name)
            else:
                raise RecwardenError(f"{name} takes no setting")
        return replace(remedy, detector=remedy.detector or "seinspect") if responds else remedy

    @property
    def needs_key(self) -> bool:
        return self.response == "decoy" or any(
            resolve("defence", name, DEFENCES).needs_key for name, _ in self.defences
        )

    @property
    def limits_accounts(self) -> bool:
        return bool(self.detector or self.quota)

    def chain(self, key: Key) -> Chain:
        return Chain(tuple(resolve("defence", name, DEFENCES)(key, setting) for name, setting in self.defences))

    def _with_detector(self, name: str | None) -> Self:
        if self.detector:
            raise RecwardenError(f"a remedy has one detector, not both {self.detector} and {name}")
        return replace(self, detector=name)


def parts_of(text: str) -> list[tuple[str, float | None]]:
    """Each name with its setting."""
    parts = []
    for part in text.split("+"):
        name, number = re.fullmatch(r"\s*(.*?)\s*(?:=([^=:]*))?", part, re.DOTALL).groups()  # type: ignore[union-attr]
        name = name if is_file_reference(name) else name.lower()
        try:
            setting = None if number is None else float(number)
        except ValueError:
            setting = math.nan
        if setting is not None and not (0 < setting < math.inf and (name not in _COUNTS or setting.is_integer())):
            raise RecwardenError(f"{part.strip()}: the setting must be a {'whole ' * (name in _COUNTS)}number above 0")
        parts.append((name, setting))
    return parts


def anchored_remedy(text: str, folder: Path) -> str:
    """`text` with each `file.py:Class` in it taken from `folder`."""
    return "+".join(anchored(part.strip(), folder) for part in text.split("+"))


def _class_of(name: str, text: str) -> type:
    if name in ("guard", *_RESPONSES):
        return object
    if not is_file_reference(name) and name not in DEFENCES | DETECTORS:
        known = ", ".join(["guard", *DEFENCES, *DETECTORS, *_RESPONSES])
        raise RecwardenError(f"unknown defence {name!r} in {text!r}: choose {known}, or give file.py:Class")
    kind = resolve("defence", name, DEFENCES | DETECTORS)
    if not (isinstance(kind, type) and issubclass(kind, Defence | Detector)):
        raise RecwardenError(f"{name} is neither a Defence nor a Detector")
    return kind
