"""Querying and distilling on one core, as a share of its measured rate of matrix products, with their top costs.

    python benchmarks/ceiling.py $RECWARDEN_DATA/ml-1m.seq

torch's profiler gives the products' shapes and each operator's share of the time. The time itself is the best of three
runs without it. The products inside attention are not counted, and the time outside torch includes the profiler's own.
"""

import math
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
from recwarden.models.scoring import onednn_products
from recwarden.progress import console

LISTS = {"sasrec": (40_000, 20_000), "narm": (20_000, 6000), "bert4rec": (4000, 1000)}
"""How many are queried and distilled."""
PRODUCTS = {"aten::mm": 0, "aten::bmm": 0, "aten::addmm": 1, "aten::addmm_": 1}
"""Where the two factors start among the arguments."""


def peaks():
    """Operations a second on large square matrices: by torch's default library, and by oneDNN."""
    matrix = torch.randn(2048, 2048)
    products = partial(torch.mm, matrix, matrix), partial(onednn_products, matrix, matrix)
    return [2 * 2048**3 / min(timeit.repeat(product, number=1, repeat=20)) for product in products]


def operations(work):
    with torch.profiler.profile(record_shapes=True) as profile:
        work()
    total = 0
    for event in profile.key_averages(group_by_input_shape=True):
        if event.key in PRODUCTS:
            left, right = event.input_shapes[PRODUCTS[event.key] :][:2]
            total += 2 * math.prod(left) * right[-1] * event.count
    return total


def top_costs(work):
    """A profile of its own: one that records shapes keeps tensors alive, so that each new one pays for fresh pages."""
    with torch.profiler.profile() as profile:
        whole = 1e6 * timeit.timeit(work, number=1)
    costs = Counter()
    for event in profile.key_averages():
        name = "attention" if "attention" in event.key else event.key.removeprefix("aten::").rstrip("_")
        costs["products" if event.key in PRODUCTS else name] += event.self_cpu_time_total / whole
    costs["outside torch"] = 1 - costs.total()
    return costs.most_common(4)


def distil(model, knowledge, examples, rng):
    distiller = Distiller(examples, knowledge.catalogue, knowledge.max_length, CopyRecipe(epochs=1), "cpu", rng)
    list(distiller.rounds(distiller.new_copy(model, "listwise", None), "listwise", ""))


@click.command(help=__doc__)
@click.argument("log")
def main(log):
    console.quiet = True
    torch.set_num_threads(1)
    log, rates, rng = recwarden.read_log(log), peaks(), np.random.default_rng(0)
    knowledge = Knowledge.of(log.catalogue, log.histories, log.histories.take(slice(0)))
    shape = Shape(items=len(log.catalogue), max_length=knowledge.max_length)
    print(f"| Work | Of torch's {rates[0] / 1e9:.0f} GFLOP/s | Of oneDNN's {rates[1] / 1e9:.0f} | Top costs |")
    print("|---|--:|--:|---|")
    for name, (queried, distilled) in LISTS.items():
        model = Recommender(name, build(name, shape, rng), log.catalogue)
        examples = querying(model, knowledge, distilled, rng)[1]
        distil(name, knowledge, examples.take(slice(1)), rng)
        works = {
            "Querying": partial(querying, model, knowledge, queried, rng),
            "Distilling": partial(distil, name, knowledge, examples, rng),
        }
        for label, work in works.items():
            reached = operations(work) / min(timeit.repeat(work, number=1, repeat=3))
            shares = " | ".join(f"{reached / rate:.0%}" for rate in rates)
            top = ", ".join(f"{cost} {share:.0%}" for cost, share in top_costs(work))
            print(f"| {label} {model.network.title} | {shares} | {top} |", flush=True)


if __name__ == "__main__":
    main()
