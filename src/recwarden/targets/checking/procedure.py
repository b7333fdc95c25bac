"""The order of the wiring check, and the questions that need no evidence from the log."""

from collections.abc import Callable
from typing import get_args

import numpy as np

from recwarden.data.histories import MISSING, Histories
from recwarden.data.log import Log
from recwarden.targets.checking import probes
from recwarden.targets.checking.findings import TOO_SPARSE, Finding, Findings, Subject
from recwarden.targets.checking.id_map import id_map
from recwarden.targets.checking.order import order
from recwarden.targets.checking.padding import padding
from recwarden.targets.checking.trial import Trial
from recwarden.targets.oracle import Oracle

MOST_CALLS = 500
_FEWEST_PROBES = 10
_TOO_NOISY = 0.6


def check(oracle: Oracle, log: Log, *, seed: int, exposes_scores: bool | Callable[[], bool] = False) -> Findings:
    """Make at most `MOST_CALLS` calls, which depend on the log, the seed and earlier answers alone.

    `log` is in the oracle's catalogue. A target may learn that it shows scores only from its first answers, so
    `exposes_scores` can be a function, to be asked after them.
    """
    trial = Trial(oracle, log, seed)
    found = [_noise(trial), _constant(trial), _seen_filter(trial)]
    found.append(_scores(exposes_scores() if callable(exposes_scores) else exposes_scores))
    # Each question takes the answers before it for granted, so one fault would be blamed on several causes.
    if not _has_fault(found) and len(trial.short) >= _FEWEST_PROBES:
        found.append(id_map(trial))
        if not _has_fault(found):
            direction = order(trial)
            found += [direction, padding(trial, is_reversed=direction.outcome == "fault")]
    reason = "Mend the fault first." if _has_fault(found) else TOO_SPARSE
    by_subject = {finding.subject: finding for finding in found}
    return Findings(tuple(by_subject.get(name, Finding(name, "inconclusive", reason)) for name in get_args(Subject)))


def _has_fault(found: list[Finding]) -> bool:
    return any(finding.outcome == "fault" for finding in found)


def _constant(trial: Trial) -> Finding:
    if len(trial.short) < _FEWEST_PROBES:
        return Finding("constant answer", "inconclusive", TOO_SPARSE)
    if all(answered.same(answered.rotated()).mean() >= 0.95 for answered in (trial.short, trial.long)):
        detail = (
            f"{len(trial.short)} different histories got the same list. Check that the history reaches the model, "
            "in ids that it knows, and that this is not its fallback for strangers."
        )
        return Finding("constant answer", "fault", detail)
    return Finding("constant answer", "no", "Different histories get different lists.")


def _noise(trial: Trial) -> Finding:
    # A rare swap is only rounding, which differs with the batch.
    if trial.steadiness >= 0.98 and trial.repeated.same(trial.short).mean() >= 0.8:
        return Finding("noise", "no", "The same history gets the same list.")
    measure = f"Two answers to the same history differ, and share {trial.steadiness:.0%} of their top 10."
    if trial.steadiness < _TOO_NOISY:
        advice = "No copy can be scored against such lists: turn off dropout, sampling or shuffling for the audit."
        return Finding("noise", "fault", f"{measure} {advice}")
    return Finding("noise", "yes", f"{measure} This noise lowers every agreement, so a copy is closer than it scores.")


def _seen_filter(trial: Trial) -> Finding:
    # A model may seldom repeat an item of its own accord, so its favourites are planted in the history.
    some = trial.short.take(slice(24))
    favourites = Histories.from_lists([items[items != MISSING][:3].tolist() for items in some.lists])
    planted = trial.ask(probes.joined(favourites, some.histories))
    repeats = 0
    for answered in (trial.short, planted):
        for history, items in zip(answered.histories, answered.lists, strict=True):
            # Asked for nearly the whole catalogue, a filter may put the seen items last.
            repeats += bool(np.isin(items[: len(trial.catalogue) - len(set(history))], history).any())
    if repeats:
        lists = len(trial.short) + len(planted)
        return Finding("seen-item filter", "no", f"{repeats} of {lists} lists held an item of their own history.")
    return Finding("seen-item filter", "yes", "The target has a seen-item filter: no list held an item of its history.")


def _scores(exposed: bool) -> Finding:
    if exposed:
        detail = "The answers hold exposed scores. An audit uses only the order, so a real attacker may do better."
        return Finding("exposed scores", "yes", detail)
    return Finding("exposed scores", "no", "No scores were found in the answers.")
