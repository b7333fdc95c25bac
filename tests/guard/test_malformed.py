"""Seeded mutations of good bodies, against the middleware in this process."""

import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recwarden import GuardMiddleware
from recwarden.asgi import read_body, respond
from recwarden.wire.base import Request
from recwarden.wire.presets import make_format

FORMATS = {f"/{name}": make_format(name, {"pad_id": ""}) for name in ("json", "v2", "gorse")}
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["k", "name", "data", "shape"]), inner),
    max_leaves=6,
)


def mutated(node, draw):
    keys = list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else []
    if not keys or not draw(st.integers(0, 4)):
        return draw(VALUES)
    key = draw(st.sampled_from(keys))
    if draw(st.integers(0, 5)):
        node[key] = mutated(node[key], draw)
    else:
        del node[key]
    return node


@st.composite
def requests(draw):
    path = draw(st.sampled_from(list(FORMATS)))
    wire = FORMATS[path]
    body = wire.write_request([["a", "b"], ["c"]][: 1 + wire.batches], 3).body
    if draw(st.integers(0, 3)):
        body = json.dumps(mutated(json.loads(body), draw)).encode()
    else:
        cut = draw(st.integers(0, len(body)))
        body = body[:cut] + draw(st.binary(max_size=3)) + body[cut + draw(st.integers(0, 2)) :]
    return path, body, draw(st.sampled_from([b"", b"n=3", b"n=%ff&offset=1", b"n=3&n=9&offset=2", b"\xff"]))


@pytest.mark.parametrize("enforce", [False, True])
def test_no_body_gives_an_error_and_none_is_passed_on_unread(guard_folder, enforce):
    reached = []

    async def app(scope, receive, send):
        body, wire = await read_body(scope, receive, 1 << 20), FORMATS[scope["path"]]
        reached.append(body)
        calls = len(wire.read_request(Request(body)).histories) if enforce else 1
        await respond(send, 200, wire.write_answer([["x", "y"]] * calls))

    routes = [{"path": path, "preset": path[1:], "format": {"pad_id": ""}} for path in FORMATS]
    middleware = GuardMiddleware(
        app, guard_folder, enforce=enforce, routes=routes, defence="watermark", admin={"enabled": False}
    )
    counts = middleware.guard.events.counts

    async def exchange(path, body, query):
        sent = []

        async def receive():
            return {"type": "http.request", "body": body}

        async def send(message):
            sent.append(message)

        await middleware(
            {"type": "http", "method": "POST", "path": path, "query_string": query, "headers": []}, receive, send
        )
        await middleware.guard.examine()
        return sent[0]["status"]

    @settings(max_examples=600, deadline=None, derandomize=True, database=None)
    @given(requests())
    def check(request):
        reached.clear()
        before = counts["calls"]
        status = runner.run(exchange(*request))
        if enforce:
            assert status in (200, 400, 413)
            assert bool(reached) == (status == 200) == (counts["calls"] > before)
        else:
            assert (status, reached) == (200, [request[1]])

    with asyncio.Runner() as runner:
        check()
        runner.run(middleware.stop())
    assert counts["calls"] > 10
    assert not counts["detector_error"]
