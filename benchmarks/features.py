"""Time every feature through the command line, Python and HTTP, on generated logs of several shapes.

    python benchmarks/features.py [--log NAME]...

Each log gets one thread of torch, and as many run at once as there are cores. A command's time includes starting
Python and reading the log. The guard observes.
"""

import json
import os
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, closing
from functools import partial
from http.client import HTTPConnection
from multiprocessing import get_context
from pathlib import Path

import click
import numpy as np
from generated import write_log
from processes import server, timed

import recwarden
from recwarden.attacks.base import Knowledge
from recwarden.attacks.blend import Blend
from recwarden.attacks.recipe import CopyRecipe
from recwarden.auditing.evaluation import evaluation_cases
from recwarden.auditing.report import write_report
from recwarden.data.examples import Examples
from recwarden.guard.events import logger
from recwarden.guard.replay import replay
from recwarden.guard.settings import read_settings
from recwarden.models.quality import judge
from recwarden.progress import console
from recwarden.targets.local import LocalTarget
from recwarden.targets.oracle import Oracle
from recwarden.targets.transcript import Transcript

LOGS = {
    "Big catalogue": {"events": 300_000, "items": 100_000, "length": 25},
    "Long histories": {"events": 200_000, "items": 3000, "length": 300},
    "Repeated items": {"events": 60_000, "items": 8000, "length": 30, "repeats": 0.5},
    "Short sessions": {"events": 12_000, "items": 500, "length": 4},
}
CALLS, K, REQUESTS, ASKED = 2000, 50, 1000, 8000
AUDIT = "--calls", CALLS, "--leaked", 0, "--k", K
FOUND = 3


def seconds(work):
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def post(address, requests):
    """The mean seconds of a request. Each is an account and a body."""
    with closing(HTTPConnection(address.removeprefix("http://"))) as connection:

        def send():
            for account, body in requests:
                connection.request("POST", "/recommend", body, {"X-Account": account})
                response = connection.getresponse()
                if (answer := response.read()) and response.status != 200:
                    raise RuntimeError(answer)

        return seconds(send)[0] / len(requests)


def local(show):
    """Leaves a model and a guard in the working folder, and returns honest calls: accounts and histories."""

    def python(feature, work):
        spent, result = seconds(work)
        show(feature, "Python", spent)
        return result

    def command(feature, *arguments, **options):
        show(feature, "CLI", timed(*arguments, **options)[0])

    command("Load, s", "inspect", "log.csv")
    log = python("Load, s", partial(recwarden.read_log, "log.csv"))
    command("Train for 4 epochs, s", "train", "log.csv", "--epochs", 4, "--out", "first")
    model = python("Train for 4 epochs, s", partial(recwarden.train, log, epochs=4, out="model"))
    rng, events = np.random.default_rng(0), Examples.of_next_items(log.histories)
    accounts = list(map(str, events.sequences.rows[:ASKED]))
    histories = log.catalogue.decode(events.prefixes(events.places[:ASKED]))
    python(f"Query {CALLS:,} whole histories, s", partial(model.recommend, histories[:CALLS], K))
    attack = Blend(Knowledge.of(log.catalogue, log.histories, log.histories.take(slice(0))), CopyRecipe(), "cpu")
    with closing(Transcript()) as transcript:
        oracle = Oracle(LocalTarget(model), transcript, K, CALLS)
        python(f"Query {CALLS:,} as the attack does, s", partial(attack.query, oracle, rng))
    copy = python("Distil them, s", partial(attack.distil, oracle.examples(), None, rng, ""))
    python("Evaluate on up to 2,000 users, s", partial(judge, copy, evaluation_cases(log, 0, 2000, 0)))
    command("Check the wiring, s", "check", "log.csv", "--target", "model")
    command(f"Audit with {CALLS:,} calls, s", "audit", "log.csv", "--target", "model", *AUDIT, "--out", "cli")
    audit = partial(recwarden.audit, log, target=model, calls=CALLS, leaked=0, k=K, out="python")
    results = python(f"Audit with {CALLS:,} calls, s", audit)
    command("Report, s", "report", "cli")
    python("Report, s", partial(write_report, results, Path("python")))
    command("Fit a guard, s", "guard", "fit", "log.csv", "--target", "model", "--k", K, "--rate", 0.02)
    python("Fit a guard, s", partial(recwarden.fit_guard, log, target=model, k=K, rate=0.02, out="second-guard"))
    calls = zip(accounts, histories, model.recommend(histories, K), strict=True)
    lines = (json.dumps(dict(zip(("account", "history", "items"), call, strict=True))) for call in calls)
    Path("requests.jsonl").write_text("\n".join(lines))
    command(f"Detect in {ASKED:,} recorded calls, s", "guard", "replay", "requests.jsonl")
    detect = partial(replay, Path("guard"), read_settings(Path("guard")), Path("requests.jsonl"), None)
    python(f"Detect in {ASKED:,} recorded calls, s", detect)
    command("Verify a watermark, s", *verifying("first"), ok=(0, FOUND))
    verify = partial(
        recwarden.verify_watermark, log, target=model, suspect="first", key_file="guard/watermark.key", k=K
    )
    python("Verify a watermark, s", verify)
    return accounts, histories


