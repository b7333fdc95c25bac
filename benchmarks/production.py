"""A default audit of a given target, on a generated log of 1,000,000 items and 20,000,000 events, and at a tenth.

    python benchmarks/production.py FOLDER [--scale SHARE]... [--device cuda]

The scale multiplies items, events and calls. The target is a SASRec that is trained for one epoch. Logs and targets
stay in FOLDER for the next run, and the largest audit needs 4 GB there while it runs.
"""

import json
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import click
from generated import write_log
from processes import timed


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--scale", "scales", multiple=True, type=float, default=(0.1, 1))
@click.option("--device", default="cpu")
def main(folder, scales, device):
    folder.mkdir(parents=True, exist_ok=True)
    for scale in scales:
        items, events = round(scale * 1_000_000), round(scale * 20_000_000)
        log, target = folder / f"{items}.csv", folder / f"{items}-target"
        if not target.exists():
            # A command's peak starts from that of its parent, so this process stays small.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                pool.submit(write_log, log, events, items).result()
            seconds, peak = timed("train", log, "--epochs", 1, "--device", device, "--out", target)
            print(f"{items:,} items, training: {seconds:.0f} s, {peak:.1f} GB", flush=True)
        budgets = [part for calls in (1000, 5000, 20_000, 100_000) for part in ("--calls", round(scale * calls))]
        with tempfile.TemporaryDirectory(dir=folder) as out:
            seconds, peak = timed("audit", log, "--target", target, *budgets, "--device", device, "--out", out)
            results = json.loads(Path(out, "results.json").read_text())
        print(f"{items:,} items, audit: {seconds:.0f} s, {peak:.1f} GB")
        print(f"  The target's NDCG@10 is {results['target']['ndcg_at_10']:.3f}")
        print(f"  Agreement@10 of the floor: {results['floor']['agreement_at_10']:.3f}")
        for run in results["runs"]:
            print(f"  {run['calls']:,} calls, {run['leaked']:.0%} leaked: {run['agreement_at_10']:.3f}", flush=True)


if __name__ == "__main__":
    main()
