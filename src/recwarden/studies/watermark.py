"""The cell of a watermark study: its cost, its strength in a copy, and how often it accuses an innocent model."""

from contextlib import closing
from typing import Any

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from recwarden.attacks.base import lists_along
from recwarden.auditing.metrics import relative_loss
from recwarden.auditing.watermark import PROBES, lifts
from recwarden.data.examples import Examples
from recwarden.data.log import Log
from recwarden.data.splits import hold_out, window
from recwarden.defences.base import Chain
from recwarden.defences.keys import Key
from recwarden.defences.reordering import Watermark
from recwarden.defences.verifying import Lifts
from recwarden.models.quality import CUTOFF, ranks_in
from recwarden.models.recommender import Recommender, load
from recwarden.studies.cells import Row
from recwarden.studies.extraction import Extraction
from recwarden.studies.store import Store
from recwarden.targets.base import Target
from recwarden.targets.defended import DefendedTarget
from recwarden.targets.local import LocalTarget
from recwarden.targets.oracle import Oracle
from recwarden.targets.transcript import Transcript

_LEVELS = 0.05, 0.01, 0.001
_MOST_USERS = 20_000


class Watermarking(Extraction):
    """An extraction from marked lists."""

    strength: PositiveFloat = Watermark.default
    keys: PositiveInt = 1000
    """How many other keys the innocent models are tested with."""
    innocents: bool = False
    """Also test the twin, and a copy from unmarked lists."""

    def run(self, store: Store) -> list[Row]:
        [row] = super().run(store)
        log = self._log()
        target = self._target(log, store)
        copy, key = self._copy_in(store, row), Key.for_trials(self.seed)
        found = self._lifts(log, target, copy).test(key)
        row |= {"z_of_1000_probes": self._lifts(log, target, copy, 1000).test(key).z}
        row |= {"defence": "watermark", "z": found.z, "p_value": found.p_value, **self._cost(log, target)}
        if self.innocents:
            plain = Extraction(**self.model_dump(include=set(Extraction.model_fields)))
            twin = self.model_copy(update={"target_seed": self.target_seed + 1})._target(log, store)
            for name, model in {"twin": twin, "unmarked": self._copy_in(store, plain.run(store)[0])}.items():
                lifted = self._lifts(log, target, model)
                p_values = np.array([lifted.test(Key(b"other %d" % key)).p_value for key in range(self.keys)])
                row |= {f"{name}_accused_at_{level}": float((p_values <= level).mean()) for level in _LEVELS}
        return [row]

    def identity(self, only: set[str] | None = None) -> dict[str, Any]:
        return super().identity(only and only | ({"strength"} if "attack" in only else set()))

    def _served(self, target: Recommender) -> Target:
        return DefendedTarget(LocalTarget(target), Chain((Watermark(Key.for_trials(self.seed), self.strength),)))

    def _copy_in(self, store: Store, row: Row) -> Recommender:
        return load(store.path / str(row["copy"]).removeprefix("store/"), device=self.device, trust_code=True)

    def _lifts(self, log: Log, target: Recommender, suspect: Recommender, probes: int = PROBES) -> Lifts:
        with closing(Transcript()) as transcript:
            return lifts(Oracle(LocalTarget(target), transcript, self.k), LocalTarget(suspect), log, probes, self.seed)

    def _cost(self, log: Log, target: Recommender) -> Row:
        """On every event of the held-out users. Without any, on each user's last."""
        held = hold_out(log.histories, self.training.holdout)[1] if self.training.holdout else log.histories
        held = held.take(held.lengths > 1).take(slice(_MOST_USERS)).last(window(log.histories))
        events = Examples.of_next_items(held)
        places = events.places if self.training.holdout else events.sequences.offsets[1:] - 1
        ranks = []
        for model in LocalTarget(target), self._served(target):
            with closing(Transcript()) as transcript:
                lists = lists_along(Oracle(model, transcript, CUTOFF), events.sequences)
            ranks.append(ranks_in(lists[places], events.lists[places, 0]))
        lost, (low, high) = relative_loss(*ranks)
        return {"ndcg_lost": lost, "ndcg_lost_low": low, "ndcg_lost_high": high}
