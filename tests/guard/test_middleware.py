import gzip
import json
import logging
import zlib

import pytest

from recwarden import GuardMiddleware
from recwarden.asgi import read_body, respond
from recwarden.defences.keys import Key
from recwarden.defences.reordering import Watermark

from ..clients import eventually, send


def echo(seen, answer=lambda scope, body: {"items": [["album-001"]] * len(json.loads(body)["histories"])}):
    """An app that answers on any path, and notes what reaches it."""

    async def app(scope, receive, send):
        if scope["type"] == "http":
            body = await read_body(scope | {"headers": []}, receive, 1 << 30)
            seen.append((scope, body))
            await respond(send, 200, json.dumps(answer(scope, body)).encode())

    return app


def test_observing_flags_but_changes_and_refuses_nothing(guarded, model, junk):
    front = guarded()
    for end in range(1, 60):
        assert front.ask("thief", junk[:end]).json == {"items": model.recommend([junk[:end]], 30)}
    assert "resemble the attack" in front.flagged()["thief"]["reason"]
    assert front.ask("thief", junk).status == 200
    eventually(lambda: front.metric('requests_total{outcome="would_refuse"}'))


def test_observing_passes_on_and_counts_what_it_cannot_read(guarded):
    seen = []
    front = guarded(echo(seen, lambda scope, body: "ok"))
    bodies = [b"\0\1", b" " * (5 << 20), b'{"histories": [["a"]]}']
    assert [send(front.port, "/recommend", body, {"Content-Encoding": "br"}).json for body in bodies] == ["ok"] * 3
    assert [body for _, body in seen] == bodies
    eventually(lambda: front.metric('requests_total{outcome="unread"}') == 3)


def test_enforcing_stops_an_attacker_without_saying_why(guarded, junk, honest):
    front = guarded(enforce=True)
    statuses = front.walk("thief", junk[:70])
    assert statuses.count(200) < front.flagged()["thief"]["calls"] + 16
    refusal = front.ask("thief", honest[0])
    assert (refusal.status, refusal.json) == (429, {"error": "too many requests"})
    assert 6 * 86_400 < int(refusal.headers["retry-after"]) <= 7 * 86_400
    assert front.ask("someone", honest[0]).status == 200


def test_a_batch_cannot_outrun_the_detector(guarded, junk):
    front = guarded(enforce=True)
    batch = {"histories": [junk[:end] for end in range(1, 200)], "k": 30}
    assert send(front.port, "/recommend", batch, {"X-Account": "thief"}).status == 429


def test_enforcing_serves_the_watermark(guarded, guard_folder, model, honest):
    front, mark = guarded(enforce=True), Watermark(Key.read(guard_folder / "watermark.key"))
    clean = model.recommend(honest[:1], 45)[0]
    assert front.ask("someone", honest[0]).json["items"] == [mark.serve([], clean, 30)] != [clean[:30]]


def test_each_row_counts_against_a_quota_and_a_failed_call_does_not(guarded, honest):
    front = guarded(enforce=True, defence="quota=5")

    def status(histories):
        return send(front.port, "/recommend", {"histories": histories}, {"X-Account": "a"}).status

    assert [status(rows) for rows in (honest[:3], [["no such item"]] * 2, honest[:3], honest[:2], honest[:1])] == [
        200,
        400,
        429,
        200,
        429,
    ]


def test_a_throttled_account_keeps_a_trickle(guarded, junk):
    front = guarded(defence="throttle=3", enforce=True)
    batch = {"histories": [junk[:end] for end in range(1, 99)]}
    assert send(front.port, "/recommend", batch, {"X-Account": "thief"}).status == 429
    assert front.walk("thief", junk[:5]) == [200, 200, 200, 429, 429]


def test_a_throttle_does_not_lift_the_quota(guarded, junk):
    front = guarded(defence="throttle=10+quota=100", enforce=True)
    batch = {"histories": [junk[:end] for end in range(1, 99)]}
    assert send(front.port, "/recommend", batch, {"X-Account": "thief"}).status == 429
    assert front.walk("thief", junk[:4]) == [200, 200, 429, 429]


