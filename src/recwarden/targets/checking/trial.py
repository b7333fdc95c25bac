"""What the questions of the wiring check share: the oracle, the log's evidence and the first answers."""

from functools import cached_property

import numpy as np

from recwarden.data.histories import Histories
from recwarden.data.log import Log
from recwarden.seeds import stream
from recwarden.targets.checking import probes
from recwarden.targets.checking.answered import Answered
from recwarden.targets.checking.neighbours import SURE, Floats, Neighbours, reference_fit, standard_errors
from recwarden.targets.oracle import Oracle

ALIKE = 0.7
"""The overlap between different histories' lists from which they are nearly one list."""
_UNRELATED = 0.15
"""Of the reference fit. On MovieLens and Beauty, sound models reach about 0.4 or more, and shuffled ids about 0."""
_MOST_EVENTS = 5_000_000
_REPEATS = 24


class Trial:
    def __init__(self, oracle: Oracle, log: Log, seed: int) -> None:
        rng = stream(seed, "check")
        users = rng.permutation(len(log.histories))
        histories = log.histories.take(users[: max(1, len(users) * _MOST_EVENTS // len(log.histories.items))])
        runs = probes.short_runs(histories, rng)
        self.catalogue = oracle.catalogue
        self.neighbours = Neighbours(histories, len(self.catalogue))
        self.reference = reference_fit(histories, len(self.catalogue), runs, oracle.k)
        self._oracle = oracle

        self.short = self.ask(runs)
        self.repeated = self.ask(runs.take(slice(_REPEATS)))
        # A server may refuse histories longer than any real one, so those are sent only to explain bad answers.
        suspect = self.short.overlap(self.short.rotated()) >= ALIKE or self.is_unrelated(self.short_fit)
        longest = probes.LONGEST if suspect else min(int(histories.lengths.max()), probes.LONGEST)
        # Short histories go between the long ones, to be padded to their length by a target that pads by batch.
        mixed = Histories.concatenate([probes.stretched(runs, longest), self.repeated.histories])
        order = np.argsort(np.r_[: len(runs), : len(self.repeated)], kind="stable")
        answered = self.ask(mixed.take(order)).take(np.argsort(order))
        self.long, self.among_long = answered.take(slice(len(runs))), answered.take(slice(len(runs), None))

    def ask(self, histories: Histories) -> Answered:
        return Answered(histories, self._oracle.ask(histories))

    @cached_property
    def short_fit(self) -> Floats:
        return self.neighbours.fit(self.short)

    @cached_property
    def long_fit(self) -> Floats:
        return self.neighbours.fit(self.long)

    @cached_property
    def steadiness(self) -> float:
        """The overlap between two answers to the same call."""
        return self.repeated.overlap(self.short)

    def is_unrelated(self, fit: Floats) -> bool:
        """Whether the log shows that lists with this fit have nothing to do with their histories."""
        weak = self.reference is not None and float(fit.mean()) < _UNRELATED * self.reference
        return weak and standard_errors(fit) < SURE
