"""The calls of the wiring check."""

from typing import TYPE_CHECKING

import numpy as np

from recwarden.data.log import Log
from recwarden.seeds import stream
from recwarden.targets.checking.findings import Finding, Findings

if TYPE_CHECKING:
    from recwarden.targets.oracle import Oracle


def check(oracle: "Oracle", log: Log, *, seed: int, exposes_scores: bool = False) -> Findings:
    """The calls depend on the log, the seed and earlier answers alone. `log` uses the oracle's catalogue."""
    histories = log.histories.take(stream(seed, "check").permutation(len(log.histories))[:100])
    lists = oracle.ask(histories)
    seen = sum(bool(np.isin(history, answer).any()) for history, answer in zip(histories, lists, strict=True))
    constant = len(np.unique(lists, axis=0)) == 1
    return Findings(
        (
            Finding("constant answer", "fault" if constant else "no", "Compared the lists of different histories."),
            Finding("seen-item filter", "no" if seen else "yes", f"{seen} lists held an item of their history."),
        )
    )
