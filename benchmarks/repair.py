"""Lists a second when distilling with the pairwise loss alone, and with the repair loss added.

    python benchmarks/repair.py $RECWARDEN_DATA/ml-1m.seq

The copy is a SASRec, whose own pass is the cheapest of the three, so the loss weighs most. The target is untrained.
"""

import click
import numpy as np
from speed import distilling, querying

import recwarden
from recwarden.attacks.base import Knowledge
from recwarden.data.histories import Histories
from recwarden.models.architectures import build
from recwarden.models.network import Shape
from recwarden.models.recommender import Recommender
from recwarden.progress import console

LISTS = 30_000


@click.command(help=__doc__)
@click.argument("log")
def main(log):
    console.quiet = True
    log, rng = recwarden.read_log(log), np.random.default_rng(0)
    knowledge = Knowledge.of(log.catalogue, log.histories, Histories.from_lists([]))
    shape = Shape(items=len(log.catalogue), max_length=knowledge.max_length)
    target, *copies = (Recommender("sasrec", build("sasrec", shape, rng), log.catalogue) for _ in range(3))
    examples = querying(target, knowledge, LISTS, rng)[1]
    without, repaired = (
        distilling(copy, knowledge, examples, LISTS, rng, loss)
        for copy, loss in zip(copies, ("pairwise", "repair"), strict=True)
    )
    print(f"{log.name}: pairwise {without:,.0f} a second, repair {repaired:,.0f}, cost {without / repaired:.2f} times")


if __name__ == "__main__":
    main()
