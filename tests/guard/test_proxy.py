import asyncio
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

import recwarden
from recwarden.asgi import read_body, respond
from recwarden.cli import main
from recwarden.guard.proxy import Proxy

from ..clients import eventually, send


@pytest.fixture
def upstream(guard_model_folder):
    command = [sys.executable, "-m", "recwarden", "serve", guard_model_folder, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        process.port = int(re.search(r":(\d+)/", process.stdout.readline())[1])
        yield process
        process.kill()


def test_an_audit_is_stopped_among_honest_users_and_a_dead_upstream_gives_502(
    proxied, upstream, guard_log, honest, tmp_path
):
    front = proxied(upstream.port, "--enforce")
    spec = tmp_path / "shop.toml"
    spec.write_text(
        f'kind = "http"\nurl = "http://127.0.0.1:{front.port}/recommend"\ncalls_per_second = 1e6\n'
        '[headers]\nX-Account = "auditor"'
    )
    with ThreadPoolExecutor(3) as pool:
        walks = pool.map(lambda row: front.walk(f"user {row}", honest[row]), range(100))
        with pytest.raises(recwarden.RecwardenError, match="429"):
            recwarden.audit(guard_log, target=str(spec), out=tmp_path / "run", k=30, calls=[5000])
        troubled = sum(429 in statuses for statuses in walks)
    flagged = front.flagged()
    assert flagged.pop("auditor")["calls"] < 300
    # The threshold is the fourth highest of 200 accounts. That more than 8 of 100 others pass it has a chance of 0.3%.
    assert troubled <= len(flagged) <= 8

    upstream.kill()
    upstream.wait()
    assert (front.ask("someone", honest[0]).status, front.ask("auditor", honest[0]).status) == (502, 429)


def test_an_unguarded_request_and_its_answer_pass_as_they_are(proxied, serve_asgi):
    async def mirror(scope, receive, send):
        if scope["type"] == "http":
            body = await read_body(scope, receive, 1 << 30)
            seen = {"target": f"{scope['raw_path'].decode()}?{scope['query_string'].decode()}", "size": len(body)}
            seen |= {name.decode(): value.decode() for name, value in scope["headers"]}
            await respond(send, 302, json.dumps(seen).encode(), [(b"location", b"/elsewhere"), (b"set-cookie", b"a=1")])

    front = proxied(serve_asgi(mirror), "--enforce")
    for _ in range(2):
        reply = send(front.port, "//a%2Fb/../c?x=%20+y", b"x" * (6 << 20), {"X-Forwarded-For": "192.0.2.1"}, "PUT")
        assert (reply.status, reply.headers["location"], reply.headers["set-cookie"]) == (302, "/elsewhere", "a=1")
        assert (reply.json["target"], reply.json["size"]) == ("//a%2Fb/../c?x=%20+y", 6 << 20)
        assert reply.json["x-forwarded-for"] == "192.0.2.1, 127.0.0.1"
        assert "cookie" not in reply.json


def test_a_request_whose_client_has_left_does_not_reach_the_upstream(serve_asgi):
    arrived = []

    async def app(scope, receive, send):
        if scope["type"] == "http":
            arrived.append(scope)
            await respond(send, 401, b"{}")

    proxy = Proxy(f"http://127.0.0.1:{serve_asgi(app)}", 30)

    async def left():
        return {"type": "http.disconnect"}

    async def impatient(scope, receive, send):
        await proxy(scope, left if scope["type"] == "http" else receive, send)

    assert send(serve_asgi(impatient), "/login", b"a body").status == 400
    assert not arrived


def test_shutting_down_finishes_the_requests_under_way(proxied, serve_asgi):
    arrived = []

    async def slow(scope, receive, send):
        if scope["type"] == "http":
            arrived.append(scope)
            await asyncio.sleep(1)
            await respond(send, 200, b'{"items": [["b"]]}')

    front = proxied(serve_asgi(slow), "--enforce")
    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(front.ask, "someone", ["a"])
        eventually(lambda: arrived)
        front.process.terminate()
    assert (reply.result().json, front.process.wait(30)) == ({"items": [["b"]]}, 0)


def test_several_workers_without_a_shared_store_do_not_start(guard_folder, tmp_path):
    command = ["guard", "serve", "--guard", str(guard_folder), "--upstream", "http://127.0.0.1:1", "--workers", "2"]
    assert "several workers need a shared store" in CliRunner().invoke(main, command).output

    (tmp_path / "shop.py").write_text(
        f"from recwarden import GuardMiddleware\n"
        f"app = GuardMiddleware(None, {str(guard_folder)!r}, admin={{'port': 0}})"
    )
    command = [sys.executable, "-m", "uvicorn", "shop:app", "--host", "127.0.0.1", "--port", "0", "--workers", "2"]
    with (log := tmp_path / "log").open("w") as file, subprocess.Popen(command, cwd=tmp_path, stderr=file) as server:
        try:
            eventually(lambda: "several workers need a shared store" in log.read_text(), 60)
        finally:
            server.terminate()
