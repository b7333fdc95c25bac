"""Lists a second when querying and distilling, beside a baseline that works as the research code of Yue et al. does.

    python benchmarks/speed.py $RECWARDEN_DATA/ml-1m.seq

The baseline runs each prefix alone, padded to full length, in float32 and batches of 128 (50 when querying), with Adam
and the pairwise loss. Its transformers score the catalogue at every position. Both sides use the same networks, with
untrained weights, and histories of full length. recwarden's side is the code that an audit runs: the oracle with its
transcript on disk, and the training loop with the listwise loss and its optimiser. A default audit distils its
two curves at once, so that is timed too, as the sum of both.
"""

import tempfile
import time
from functools import partial
from pathlib import Path

import click
import numpy as np
import torch

import recwarden
from recwarden.attacks.base import Knowledge
from recwarden.attacks.distilling import Distiller
from recwarden.attacks.recipe import CopyRecipe
from recwarden.attacks.yue import Autoregressive
from recwarden.data.histories import Histories
from recwarden.models.architectures import build
from recwarden.models.network import Shape
from recwarden.models.recommender import Recommender
from recwarden.models.side_by_side import side_by_side
from recwarden.progress import console
from recwarden.targets.local import LocalTarget
from recwarden.targets.oracle import Oracle
from recwarden.targets.transcript import Transcript

K = 100
LISTS = {"sasrec": (120_000, 120_000), "narm": (80_000, 60_000), "bert4rec": (20_000, 5_000)}
"""How many lists recwarden's side queries and distils."""
LISTS_ON_A_GPU = {"sasrec": (300_000, 300_000), "narm": (300_000, 300_000), "bert4rec": (80_000, 80_000)}


def baseline_scores(name, network, prefixes):
    prompts = network.prompts(prefixes)
    tokens = network.tensor(prompts.padded(width=network.shape.max_length))
    lengths = network.tensor(prompts.lengths)
    if name == "narm":
        return network.scores(network(tokens, lengths, lengths[:, None] - 1)[:, 0])
    everywhere = network.scores(network(tokens, lengths, None).flatten(0, 1)).unflatten(0, tokens.shape)
    return everywhere[torch.arange(len(tokens)), lengths - 1]


def baseline_querying(name, network, examples, rng):
    @torch.no_grad()
    def step():
        baseline_scores(name, network, examples.prefixes(rng.choice(examples.places, 50))).topk(K)

    return 50 / seconds_per(step)


def baseline_distilling(name, network, examples, rng):
    for weight in network.parameters():
        weight.grad = torch.zeros_like(weight)
    optimiser = torch.optim.Adam(network.parameters())

    def step():
        places = rng.choice(examples.places, 128)
        scores = baseline_scores(name, network, examples.prefixes(places))
        listed = scores.gather(1, network.tensor(examples.lists[examples.labels[places]]))
        unlisted = scores.gather(1, torch.randint(scores.shape[1], listed.shape, device=scores.device))
        (torch.relu(listed.diff() + 0.75).mean() + torch.relu(unlisted - listed + 1.5).mean()).backward()
        optimiser.step()
        optimiser.zero_grad(set_to_none=False)

    return 128 / seconds_per(step)


def seconds_per(step, at_least=3.0):
    """The mean time of `step`, after one run to warm up."""
    step()
    started, count = now(), 0
    while time.perf_counter() - started < at_least:
        step()
        count += 1
    return (now() - started) / count


def now():
    """The time once a GPU has done what it was given."""
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def querying(model, knowledge, calls, rng):
    with tempfile.TemporaryDirectory() as folder:
        transcript = Transcript(Path(folder) / "transcript.sqlite")
        oracle = Oracle(LocalTarget(model), transcript, K, calls)
        started = time.perf_counter()
        Autoregressive(knowledge, CopyRecipe(), "cpu").query(oracle, rng)
        rate = calls / (time.perf_counter() - started)
        transcript.close()
    return rate, oracle.examples()


def distilling(model, knowledge, examples, lists, rng, loss="listwise"):
    """One epoch, after a short one to warm up. Validating is not counted."""
    device = str(model.network.vectors.device)
    for size in (2, lists // knowledge.max_length):
        part = examples.take(slice(size))
        distiller = Distiller(part, knowledge.catalogue, knowledge.max_length, CopyRecipe(epochs=1), device, rng)
        rounds = distiller.rounds(model, loss, "")
        validating = seconds_per(partial(distiller.agreement, model), at_least=0.1)
        started = time.perf_counter()
        list(rounds)
    return len(distiller.training) / (time.perf_counter() - started - validating)


@click.command(help=__doc__)
@click.argument("log")
@click.option("--model", "models", multiple=True, type=click.Choice(list(LISTS)), default=list(LISTS))
@click.option("--device", default="cpu", help="For both sides.")
def main(log, models, device):
    console.quiet = True
    log = recwarden.read_log(log)
    knowledge = Knowledge.of(log.catalogue, log.histories, Histories.from_lists([]))
    shape = Shape(items=len(log.catalogue), max_length=knowledge.max_length)
    print(f"{log.name}: float32 on {device}, {torch.get_num_threads()} threads, lists of {K}\n")
    print("| Work | Model | Baseline, lists/s | recwarden, lists/s | Times |\n|---|---|--:|--:|--:|")
    for name in models:
        rng = np.random.default_rng(0)
        model = Recommender(name, build(name, shape, rng, device), log.catalogue)
        queried, distilled = LISTS[name] if device == "cpu" else LISTS_ON_A_GPU[name]
        ours, examples = querying(model, knowledge, queried, rng)
        rows = [("Querying", baseline_querying(name, model.network, examples, rng), ours)]
        baseline = baseline_distilling(name, build(name, shape, rng, device).train(), examples, rng)
        rows.append(("Distilling one copy", baseline, distilling(model, knowledge, examples, distilled, rng)))
        pair = [Recommender(name, build(name, shape, rng, device), log.catalogue) for _ in range(2)]
        jobs = [partial(distilling, copy, knowledge, examples, distilled // 2, *rng.spawn(1)) for copy in pair]
        rows.append(("Distilling two at once", baseline, sum(side_by_side(jobs))))
        for work, baseline, ours in rows:
            print(
                f"| {work} | {model.network.title} | {baseline:,.0f} | {ours:,.0f} | {ours / baseline:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
