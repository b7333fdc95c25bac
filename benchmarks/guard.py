"""The guard's latency, throughput and memory, on loopback.

    python benchmarks/guard.py speed ml-1m MODEL_DIR GUARD_DIR
    python benchmarks/guard.py memory GUARD_DIR
    python benchmarks/guard.py soak GUARD_DIR

It needs Linux, wrk, redis-server, and `pip install slowapi starlette`. The bare app is Starlette: it parses each
request, and answers with the list that the model gave for it.
"""

import asyncio
import json
import logging
import multiprocessing
import re
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

import aiohttp
import click
import numpy as np

from recwarden import GuardMiddleware
from recwarden.asgi import listen, run
from recwarden.guard.accounts import Account
from recwarden.guard.core import Guard
from recwarden.guard.proxy import Proxy
from recwarden.guard.settings import read_settings
from recwarden.wire.base import Question
from recwarden.wire.documents import dump, load

K, USERS, LONGEST = 100, 300, 200
QUOTA = "guard+quota=100000"
# Each pass through the file is made by new accounts.
SCRIPT = """
local lines, at, pass = {}, 0, 0
function init(args)
    run = args[2]
    for line in io.lines(args[1]) do lines[#lines + 1] = {line:match("(%d+) (%d+) (.*)")} end
end
function request()
    at = at % #lines + 1
    if at == 1 then pass = pass + 1 end
    local user, row, body = unpack(lines[at])
    return wrk.format("POST", "/recommend", {["X-Account"] = run .. "-" .. pass .. "-" .. user, ["X-Row"] = row}, body)
end
function done(summary, latency)
    local rate = summary.requests / summary.duration * 1e6
    print("RESULT", latency:percentile(50), latency:percentile(99), rate, summary.errors.status / summary.requests)
end
"""


@click.group(help=__doc__)
def main():
    logging.getLogger("recwarden.guard").addHandler(logging.NullHandler())


def guarded(app, folder, accounts=None, **settings):
    accounts = {"header": "X-Account"} | (accounts or {})
    return GuardMiddleware(app, folder, accounts=accounts, admin={"enabled": False}, **settings)


def bare(lists, *, limited=False):
    from slowapi import Limiter
    from starlette.applications import Starlette
    from starlette.responses import Response
    from starlette.routing import Route

    async def recommend(request):
        k = load(await request.body())["k"]
        return Response(dump({"items": [lists[int(request.headers["x-row"])][:k]]}), media_type="application/json")

    limiter = Limiter(key_func=lambda request: request.headers["x-account"])
    app = Starlette(
        routes=[Route("/recommend", limiter.limit("100000/day")(recommend) if limited else recommend, methods=["POST"])]
    )
    app.state.limiter = limiter
    return app


@contextmanager
def serving(make_app):
    """Yields its address and its process."""
    listener, address = listen("127.0.0.1", 0)
    process = multiprocessing.get_context("fork").Process(target=lambda: run(make_app(), listener))
    with listener:
        process.start()
    try:
        yield address, process
    finally:
        process.terminate()
        process.join()


@contextmanager
def redis_server():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            yield f"redis://127.0.0.1:{port}"
        finally:
            server.terminate()


def resident(pid="self", field="VmRSS"):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