def test_a_decoyed_account_gets_lists_that_are_not_the_models(guarded, junk, honest, model):
    front = guarded(defence="decoy", enforce=True)
    assert set(front.walk("thief", junk[:60])) == {200}
    [decoy], [real] = front.ask("thief", honest[0], 10).json["items"], model.recommend(honest[:1], 10)
    assert len(decoy) == 10 > 2 * len(set(decoy) & set(real))
    assert front.ask("someone", honest[0], 10).json["items"] == [real]


def test_a_partner_is_exempt(guarded, junk):
    front = guarded(enforce=True, defence="guard+quota=3", accounts={"exempt": ["partner"]})
    assert set(front.walk("partner", junk[:60])) == {200}
    assert not front.flagged()


def test_flags_expire_and_the_account_starts_afresh(guarded, junk, honest):
    front = guarded(enforce=True)
    assert front.walk("thief", junk[:60])[-1] == 429
    assert "thief" in front.flagged()  # This examines any call that still waits, before the clock jumps.
    later = front.guard.clock() + 7 * 86_400 + 1
    front.guard.clock = lambda: later
    assert front.walk("thief", honest[0][:2]) == [200, 200]
    assert not front.flagged()


@pytest.mark.parametrize(
    "path",
    [
        "/recommend/",
        "//recommend",
        "/RECOMMEND",
        "/%72ecommend",
        "/%2572ecommend",
        "/x/../recommend",
        "/./recommend;a=1",
        "/recommend.json",
        "/recommend?x=1",
        "/a%2fb/../recommend",
        "/v2/a//../../models/m/infer",
    ],
)
def test_other_spellings_of_the_path_are_guarded(guarded, path):
    front = guarded(echo(seen := []), enforce=True)
    assert send(front.port, path, b"unreadable").status == 400
    assert not seen


def test_other_routes_pass_untouched(guarded):
    front = guarded(echo(seen := [], lambda scope, body: "ok"), enforce=True)
    assert (
        send(front.port, "/recommendations", b"anything").json
        == send(front.port, "/recommend", method="OPTIONS").json
        == "ok"
    )
    assert seen[0][1] == b"anything"


def test_paging_does_not_get_past_a_cap(guarded):
    def gorse(scope, body):
        query = dict(pair.split("=") for pair in scope["query_string"].decode().split("&"))
        return [{"Id": str(rank), "Score": -rank} for rank in range(1000)][int(query.get("offset", 0)) :][
            : int(query["n"])
        ]

    front = guarded(echo([], gorse), enforce=True, defence="cap=5", routes=[{"path": "/api", "preset": "gorse"}])
    pages = [send(front.port, f"/api?n=3&offset={offset}", [{"ItemId": "a"}]).json for offset in (0, 3, 6)]
    assert [[entry["Id"] for entry in page] for page in pages] == [["0", "1", "2"], ["3", "4"], []]
    assert send(front.port, "/api?offset=6", [{"ItemId": "a"}]).status == 400


GOOD = b'{"histories": [["a"]]}'


@pytest.mark.parametrize(("encoding", "body"), [("gzip", gzip.compress(GOOD)), ("deflate", zlib.compress(GOOD))])
def test_a_compressed_body_is_decoded(guarded, encoding, body):
    front = guarded(echo(seen := []), enforce=True)
    assert send(front.port, "/recommend", body, {"Content-Encoding": encoding}).status == 200
    assert json.loads(seen[0][1]) == json.loads(GOOD)
    assert b"content-encoding" not in dict(seen[0][0]["headers"])


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (GOOD, {"Content-Encoding": "br"}, 415),
        (gzip.compress(GOOD) * 2, {"Content-Encoding": "gzip"}, 400),
        (gzip.compress(b" " * (50 << 20)), {"Content-Encoding": "gzip"}, 413),
        (GOOD + b"\0\0", {"Inference-Header-Content-Length": str(len(GOOD))}, 415),
        (b" " * (5 << 20), {}, 413),
        (b"[" * 100_000, {}, 400),
        (b'{"histories": [["a"]], "Histories": [["b"]]}', {}, 400),
        ({"histories": [["a"]] * 1025}, {}, 413),
        ({"histories": [["a"] * 10_001]}, {}, 413),
        ({"histories": [["a"]], "k": 1001}, {}, 400),
        ({"histories": []}, {}, 400),
        ({"histories": [["a"]], "K": 5000}, {}, 400),
        (b'{"histories": [["a"]], "k": %b}' % (b"[" * 100 + b"1" + b"]" * 100), {}, 400),
    ],
    ids=range(13),
)
def test_what_is_unreadable_or_past_a_limit_is_refused(guarded, body, headers, status):
    front = guarded(echo(seen := []), enforce=True)
    assert send(front.port, "/recommend", body, headers).status == status
    assert not seen


