"""Calls a second that the HTTP client sustains against a trivial server in another process, on generated histories."""

import argparse
import json
import multiprocessing
import socket
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from aiohttp import web

from recwarden.data.catalogue import Catalogue
from recwarden.data.histories import MISSING, Histories
from recwarden.targets.http import open_http
from recwarden.targets.oracle import Oracle
from recwarden.targets.transcript import Transcript
from recwarden.wire.presets import make_format

ITEMS = 5000
HISTORY_LENGTH = 50
K = 100


def serve(listener: socket.socket, answer: bytes) -> None:
    async def reply(request: web.Request) -> web.Response:
        await request.read()
        return web.Response(body=answer, content_type="application/json")

    app = web.Application()
    app.router.add_post("/", reply)
    web.run_app(app, sock=listener, print=None, access_log=None)


def measure(preset: str, calls: int, batch_size: int) -> dict[str, object]:
    rng = np.random.default_rng(0)
    catalogue = Catalogue(tuple(f"item-{number}" for number in range(ITEMS)))
    calls -= calls % batch_size
    histories = Histories.from_rows(rng.integers(ITEMS, size=(calls, HISTORY_LENGTH)))
    lists = np.array([rng.choice(ITEMS, K, replace=False) for _ in range(batch_size)])
    answer = make_format(preset).write_answer(catalogue.decode(lists))
    with socket.create_server(("127.0.0.1", 0)) as listener, tempfile.TemporaryDirectory() as folder:
        server = multiprocessing.Process(target=serve, args=(listener, answer), daemon=True)
        server.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        table = {"url": url, "preset": preset, "batch_size": batch_size, "calls_per_second": 1e9}
        with closing(open_http(table, catalogue)) as target, closing(Transcript(Path(folder, "calls"))) as transcript:
            target.top_k(histories.take(slice(batch_size)), K)
            start = time.perf_counter()
            target.top_k(histories, K)
            middle = time.perf_counter()
            answers = Oracle(target, transcript, K).ask(histories)
            end = time.perf_counter()
        server.terminate()
        server.join()
    if (answers == MISSING).any():
        raise SystemExit("some calls got no full answer")
    return {
        "preset": preset,
        "calls": calls,
        "batch_size": batch_size,
        "calls_per_second": round(calls / (middle - start)),
        "calls_per_second_with_transcript": round(calls / (end - middle)),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=100_000)
    parser.add_argument("--batch-size", type=int, default=32)
    arguments = parser.parse_args()
    for name in ("json", "v2"):
        print(json.dumps(measure(name, arguments.calls, arguments.batch_size)))
