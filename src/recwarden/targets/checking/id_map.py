"""Does the target mean the same items by its ids as the log does?"""

from collections.abc import Iterator

import numpy as np

from recwarden.data.catalogue import Catalogue
from recwarden.data.histories import MISSING, Histories, Ints
from recwarden.targets.checking.answered import Answered
from recwarden.targets.checking.findings import TOO_SPARSE, Finding
from recwarden.targets.checking.neighbours import SURE, standard_errors
from recwarden.targets.checking.trial import Trial

_SOUND = 0.3
"""Of the reference fit."""
_MUCH_BETTER = 1.25
_ADVICE = "Check that the item list is the one from training, in the same order, and where its indices start."


def id_map(trial: Trial) -> Finding:
    if trial.reference is None:
        return Finding("wrong id map", "inconclusive", TOO_SPARSE)
    # Wrong padding spoils only the short histories, and a wrong map spoils both.
    candidates = (trial.short, trial.short_fit), (trial.long, trial.long_fit)
    answered, fit = max(candidates, key=lambda candidate: candidate[1].mean())

    # Neighbouring ids often name related items, so a slip can leave a fair fit. Undoing it costs no call.
    repairs = [(slip, trial.neighbours.fit(repaired)) for slip, repaired in _repairs(answered, trial.catalogue)]
    slip, best = max(repairs, key=lambda repair: repair[1].mean())
    if best.mean() > _MUCH_BETTER * fit.mean() and min(standard_errors(best), standard_errors(best - fit)) > SURE:
        return Finding("wrong id map", "fault", f"The lists fit the log far better if {slip}. {_ADVICE}")
    if trial.is_unrelated(fit):
        detail = f"A history's list suits it no better than other histories' lists do. {_ADVICE}"
        return Finding("wrong id map", "fault", detail)
    measure = f"The lists follow their histories {fit.mean() / trial.reference:.0%} as well as item neighbours do."
    if fit.mean() < _SOUND * trial.reference or standard_errors(fit) < SURE:
        return Finding("wrong id map", "inconclusive", f"{measure} The model is weak, or some of its ids are wrong.")
    return Finding("wrong id map", "no", measure)


def _repairs(answered: Answered, catalogue: Catalogue) -> Iterator[tuple[str, Answered]]:
    """The calls as the model would have meant them under each common slip: on the way in, out, or both."""
    histories = answered.histories
    # A history's own item, moved by one, would pass for a good guess wherever ids were given out in order of use.
    echoes = [np.isin(items, history) for items, history in zip(answered.lists, histories, strict=True)]
    lists = np.where(echoes, MISSING, answered.lists)
    for slip, meant in _slips(catalogue):
        meant_histories = Histories(meant[histories.items], histories.offsets)
        meant_lists = np.where(lists == MISSING, MISSING, meant[lists])
        yield slip, Answered(meant_histories, meant_lists)
        yield slip, Answered(meant_histories, lists)
        yield slip, Answered(histories, meant_lists)


def _slips(catalogue: Catalogue) -> Iterator[tuple[str, Ints]]:
    as_text, as_numbers = orders(catalogue)
    differ = not np.array_equal(as_text, as_numbers)
    for order in [as_text, as_numbers][: 1 + differ]:
        for step in (1, -1):
            yield "the indices are taken to be off by one", np.roll(order, step)[np.argsort(order)]
    if differ:
        slip = "one side is taken to sort the ids as text and the other as numbers"
        yield slip, as_text[np.argsort(as_numbers)]
        yield slip, as_numbers[np.argsort(as_text)]


def orders(catalogue: Catalogue) -> tuple[Ints, Ints]:
    """The catalogue's indices, with its ids sorted as text and as numbers."""
    ids = catalogue.ids
    as_text = sorted(range(len(ids)), key=ids.__getitem__)
    return np.array(as_text), np.array(sorted(as_text, key=lambda item: len(ids[item])))
