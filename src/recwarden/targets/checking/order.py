"""Does the target take the last item of a history for the newest?"""

import numpy as np

from recwarden.targets.checking import probes
from recwarden.targets.checking.findings import TOO_SPARSE, Finding
from recwarden.targets.checking.neighbours import SURE, suitability
from recwarden.targets.checking.trial import Trial

_ORDER_BLIND, _MANY_TIES = 0.75, 0.4
"""Overlaps with the reversed history's list. A model that ignores order may still give ties to the first item."""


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
    alike = forwards.overlap(backwards) / trial.steadiness
    if alike >= _ORDER_BLIND:
        return Finding("reversed history", "no", "The order of a history hardly changes its list.")
    if first - last <= margin:
        return Finding("reversed history", "inconclusive", "Order changes the lists, but they favour neither end.")
    detail = f"The list followed the first item in {first} of {last + first} tries. Histories are sent oldest first."
    if alike >= _MANY_TIES and _ignores_positions(trial):
        return Finding("reversed history", "inconclusive", f"{detail} It may only be how the target breaks ties.")
    return Finding("reversed history", "fault", detail)


def _ignores_positions(trial: Trial) -> bool:
    """A model that only counts items gives a history the same list when it is followed by its mirror image."""
    some = trial.short.take(slice(10))
    return bool(trial.ask(probes.joined(some.histories, probes.backwards(some.histories))).same(some).mean() >= 0.9)
