"""Few-shot model extraction (Zhang and Liu, 2024). Leaked histories steer the calls, and never train the copy."""

from functools import cached_property

import numpy as np
import torch
from pydantic import Field

from recwarden.attacks.base import TOKENS_PER_WALK, Chooser, lists_along, spend_on_walks
from recwarden.attacks.guide import Guide, train_guide
from recwarden.attacks.yue import Published
from recwarden.data.examples import Examples
from recwarden.data.histories import MISSING, Ints
from recwarden.models.batches import buckets
from recwarden.models.network import Shape
from recwarden.models.side_by_side import one_core
from recwarden.targets.oracle import Oracle


class FewShot(Published):
    """Probes the target with leaked prefixes, learns a guide from the answers, and lets it write the histories."""

    class Options(Published.Options):
        sampler: bool = True
        """Without it, a listed item is drawn uniformly."""
        signal: bool = True
        """Without it, every item comes from the list."""
        probe_share: float = Field(0.2, gt=0, lt=1)
        """The most of the budget that probes may take."""
        probes_apart: bool = False
        """Probe every leaked prefix on top of the budget, as the paper does."""

    options: Options
    uses_leaked = needs_leaked = True
    loss = "repair"
    _probes: tuple[Examples, ...] = ()
    _probed = 0
    """How many leaked events have been used, as the item that followed a prefix."""
    _guide: Guide | None = None

    @cached_property
    def _runs(self) -> Examples:
        """The leaked prefixes that fit the window, each with the item that followed."""
        leaked = self.knowledge.leaked.last(self.knowledge.max_length + 1)
        usable = (leaked.lengths > 1) & (self.options.sampler or self.options.signal)
        return Examples.of_next_items(leaked.take(usable))

    @property
    def overhead(self) -> int:
        return len(self._runs) if self.options.probes_apart else 0

    def query(self, oracle: Oracle, rng: np.random.Generator) -> None:
        before = oracle.calls
        self._probe(oracle, self.overhead or int(self.options.probe_share * (before + oracle.remaining)))
        probe_calls = self.details.get("probe_calls", 0) + oracle.calls - before
        # The guide chooses the calls, and a resumed run must choose the same whatever cores it has.
        with one_core():
            if oracle.calls > before and len(probes := Examples.concatenate(self._probes)):
                shape = Shape(items=len(oracle.catalogue), max_length=self.knowledge.max_length, dropout=0.2)
                self._guide, self.details = train_guide(probes, shape, rng)
        self.details = self.details | {"probe_calls": probe_calls}
        spend_on_walks(oracle, self.full_lengths, lambda rows: self._chooser(rows, rng))

    def _probe(self, oracle: Oracle, total: int) -> None:
        """Go on through the leaked users until `total` prefixes have been used. A user is never taken up again."""
        offsets = self._runs.sequences.offsets
        starts = offsets[:-1][(offsets[:-1] >= self._probed) & (offsets[:-1] < total)]
        if not len(starts):
            return
        ends = np.minimum(offsets[np.searchsorted(offsets, starts, "right")], total)
        self._probed = int(ends[-1])
        for rows in buckets(ends - starts, TOKENS_PER_WALK):
            runs = self._runs.spans(starts[rows], (ends - starts)[rows])
            lists = lists_along(oracle, runs.sequences, teaches=False)
            labels = np.where(lists[:, 0] == MISSING, MISSING, np.arange(len(lists)))
            self._probes += (Examples(runs.sequences, labels, np.hstack([runs.lists[runs.labels], lists])),)

    def _chooser(self, rows: int, rng: np.random.Generator) -> Chooser:
        guide, options = self._guide, self.options
        stepper = guide and guide.stepper(rows, self.knowledge.max_length)

        @torch.no_grad()
        def choose(histories: Ints, lists: Ints) -> Ints:
            anything = rng.integers(len(self.knowledge.catalogue), size=len(lists))
            chances, follows = (lists != MISSING).astype(np.float32), np.ones(len(lists))
            if guide and stepper and histories.size:
                with one_core():
                    users = stepper(guide.tensor(histories[:, -1]))
                    chances = guide.chances(users, lists).numpy() if options.sampler else chances
                    follows = guide.follows(users).numpy() if options.signal else follows
            bounds = chances.cumsum(1)
            ranks = (bounds < rng.random((len(lists), 1)) * bounds[:, -1:]).sum(1)
            listed = lists[np.arange(len(lists)), ranks]
            return np.where((rng.random(len(lists)) < follows) & (listed != MISSING), listed, anything)

        return choose