def test_an_integer_route_takes_new_ids_but_no_other_spelling_of_one(guarded):
    routes = [{"path": "/recommend", "format": {"id_type": "integer"}}]
    front = guarded(echo([], lambda scope, body: {"items": [[1]]}), enforce=True, routes=routes)
    assert [front.ask("someone", history).status for history in ([7], [7, "007"])] == [200, 400]


def test_an_answer_that_cannot_be_read_is_withheld(guarded):
    front = guarded(echo([], lambda scope, body: {"other": ["secret"]}), enforce=True)
    reply = send(front.port, "/recommend", GOOD)
    assert reply.status == 406
    assert b"secret" not in reply.body


def test_traffic_flows_when_the_detector_fails(guarded, junk, monkeypatch):
    front = guarded(enforce=True)
    monkeypatch.setattr(type(front.guard.fitted.screen), "in_stages", lambda *_: 1 / 0)
    assert set(front.walk("thief", junk[:40])) == {200}
    assert front.metric("detector_error_total") > 0


def test_the_log_holds_no_key_and_no_history(guarded, junk, caplog):
    caplog.set_level(logging.INFO, "recwarden.guard")
    front = guarded(accounts={"public": False}, enforce=True)
    front.walk("secret-api-key", junk[:60])
    [flag] = front.flagged().values()
    events = [json.loads(record.message) for record in caplog.records if record.name == "recwarden.guard"]
    assert [event["account"] for event in events if event["event"] == "flagged"] == [flag["id"]]
    assert "secret" not in caplog.text + json.dumps(flag)
    assert "album" not in caplog.text


def test_it_works_under_a_server_that_sends_no_lifespan_events(guard_folder, serve_asgi):
    middleware = GuardMiddleware(echo([]), guard_folder, admin={"enabled": False}, enforce=True, defence="quota=1")
    port = serve_asgi(middleware, lifespan="off")
    assert [send(port, "/recommend", GOOD).status for _ in range(2)] == [200, 429]


def test_arrays_beside_the_list_are_cut_with_it_though_nobody_declared_them(guarded):
    answer = {
        "items": [["a", "b", "c"]],
        "scores": [[0.9, 0.5, 0.1]],
        "more": [[{"tags": ["A"]}, {"tags": []}, {"tags": ["C"]}]],
        "took": [3],
    }
    front = guarded(echo([], lambda scope, body: answer), enforce=True, defence="cap=2")
    assert send(front.port, "/recommend", GOOD).json == {
        name: [value[0][:2]] if name != "took" else value for name, value in answer.items()
    }


def test_a_client_who_names_no_length_gets_the_routes(guarded):
    app = echo(seen := [], lambda scope, body: {"items": [list(map(str, range(json.loads(body)["k"])))]})
    front = guarded(app, enforce=True, routes=[{"path": "/recommend", "default_k": 4}])
    assert len(send(front.port, "/recommend", GOOD).json["items"][0]) == 4
    assert json.loads(seen[0][1])["k"] == 30


def test_an_answer_that_breaks_off_gives_502_and_costs_no_quota(guarded):
    async def app(scope, receive, send):
        if scope["type"] == "http":
            await send({"type": "http.response.start", "status": 200})

    front = guarded(app, enforce=True, defence="quota=1")
    assert [send(front.port, "/recommend", GOOD).status for _ in range(2)] == [502, 502]