@main.command()
@click.argument("log")
@click.argument("model")
@click.argument("folder", type=Path)
@click.option("--seconds", default=5)
@click.option("--only", default="", help="A pattern for the rows to run.")
def speed(log, model, folder, seconds, only):
    import torch
    from honest import users_and_lists

    import recwarden
    from recwarden.serving.app import make_app

    torch.set_num_threads(1)  # wrk needs the other core.
    recommender = recwarden.load(model)
    histories, lists = users_and_lists(log, model, USERS, K + K // 2, LONGEST)
    lists, ids, rows = recommender.catalogue.decode(lists), recommender.catalogue.decode(histories), histories.rows
    steps = np.arange(len(rows)) - histories.offsets[rows]
    with ExitStack() as stack:
        work, redis = Path(stack.enter_context(tempfile.TemporaryDirectory())), stack.enter_context(redis_server())
        (work / "script.lua").write_text(SCRIPT)
        order = np.argsort(steps + np.random.default_rng(0).uniform(0, LONGEST, USERS)[rows])
        bodies = (json.dumps({"histories": [ids[rows[row]][: steps[row] + 1]], "k": K}) for row in order)
        (work / "requests").write_text(
            "".join(f"{rows[row]} {row} {body}\n" for row, body in zip(order, bodies, strict=True))
        )
        upstream, _ = stack.enter_context(serving(lambda: bare(lists)))
        served = make_app(recommender.catalogue, recommender.top_k)
        apps = {
            "Bare app": lambda: bare(lists),
            "slowapi": lambda: bare(lists, limited=True),
            "Middleware, observing": lambda: guarded(bare(lists), folder),
            "Middleware, enforcing": lambda: guarded(bare(lists), folder, enforce=True),
            "Middleware, enforcing, Redis": lambda: guarded(bare(lists), folder, enforce=True, redis=redis),
            "The same with a quota": lambda: guarded(bare(lists), folder, enforce=True, redis=redis, defence=QUOTA),
            "Proxy, observing": lambda: guarded(Proxy(upstream, 30), folder),
            "Proxy, enforcing": lambda: guarded(Proxy(upstream, 30), folder, enforce=True),
            "recwarden serve": lambda: served,
            "recwarden serve, observing": lambda: guarded(served, folder),
            "recwarden serve, enforcing": lambda: guarded(served, folder, enforce=True),
        }
        runs = count()

        def wrk(address, connections, duration):
            options = ["-t1", f"-c{connections}", f"-d{duration}s", "-s", work / "script.lua", address]
            output = subprocess.check_output(["wrk", *options, "--", work / "requests", str(next(runs))], text=True)
            return list(map(float, output.partition("RESULT")[2].split()))

        print("| | Median, ms | p99, ms | Requests a second | Refused |\n|---|--:|--:|--:|--:|")
        for name in filter(re.compile(only).search, apps):
            with serving(apps[name]) as (address, _):
                wrk(address, 4, 2)
                (median, p99, *_), (*_, rate, refused) = wrk(address, 1, seconds), wrk(address, 32, seconds)
            print(f"| {name} | {median / 1000:.2f} | {p99 / 1000:.2f} | {rate:,.0f} | {refused:.1%} |", flush=True)


@main.command()
@click.argument("folder", type=Path)
def memory(folder):
    """A million accounts make a call each, under a quota."""
    guard = Guard(folder, read_settings(folder, defence=QUOTA))
    question, lists = Question([list(guard.fitted.items[:20])], K), [guard.fitted.items[:K]]

    async def flood():
        for number in range(1, 1_000_001):
            await guard.charge(guard.allowance_of(account := Account.named(str(number), public=True)), 1)
            guard.record(account, question, lists)
            await guard.catch_up()
            if not number % 250_000:
                print(f"{number:,} accounts: {resident():.0f} MB, at most {resident(field='VmHWM'):.0f} MB")

    asyncio.run(flood())


@main.command()
@click.argument("folder", type=Path)
@click.option("--minutes", default=10)
@click.option("--rate", default=200, help="Requests a second.")
def soak(folder, minutes, rate):
    """Generated traffic through the enforcing proxy. Its caps are lowered, so that they fill in the first minutes."""
    items, rng = Guard(folder, read_settings(folder)).fitted.items, np.random.default_rng(0)
    caps = {"most": 2000, "most_flags": 100}

    async def client(session, address):
        for account in count():
            history = [items[item] for item in rng.integers(len(items), size=25 if account % 10 == 0 else 2)]
            headers = {"X-Account": str(rng.integers(2**62)), "X-Row": "0"}
            for end in range(1, len(history) + 1):
                async with session.post(
                    f"{address}/recommend", json={"histories": [history[:end]], "k": K}, headers=headers
                ) as reply:
                    await reply.read()
                statuses[reply.status] = statuses.get(reply.status, 0) + 1
                await asyncio.sleep(10 / rate)

    async def watch(address, pid):
        async with aiohttp.ClientSession() as session:
            clients = [asyncio.create_task(client(session, address)) for _ in range(10)]
            started = time.monotonic()
            for minute in range(1, minutes + 1):
                await asyncio.sleep(started + 60 * minute - time.monotonic())
                print(f"Minute {minute}: {resident(pid):.1f} MB, statuses {statuses}", flush=True)
            for task in clients:
                task.cancel()

    statuses = {}
    with (
        serving(lambda: bare([list(items[: 2 * K])])) as (upstream, _),
        serving(lambda: guarded(Proxy(upstream, 30), folder, caps, enforce=True, defence=QUOTA)) as (address, process),
    ):
        asyncio.run(watch(address, process.pid))


if __name__ == "__main__":
    main()
