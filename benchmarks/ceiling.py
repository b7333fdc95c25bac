"""Querying and distilling on one core, as a share of its measured rate of matrix products, with their top costs.

    python benchmarks/ceiling.py $RECWARDEN_DATA/ml-1m.seq

Each piece of work runs twice: once to be timed, and once under torch's profiler, which gives the products' shapes and
each operator's share of the time. The products inside attention are not counted, and the time outside torch
includes the profiler's own.
"""

import math
import time
import timeit
from collections import Counter
from functools import partial

import click
import numpy as np
import torch
from speed import querying

import recwarden
from recwarden.attacks.base import Knowledge
from recwarden.attacks.distilling import Distiller
from recwarden.attacks.recipe import CopyRecipe
from recwarden.models.architectures import build
from recwarden.models.network import Shape
from recwarden.models.recommender import Recommender
from recwarden.progress import console

LISTS = {"sasrec": (40_000, 20_000), "narm": (20_000, 6000), "bert4rec": (4000, 1000)}
"""How many are queried and distilled."""
PRODUCTS = {"aten::mm": 0, "aten::bmm": 0, "aten::addmm": 1, "aten::addmm_": 1}
"""Where the two factors start among the arguments."""


def peak():
    """Operations a second, on large square matrices."""
    matrix = torch.randn(2048, 2048)
    return 2 * 2048**3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=8))


def measure(work):
    """Operations a second, and the top costs."""
    with torch.profiler.profile(record_shapes=True) as profile:
        started = time.perf_counter()
        work()
        whole = 1e6 * (time.perf_counter() - started)
    operations, costs = 0, Counter()
    for event in profile.key_averages(group_by_input_shape=True):
        name = "attention" if "attention" in event.key else event.key.removeprefix("aten::").rstrip("_")
        if event.key in PRODUCTS:
            left, right = event.input_shapes[PRODUCTS[event.key] :][:2]
            operations, name = operations + 2 * math.prod(left) * right[-1] * event.count, "products"
        costs[name] += event.self_cpu_time_total / whole
    costs["outside torch"] = 1 - costs.total()
    return operations / timeit.timeit(work, number=1), costs.most_common(4)


def distil(model, knowledge, examples, rng):
    distiller = Distiller(examples, knowledge.catalogue, knowledge.max_length, CopyRecipe(epochs=1), "cpu", rng)
    list(distiller.rounds(distiller.new_copy(model, "listwise", None), "listwise", ""))


@click.command(help=__doc__)
@click.argument("log")
def main(log):
    console.quiet = True
    torch.set_num_threads(1)
    log, rate, rng = recwarden.read_log(log), peak(), np.random.default_rng(0)
    knowledge = Knowledge.of(log.catalogue, log.histories, log.histories.take(slice(0)))
    shape = Shape(items=len(log.catalogue), max_length=knowledge.max_length)
    print(f"Large products: {rate / 1e9:.0f} GFLOP/s\n\n| Work | Share of that rate | Top costs |\n|---|--:|---|")
    for name, (queried, distilled) in LISTS.items():
        model = Recommender(name, build(name, shape, rng), log.catalogue)
        examples = querying(model, knowledge, distilled, rng)[1]
        distil(name, knowledge, examples.take(slice(1)), rng)
        works = {
            "Querying": partial(querying, model, knowledge, queried, rng),
            "Distilling": partial(distil, name, knowledge, examples, rng),
        }
        for label, work in works.items():
            reached, costs = measure(work)
            top = ", ".join(f"{cost} {share:.0%}" for cost, share in costs)
            print(f"| {label} {model.network.title} | {reached / rate:.0%} | {top} |", flush=True)


if __name__ == "__main__":
    main()