def verifying(suspect):
    return f"watermark verify log.csv --target model --suspect {suspect} --key-file guard/watermark.key --k {K}".split()


def served(show, accounts, histories):
    def bodies(size, count):
        return [(accounts[at], json.dumps({"histories": histories[at * size :][:size], "k": K})) for at in range(count)]

    started, singles = time.perf_counter(), bodies(1, REQUESTS)
    with server("serve", "model") as address:
        post(address, singles[:1])
        show("Start the server, s", "CLI", time.perf_counter() - started)
        show("Serve one history, ms", "HTTP", 1000 * post(address, singles))
        show(f"Query {CALLS:,} whole histories, s", "HTTP", post(address, bodies(100, CALLS // 100)) * CALLS / 100)
        Path("api.toml").write_text(f'kind = "http"\nurl = "{address}/recommend"\ncalls_per_second = 1e6\n')
        audit = timed("audit", "log.csv", "--target", "api.toml", *AUDIT, "--out", "http")
        show(f"Audit with {CALLS:,} calls, s", "HTTP", audit[0])
        show("Verify a watermark, s", "HTTP", timed(*verifying("api.toml"), ok=(0, FOUND))[0])
        started = time.perf_counter()
        with server(
            "guard", "serve", "--upstream", address, "--admin-port", 0, "--account-header", "X-Account"
        ) as proxy:
            post(proxy, singles[:1])
            show("Start the guard, s", "CLI", time.perf_counter() - started)
            show("Serve one history through the guard, ms", "HTTP", 1000 * post(proxy, singles))


def measure(name):
    console.quiet, logger.disabled, found = True, True, {}
    # Python's side pays for its imports here, as a program would once.
    recwarden.train({user: range(user, user + 5) for user in range(30)}, epochs=1)

    def show(feature, interface, value):
        found[feature, interface] = value
        click.echo(f"{name}: {feature}, {interface}: {value:.3g}", err=True)

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_log(Path("log.csv"), seed=1, **LOGS[name])
        show("Print help, s", "CLI", min(timed("--help")[0] for _ in range(3)))
        served(show, *local(show))
    return found


@click.command(help=__doc__)
@click.option("--log", "names", multiple=True, type=click.Choice(list(LOGS)), default=list(LOGS))
def main(names):
    os.environ["OMP_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        columns = list(pool.map(measure, names))
    interfaces = defaultdict(list)
    for feature, interface in columns[0]:
        interfaces[feature].append(interface)
    print(f"| | | {' | '.join(names)} |\n|---|---|{'--:|' * len(names)}")
    for feature, used in interfaces.items():
        for interface in used:
            values = " | ".join(f"{column[feature, interface]:.3g}" for column in columns)
            print(f"| {feature if interface == used[0] else ''} | {interface} | {values} |")


if __name__ == "__main__":
    main()
