"""The calls that an audit makes for itself, before any attack: the wiring check, evaluation lists and sample lists."""

from dataclasses import dataclass

import numpy as np

from recwarden.attacks.base import draw_listed
from recwarden.auditing.metrics import Yardstick, quality
from recwarden.auditing.observations import Observations
from recwarden.auditing.results import Sample, TargetSummary
from recwarden.data.histories import MISSING, Histories, Ints
from recwarden.data.log import Log
from recwarden.data.splits import Cases, Split, leak
from recwarden.errors import RecwardenError
from recwarden.models.quality import CUTOFF, Verdicts, judge
from recwarden.models.recommender import Recommender
from recwarden.progress import progress
from recwarden.seeds import stream
from recwarden.targets.base import Target
from recwarden.targets.checking import check
from recwarden.targets.local import LocalTarget
from recwarden.targets.oracle import Oracle

_MIN_USERS = 10
_LONGEST_HISTORY = 1000
_SAMPLES, _SAMPLE_LENGTH = 3, 5


def evaluation_cases(log: Log, leaked: float, users: int, seed: int) -> Cases:
    """The last events of up to `users` users outside the `leaked` share."""
    cases = Split.leave_one_out(leak(log.histories, leaked, seed)[1]).test
    if len(cases) < _MIN_USERS:
        raise RecwardenError(f"leaking {leaked:.0%} leaves {len(cases)} users to evaluate on; it takes {_MIN_USERS}")
    cases = cases.sample(users, stream(seed, "evaluation"))
    return Cases(cases.histories.last(_LONGEST_HISTORY), cases.truths)


@dataclass(frozen=True)
class Evaluation:
    yardstick: Yardstick
    summary: TargetSummary
    notes: list[str]
    sample_histories: Histories
    sample_lists: Ints

    def samples(self, copy: Recommender) -> list[Sample]:
        lists = self.sample_lists[:, :CUTOFF], copy.top_k(self.sample_histories, CUTOFF)
        rows = zip(copy.catalogue.decode(self.sample_histories), *map(copy.catalogue.decode, lists), strict=True)
        return [Sample(history=history, target=target, copy=copied[: len(target)]) for history, target, copied in rows]


def evaluate(
    target: Target, oracle: Oracle, log: Log, cases: Cases, observations: Observations, *, trained_here: bool, seed: int
) -> Evaluation:
    notes, filters_seen = [], isinstance(target, LocalTarget) and target.filter_seen
    if not trained_here:
        findings = check(oracle, log, seed=seed, exposes_scores=observations.exposes_scores)
        findings.raise_on_fault()
        notes, filters_seen = findings.notes, filters_seen or findings.filters_seen
    with progress("Collecting evaluation lists", len(cases)) as oracle.on_calls:
        yardstick = Yardstick(cases, oracle.ask(cases.histories))
    oracle.on_calls = lambda calls: None
    if (yardstick.target_lists == MISSING).all():
        raise RecwardenError("the target gave an empty list for every evaluation user")
    histories, lists = generate_histories(oracle, log, _SAMPLES, _SAMPLE_LENGTH, stream(seed, "samples"))
    ours = isinstance(target, LocalTarget) and judge(target.recommender, cases)
    summary = TargetSummary(
        **vars(quality(ours or Verdicts(yardstick.target_lists), cases)),
        description=target.description,
        trained_here=trained_here,
        filters_seen=filters_seen,
        evaluation_calls=oracle.calls,
    )
    return Evaluation(yardstick, summary, notes, histories, lists)


def generate_histories(
    oracle: Oracle, log: Log, count: int, length: int, rng: np.random.Generator
) -> tuple[Histories, Ints]:
    """Histories that start at a popular item and follow the target's own suggestions, and their last lists."""
    by_popularity = np.argsort(-np.bincount(log.histories.items, minlength=len(log.catalogue)), kind="stable")
    popular = by_popularity[: max(100, 10 * count)]
    walk = oracle.walk(count, length)
    lists = walk.extend(rng.choice(popular, count, replace=count > len(popular)))
    for _ in range(length - 1):
        suggested = draw_listed(lists, np.ones(min(oracle.k, CUTOFF)), CUTOFF, rng)
        options = np.concatenate([suggested, np.tile(rng.permutation(popular)[:100], (count, 1))], axis=1)
        # `tokens` still holds MISSING, so a blank suggestion counts as seen.
        unseen = (options[:, :, None] != walk.tokens[:, None]).all(2)
        lists = walk.extend(options[np.arange(count), unseen.argmax(1)])
    return Histories.from_rows(walk.tokens), lists
