"""Does the target mean the same items by its ids as the log does?"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from recwarden.data.catalogue import Catalogue
from recwarden.data.histories import MISSING, Histories, Ints
from recwarden.targets.checking.answered import Answered
from recwarden.targets.checking.findings import TOO_SPARSE, Finding
from recwarden.targets.checking.neighbours import SURE, Floats, standard_errors
from recwarden.targets.checking.trial import Trial

_SOUND = 0.3
"""Of the reference fit."""
_PROMISING, _MUCH_BETTER = 0.5, 1.5
"""Of the fit as it stands."""
_ADVICE = "Check that the item list is the one from training, in the same order, and where its indices start."


def id_map(trial: Trial) -> Finding:
    if trial.reference is None:
        return Finding("wrong id map", "inconclusive", TOO_SPARSE)
    # Wrong padding spoils only the short histories, and a wrong map spoils both.
    candidates = (trial.short, trial.short_fit), (trial.long, trial.long_fit)
    answered, fit = max(candidates, key=lambda candidate: candidate[1].mean())

    if slip := _slip_worth_undoing(trial, answered, fit):
        return Finding("wrong id map", "fault", f"The lists fit the log far better if {slip}. {_ADVICE}")
    if trial.is_unrelated(fit):
        detail = f"A history's list suits it no better than other histories' lists do. {_ADVICE}"
        return Finding("wrong id map", "fault", f"{detail} A model that has learned nothing looks the same.")
    measure = f"The lists follow their histories {fit.mean() / trial.reference:.0%} as well as item neighbours do."
    if fit.mean() < _SOUND * trial.reference or standard_errors(fit) < SURE:
        return Finding("wrong id map", "inconclusive", f"{measure} The model is weak, or some of its ids are wrong.")
    return Finding("wrong id map", "no", measure)


@dataclass(frozen=True)
class _Slip:
    """A common mistake. The model reads item `i` as `inward[i]`, and means `outward[i]` when the target says `i`."""

    name: str
    inward: Ints
    outward: Ints

    def as_meant(self, answered: Answered) -> Answered:
        histories = answered.histories
        # A history's own item, moved by one, would pass for a good guess wherever ids were given out in order of use.
        echoes = np.array([np.isin(items, history) for items, history in zip(answered.lists, histories, strict=True)])
        lists = np.where(echoes | (answered.lists == MISSING), MISSING, self.outward[answered.lists])
        return Answered(Histories(self.inward[histories.items], histories.offsets), lists)

    def to_send(self, meant: Histories) -> Histories:
        return Histories(np.argsort(self.inward)[meant.items].astype(meant.items.dtype), meant.offsets)


def _slip_worth_undoing(trial: Trial, answered: Answered, fit: Floats) -> str | None:
    """Neighbouring ids often name related items, so a slip can leave a fair fit. Only the likeliest costs calls."""
    guesses = [(slip, trial.neighbours.fit(slip.as_meant(answered)).mean()) for slip in _slips(trial.catalogue)]
    slip, promise = max(guesses, key=lambda guess: guess[1])
    if promise < _PROMISING * fit.mean():
        return None
    mended = trial.neighbours.fit(slip.as_meant(trial.ask(slip.to_send(answered.histories))))
    sure = min(standard_errors(mended), standard_errors(mended - fit)) > SURE
    return slip.name if sure and mended.mean() > _MUCH_BETTER * fit.mean() else None


def _slips(catalogue: Catalogue) -> Iterator[_Slip]:
    as_text, as_numbers = orders(catalogue)
    mistakes = [
        ("the indices are taken to be off by one", np.roll(order, step)[np.argsort(order)])
        for order in (as_text, as_numbers)
        for step in (1, -1)
    ] + [
        ("one side is taken to sort the ids as text and the other as numbers", theirs[np.argsort(ours)])
        for ours, theirs in permutations([as_text, as_numbers])
    ]
    intact = np.arange(len(catalogue))
    for name, moved in mistakes[: 2 if np.array_equal(as_text, as_numbers) else None]:
        yield from (_Slip(name, moved, moved), _Slip(name, moved, intact), _Slip(name, intact, moved))


def orders(catalogue: Catalogue) -> tuple[Ints, Ints]:
    """The catalogue's indices, with its ids sorted as text and as numbers."""
    ids = catalogue.ids
    as_text = sorted(range(len(ids)), key=ids.__getitem__)
    return np.array(as_text), np.array(sorted(as_text, key=lambda item: len(ids[item])))
