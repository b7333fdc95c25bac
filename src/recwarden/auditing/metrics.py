"""Scoring models against the target's lists for the evaluation users."""

from dataclasses import asdict, dataclass

import numpy as np

from recwarden.auditing.results import Likeness, Quality
from recwarden.data.histories import MISSING, Ints
from recwarden.data.splits import Cases
from recwarden.models.quality import CUTOFF, Floats, Verdicts, gains, judge, ndcg, overlaps, ranks_in, recall
from recwarden.models.recommender import Recommender

_Z_95 = 1.96


def quality(verdicts: Verdicts, cases: Cases) -> Quality:
    ranks, sampled = ranks_in(verdicts.lists, cases.truths), verdicts.sampled_ranks
    return Quality(
        ndcg_at_10=ndcg(ranks),
        recall_at_10=recall(ranks),
        sampled_ndcg_at_10=None if sampled is None else ndcg(sampled),
        sampled_recall_at_10=None if sampled is None else recall(sampled),
    )


@dataclass(frozen=True)
class Yardstick:
    cases: Cases
    target_lists: Ints

    def measure(self, model: Recommender) -> Likeness:
        return self._likeness(judge(model, self.cases))

    def floor(self) -> Likeness:
        """The best constant answer for each figure: the commonest first item, and the commonest items of the top 10."""
        top = self.target_lists[:, :CUTOFF]
        commonest = np.argsort(-np.bincount(top[top != MISSING], minlength=CUTOFF), kind="stable")[:CUTOFF]
        first = np.bincount(top[:, 0][top[:, 0] != MISSING]).argmax()
        return self._likeness(Verdicts(np.tile(commonest, (len(top), 1))), np.full((len(top), 1), first))

    def _likeness(self, verdicts: Verdicts, firsts: Ints | None = None) -> Likeness:
        at_1 = overlaps(self.target_lists, verdicts.lists if firsts is None else firsts, 1)
        at_10 = overlaps(self.target_lists, verdicts.lists, CUTOFF)
        return Likeness(
            **asdict(quality(verdicts, self.cases)),
            agreement_at_1=float(at_1.mean()),
            agreement_at_10=float(at_10.mean()),
            agreement_at_1_interval=interval(at_1),
            agreement_at_10_interval=interval(at_10),
        )


def interval(shares: Floats) -> tuple[float, float]:
    """A 95% interval for the mean of shares: Wilson's, with their own variance, so that it holds near 0 and 1 too."""
    count, mean = len(shares), float(shares.mean())
    shrink = _Z_95**2 / count
    centre = (mean + shrink / 2) / (1 + shrink)
    reach = _Z_95 * float(np.sqrt(shares.var() / count + shrink / (4 * count))) / (1 + shrink)
    return min(max(centre - reach, 0.0), mean), max(min(centre + reach, 1.0), mean)


def relative_loss(before: Floats, after: Floats) -> tuple[float, tuple[float, float]]:
    """The share of NDCG@10 that is lost between two rankings of the same cases' truths, with a 95% interval."""
    kept, lost = gains(before), gains(before) - gains(after)
    if not kept.any():
        return 0.0, (0.0, 0.0)
    share, reach = lost.mean() / kept.mean(), _Z_95 * lost.std() / np.sqrt(len(lost)) / kept.mean()
    return float(share), (float(share - reach), float(share + reach))
