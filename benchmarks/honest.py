"""Honest traffic for the benchmarks of detection and the guard."""

from contextlib import closing

import recwarden
from recwarden.attacks.base import lists_along
from recwarden.data.splits import hold_out
from recwarden.simulation.users import HOLDOUT
from recwarden.targets.local import LocalTarget
from recwarden.targets.oracle import Oracle
from recwarden.targets.transcript import Transcript


def users_and_lists(log, model, users, k, longest=3000):
    """The first events of held-out users, and the model's list after each."""
    histories = hold_out(recwarden.read_log(log).histories, HOLDOUT)[1].take(slice(users))
    histories = histories.spans(histories.offsets[:-1], histories.lengths.clip(max=longest))
    with closing(Transcript()) as transcript:
        return histories, lists_along(Oracle(LocalTarget(recwarden.load(model)), transcript, k), histories)
