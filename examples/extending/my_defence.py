"""A defence and a detector of your own: recwarden audit --defence my_defence.py:Alphabetical+my_defence.py:Obscure"""

from dataclasses import dataclass

import numpy as np

from recwarden.defences.base import Defence
from recwarden.detection.base import Detector


class Alphabetical(Defence):
    """Hides the order below the first few items."""

    default = 10
    needs_key = False

    def serve(self, history, ranked, k):
        kept = int(self.setting)
        return ranked[:kept] + sorted(ranked[kept:k])


@dataclass(frozen=True)
class Obscure(Detector):
    """Adds up by how much an account's newest items are less popular than honest users' are."""

    column: int
    usual: float

    @classmethod
    def fit(cls, lessons, settings, rng):
        column = lessons.vocabulary.features.index("the newest item's popularity")
        return cls(column, float(np.quantile(lessons.honest.features[:, column], 0.35)))

    @property
    def state(self):
        return np.dtype([("sum", "f8")])

    def score(self, evidence, states):
        scores = np.full((len(evidence), 1), np.nan)
        for rows in evidence.rounds(evidence.telling):
            slots, gaps = evidence.slots[rows], self.usual - evidence.features[rows, self.column]
            states["sum"][slots] = scores[rows, 0] = np.maximum(states["sum"][slots] + gaps, 0)
        return scores

    def explain(self, sign, state):
        return "it asks about obscure items"
