"""Whether live traffic still looks like the honest traffic that the guard was calibrated on."""

from collections import OrderedDict

import numpy as np

from recwarden.detection.evidence import Evidence, Floats

LIMIT = 0.75
"""In standard deviations between calls."""
_LEAST_ACCOUNTS, _MOST_ACCOUNTS = 200, 1000


def usual_of(honest: Evidence, rng: np.random.Generator) -> Floats:
    """The mean and spread of one call from each account, other than its first."""
    later = honest.telling & (honest.numbers > 0)
    honest = honest.take(later if later.any() else honest.telling)
    calls = honest.features[honest.order[rng.integers(honest.offsets[:-1], honest.offsets[1:])]]
    return np.stack([calls.mean(0), np.maximum(calls.std(0), 0.1)])


class Drift:
    """Holds the latest call of each recent account that has called before, so that no one client sways it."""

    def __init__(self, usual: Floats, names: tuple[str, ...]) -> None:
        self._usual, self._names = usual, names
        self._latest: OrderedDict[int, Floats] = OrderedDict()

    def add(self, evidence: Evidence, earlier_calls: np.typing.NDArray[np.int64]) -> None:
        rows = np.flatnonzero(evidence.telling & (earlier_calls > 0))[-_MOST_ACCOUNTS:]
        for account, features in zip(evidence.accounts[rows].tolist(), evidence.features[rows], strict=True):
            self._latest.pop(account, None)
            self._latest[account] = features.copy()
        while len(self._latest) > _MOST_ACCOUNTS:
            self._latest.popitem(last=False)

    def worst(self) -> tuple[float, str]:
        """The largest shift of a feature's mean, and words for it."""
        if len(self._latest) < _LEAST_ACCOUNTS:
            return 0.0, "too few accounts have called to tell"
        shifts = (np.mean(list(self._latest.values()), axis=0) - self._usual[0]) / self._usual[1]
        feature = int(abs(shifts).argmax())
        shift = float(shifts[feature])
        return abs(shift), f"{self._names[feature]} is {'higher' if shift > 0 else 'lower'} than in calibration"
