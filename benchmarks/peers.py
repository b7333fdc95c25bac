"""Time to the same full-catalogue NDCG@10, beside RecTools and RecBole, each in a venv of its own.

    python benchmarks/peers.py $RECWARDEN_DATA/ml-1m.seq --rectools rectools-venv --recbole recbole-venv

All train a network of width 64 with 2 layers and 2 heads on one core, are given all but each user's last two
events, and rank the last event with no seen-item filter. The goal is the best NDCG@10 that any peer shows in the
time allowed. recwarden trains from scratch for 1, 2, 3, 4, 6 ... epochs until a run reaches it. Its time is all of that
run's `recwarden.train`, validation included, and a peer's leaves out reading the log and scoring.
"""

import json
import os
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import click
import numpy as np

import recwarden
from recwarden.data.splits import Split
from recwarden.models.quality import judge, ndcg, ranks_in
from recwarden.progress import console

MODELS = "SASRec", "BERT4Rec"
EPOCHS = 1, 2, 3, 4, 6, 8, 12, 16, 24
WINDOW = {"session_max_len": 200}
QUICK = {"batch_size": 32, "lr": 0.004, "dropout_rate": 0.1}
PEERS = {
    "RecTools": ("rectools", dict.fromkeys(MODELS, WINDOW)),
    # Its default window of 100, and more and larger steps than its docs have. They suit a short run on a CPU.
    "RecTools, retuned": ("rectools", {"SASRec": QUICK, "BERT4Rec": QUICK | {"mask_prob": 0.3}}),
    # The best of RecBole's own published search on ML-1M, with its default window of 50.
    "RecBole": ("recbole", {"SASRec": {"learning_rate": 0.0005}, "BERT4Rec": {"learning_rate": 0.005}}),
}


def peer_curve(python, library, model, seconds, settings, folder):
    command = [
        python,
        Path(__file__).with_name("peer.py").absolute(),
        library,
        model,
        str(seconds),
        json.dumps(settings),
    ]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise click.ClickException(done.stderr)
    return [tuple(map(float, line.split()[1:])) for line in done.stdout.splitlines() if line.startswith("point ")]


def own_curve(source, model, goal):
    console.quiet = True
    log = recwarden.read_log(source)
    test, points = Split.leave_one_out(log.histories).test, []
    for epochs in EPOCHS:
        started = time.perf_counter()
        trained = recwarden.train(log, model=model.lower(), epochs=epochs, width=64, layers=2, heads=2)
        points.append((time.perf_counter() - started, ndcg(ranks_in(judge(trained, test).lists, test.truths))))
        if points[-1][1] >= goal:
            break
    return points


def show(model, name, points):
    print(
        f"| {model} | {name} | {', '.join(f'{value:.4f} at {seconds:.0f} s' for seconds, value in points)} |",
        flush=True,
    )


@click.command(help=__doc__)
@click.argument("source", metavar="LOG")
@click.option("--rectools", type=click.Path(exists=True, path_type=Path), required=True)
@click.option("--recbole", type=click.Path(exists=True, path_type=Path), required=True)
@click.option("--seconds", default=300, help="For each peer and model.")
def main(source, seconds, **venvs):
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"
    histories, goals = recwarden.read_log(source).histories, {}
    print("| Model | Library | NDCG@10 |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        Path(folder, "events").mkdir()
        table = np.column_stack([histories.rows, histories.items, np.arange(len(histories.items))])
        header = "user_id:token\titem_id:token\ttimestamp:float"
        np.savetxt(Path(folder, "events/events.inter"), table, "%d", "\t", header=header, comments="")
        curves = {
            (model, name): pool.submit(
                peer_curve, venvs[library].absolute() / "bin/python", library, model, seconds, settings[model], folder
            )
            for name, (library, settings) in PEERS.items()
            for model in MODELS
        }
        for (model, name), curve in curves.items():
            show(model, name, curve.result())
            goals[model] = max(goals.get(model, (0,)), *((value, -spent, name) for spent, value in curve.result()))
    with ProcessPoolExecutor(len(MODELS), get_context("spawn")) as pool:
        ours = {model: pool.submit(own_curve, source, model, goals[model][0]) for model in MODELS}
    for model, curve in ours.items():
        show(model, "recwarden", curve.result())
    for model, (goal, earliness, name) in goals.items():
        spent, value = ours[model].result()[-1]
        verdict = f"takes {spent:.0f} s, or {spent / -earliness:.2f} of that" if value >= goal else "does not reach it"
        print(f"\n{model}: {name} reaches {goal:.4f} in {-earliness:.0f} s, and recwarden {verdict}.")


if __name__ == "__main__":
    main()
