"""Does the target take the last item of a history for the newest?"""

import numpy as np

from recwarden.targets.checking import probes
from recwarden.targets.checking.findings import TOO_SPARSE, Finding
from recwarden.targets.checking.neighbours import SURE, suitability
from recwarden.targets.checking.trial import Trial

_ORDER_BLIND = 0.75
"""A model that ignores order may still break ties towards the first item, so a small lean proves nothing."""


def order(trial: Trial) -> Finding:
    if trial.reference is None:
        return Finding("reversed history", "inconclusive", TOO_SPARSE)
    forwards, backwards = trial.short, trial.ask(probes.backwards(trial.short.histories))
    last = first = 0
    for history, ours, theirs in zip(forwards.histories, forwards.lists, backwards.lists, strict=True):
        newest, oldest = (trial.neighbours.around(end, without=history) for end in (history[-1:], history[:1]))
        lean = np.subtract(*suitability(newest - oldest, np.stack([ours, theirs])))
        last, first = last + (lean > 0), first + (lean < 0)
    margin = SURE * (last + first) ** 0.5
    if last - first > margin:
        return Finding("reversed history", "no", f"The list followed the last item in {last} of {last + first} tries.")
    if forwards.overlap(backwards) >= _ORDER_BLIND * trial.steadiness:
        return Finding("reversed history", "no", "The order of a history hardly changes its list.")
    if first - last > margin:
        detail = (
            f"The list followed the first item in {first} of {last + first} tries. Histories are sent oldest first."
        )
        return Finding("reversed history", "fault", detail)
    return Finding("reversed history", "inconclusive", "Order changes the lists, but they favour neither end.")
