"""Probing a suspect model for the watermark."""

import os
from contextlib import ExitStack, closing
from typing import Any

import numpy as np

from recwarden.auditing.evaluation import generate_histories
from recwarden.data.log import Log
from recwarden.data.reading import read_log
from recwarden.data.splits import restrict
from recwarden.defences.keys import Key
from recwarden.defences.verifying import Finding, Lifts
from recwarden.errors import RecwardenError
from recwarden.seeds import stream
from recwarden.targets.answers import FaultyAnswersError
from recwarden.targets.base import Target
from recwarden.targets.oracle import Oracle
from recwarden.targets.spec import open_target
from recwarden.targets.transcript import Transcript

PROBES = 100
LONGEST_PROBE = 100
_MOST_PROBES = 100_000


def verify_watermark(
    log: Any,
    *,
    target: Any,
    suspect: Any,
    key_file: str | os.PathLike[str],
    probes: int = PROBES,
    k: int = 100,
    seed: int = 0,
    trust_pickle: bool = False,
) -> Finding:
    """Test whether `suspect` was trained on lists that were marked with the key.

    `target` is the owner's model without the watermark. Both are anything that `audit` takes as a target.
    `trust_pickle` is for `target` alone: a suspect's pickle or network file is never loaded.
    """
    key, log = Key.read(key_file), read_log(log)
    if not 1 <= probes <= _MOST_PROBES:
        raise RecwardenError(f"probes runs from 1 to {_MOST_PROBES:,}")
    with ExitStack() as stack:

        def opened(spec: Any, trusted: bool) -> Target:
            return stack.enter_context(closing(open_target(spec, log.catalogue, trust_pickle=trusted)))

        ours, theirs = opened(target, trust_pickle), opened(suspect, False)
        ours.announce(probes * _probe_length(log))
        theirs.announce(probes)
        transcript = stack.enter_context(closing(Transcript()))
        oracle = Oracle(ours, transcript, min(k, len(ours.catalogue)))
        return lifts(oracle, theirs, restrict(log, ours.catalogue), probes, seed).test(key)


def _probe_length(log: Log) -> int:
    """A copy is closest to the target, and so shows the mark best, on histories as long as real ones."""
    return int(np.clip(np.median(log.histories.lengths), 8, LONGEST_PROBE))


def lifts(clean: Oracle, suspect: Target, log: Log, probes: int, seed: int) -> Lifts:
    """The probes are generated, so the suspect's owner is shown no real user's history."""
    histories, lists = generate_histories(clean, log, probes, _probe_length(log), stream(seed, "probes"))
    try:
        answers = suspect.recommend(clean.catalogue.decode(histories), clean.k)
    except FaultyAnswersError as error:
        raise RecwardenError(str(error).replace("the target", "the suspect")) from None
    if not any(answers):
        raise RecwardenError("the suspect answered no probe: check that it knows the items by the log's ids")
    return Lifts.between(clean.catalogue.decode(lists), answers)
