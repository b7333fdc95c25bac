"""Does the target bring histories to its own length without harming them?"""

import numpy as np

from recwarden.data.histories import Histories
from recwarden.targets.checking import probes
from recwarden.targets.checking.findings import TOO_SPARSE, Finding
from recwarden.targets.checking.id_map import orders
from recwarden.targets.checking.neighbours import SURE, standard_errors
from recwarden.targets.checking.trial import ALIKE, Trial

_SPOILED, _DOUBTFUL = 0.3, 0.6
"""The fit of short histories' lists, as a share of long ones'."""
_CHANGED_BY_COMPANY = 0.2
_ADVICE = "Check the pad id, its side and the mask."


def padding(trial: Trial, *, is_reversed: bool) -> Finding:
    fault = _spoils_short(trial) or _depends_on_batch(trial) or _pads_with_an_item(trial)
    # A reversed history loses its newest items too, and that has been named already.
    if fault := fault or (None if is_reversed else _drops_newest(trial)):
        return Finding("wrong padding", "fault", fault)
    if trial.reference is None:
        return Finding("wrong padding", "inconclusive", TOO_SPARSE)
    if _short_is_worse(trial, _DOUBTFUL):
        return Finding("wrong padding", "inconclusive", f"Short histories get worse lists than long ones. {_ADVICE}")
    return Finding("wrong padding", "no", "Short and long histories both get lists that follow them.")


def _short_is_worse(trial: Trial, share: float) -> bool:
    short, long = trial.short_fit, trial.long_fit
    worse = bool(short.mean() < share * long.mean())
    return worse and min(standard_errors(long), standard_errors(long - short)) > SURE


def _spoils_short(trial: Trial) -> str | None:
    short, long = (answered.overlap(answered.rotated()) for answered in (trial.short, trial.long))
    if (short >= ALIKE and long < short / 2) or _short_is_worse(trial, _SPOILED):
        return f"Long histories get lists that follow them, but short ones do not. {_ADVICE}"
    return None


def _depends_on_batch(trial: Trial) -> str | None:
    if trial.among_long.overlap(trial.short) < trial.steadiness - _CHANGED_BY_COMPANY:
        return f"A history gets another list when it is sent along with longer ones. {_ADVICE}"
    return None


def _pads_with_an_item(trial: Trial) -> str | None:
    """If a real item is the padding, it can be put before a history unnoticed, and other items cannot."""
    events = trial.neighbours.events
    singles = trial.short.histories.take(slice(5)).last(1)
    alone = trial.ask(singles)

    def unnoticed(item: int, *, before: bool = True) -> float:
        filler = Histories.from_lists([[item] * 4] * len(singles))
        histories = probes.joined(filler, singles) if before else probes.joined(singles, filler)
        return float(trial.ask(histories).same(alone).mean())

    firsts_and_lasts = [int(order[end]) for order in orders(trial.catalogue) for end in (0, -1)]
    for item in dict.fromkeys([*firsts_and_lasts, int(events.argmax())]):
        if unnoticed(item) < 1:
            continue
        peer = next(int(other) for other in np.argsort(abs(events - events[item]), kind="stable") if other != item)
        # An item that the target does not know goes unnoticed at either end.
        if unnoticed(peer) < 0.25 and unnoticed(item, before=False) < 0.25:
            return f"Short histories seem to be filled up with the real item {trial.catalogue.ids[item]!r}. {_ADVICE}"
    return None


def _drops_newest(trial: Trial) -> str | None:
    long = trial.long.take(slice(16))
    tail = int(long.histories.lengths[0]) // 5
    if not tail or long.same(long.rotated()).mean() > 0.5:
        return None
    changed = probes.joined(long.histories.drop_last(tail), long.rotated().histories.last(tail))
    if trial.ask(changed).same(long).all():
        return "The newest items of a long history do not change its list. Cut a history from its oldest end."
    return None
