"""Getting the target's lists for honest users and for simulated attackers."""

from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, replace

import numpy as np

from recwarden.attacks.base import Attack, Knowledge, attack_class, lists_along
from recwarden.attacks.recipe import CopyRecipe
from recwarden.data.examples import Examples
from recwarden.data.histories import MISSING, Histories
from recwarden.detection.calls import DEPTH, Calls
from recwarden.progress import progress
from recwarden.targets.base import Target
from recwarden.targets.oracle import Oracle
from recwarden.targets.transcript import Transcript


@dataclass(frozen=True)
class Recorder:
    """Every call goes through an oracle, so that paid answers are kept and an interrupted fit resumes."""

    target: Target
    k: int
    transcript: Callable[[str], AbstractContextManager[Transcript]] = lambda name: closing(Transcript())

    def honest(self, name: str, histories: Histories) -> Calls:
        """A call for every prefix, with each history's row as its account."""
        answers = self.record(name, len(histories.items), lambda oracle: lists_along(oracle, histories))
        calls = calls_of(answers)
        # Histories are asked longest first.
        return replace(calls, accounts=np.argsort(-histories.lengths, kind="stable")[calls.accounts])

    def hostile(self, name: str, attack: Attack, budget: int, rng: np.random.Generator) -> Examples:
        """What the attack would learn from."""
        return self.record(name, budget + attack.overhead, lambda oracle: attack.query(oracle, rng))

    def record(self, name: str, calls: int, ask: Callable[[Oracle], object]) -> Examples:
        with self.transcript(name) as transcript:
            oracle = Oracle(self.target, transcript, self.k, calls)
            with progress(f"Simulating {name}", calls) as oracle.on_calls:
                ask(oracle)
        return oracle.examples()


def calls_of(answers: Examples) -> Calls:
    """The calls that got a list, with an account for each history."""
    lists = answers.lists[answers.labels, :DEPTH]
    lists[answers.labels == MISSING] = MISSING
    return Calls.along(answers.sequences, lists).take(answers.places)


def simulated_attack(name: str, knowledge: Knowledge, *, leaked: bool = True, **options: object) -> Attack:
    kind = attack_class(name)
    if not (leaked and kind.uses_leaked):
        knowledge = replace(knowledge, leaked=Histories.from_lists([]))
    return kind(knowledge, CopyRecipe(), "cpu", kind.Options(**options))
