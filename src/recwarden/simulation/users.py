"""Which of a log's users fit the features, train the detector, calibrate it and test it. No user does two."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from recwarden.data.histories import Histories, Ints
from recwarden.data.splits import hold_out
from recwarden.detection.base import DetectionSettings
from recwarden.detection.calibration import check_rate
from recwarden.seeds import stream
from recwarden.targets.base import Target
from recwarden.targets.local import LocalTarget

HOLDOUT = 0.4
"""The share of users that the accounts come from. A stand-in target is trained without them."""
_ENOUGH_ACCOUNTS = 2000
_ENOUGH_ALARMS = 6
_MOST_EVENTS = 200_000
_LONGEST = 3000


def holdout_of(target: Target) -> float:
    """The share of whole users that the target is known to have been trained without."""
    about = target.recommender.about if isinstance(target, LocalTarget) else {}
    return float(about.get("recipe", {}).get("holdout", 0))


@dataclass(frozen=True)
class Users:
    fitting: Histories
    accounts: Histories
    """Held-out users, whom neither the features nor a stand-in target have seen."""
    training: Ints
    """Rows of `accounts`, as are the next two."""
    calibration: Ints
    test: Ints

    @classmethod
    def of(cls, histories: Histories, holdout: float, settings: DetectionSettings, seed: int) -> Self:
        """Each set of accounts gets a third of the held-out users, or as many as it needs. The seed deals them out."""
        fitting, held = hold_out(histories, holdout)
        check_rate(settings.rate, len(held) // 3)
        affordable = min(_ENOUGH_ACCOUNTS, _MOST_EVENTS / np.minimum(held.lengths, _LONGEST).mean())
        size = min(len(held) // 3, round(max(affordable, _ENOUGH_ALARMS / settings.rate)))
        held = held.take(stream(0, "accounts").permutation(len(held))[: 3 * size])
        accounts = held.spans(held.offsets[:-1], np.minimum(held.lengths, max(settings.horizon, _LONGEST)))
        return cls(fitting, accounts, *stream(seed, "sets").permutation(3 * size).reshape(3, size))
