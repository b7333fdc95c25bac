import asyncio
import itertools
import socket
import threading
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from recwarden.data.catalogue import Catalogue
from recwarden.data.histories import MISSING, Histories
from recwarden.errors import RecwardenError
from recwarden.targets.base import TargetStoppedError
from recwarden.targets.http import open_http
from recwarden.targets.oracle import Oracle
from recwarden.targets.transcript import Transcript

ITEMS = 200
CATALOGUE = Catalogue(tuple(map(str, range(ITEMS))))
QUICK = {"calls_per_second": 1e6, "backoff_seconds": 0.001, "batch_size": 4}
SECRET = 's3cr3t/"+ token-value'


def successors(history, k):
    return [str((int(history[-1]) + step) % ITEMS) for step in range(1, k + 1)]


def honest(seen):
    return 200, {"items": [successors(history, seen.body["k"]) for history in seen.body["histories"]]}


def singles(count):
    return Histories.from_lists([[item] for item in range(count)])


def expected(count, k=3):
    return (np.arange(count)[:, None] + np.arange(1, k + 1)) % ITEMS


def calls_received(server):
    return sum(len(seen.body["histories"]) for seen in server.requests)


@pytest.fixture
def connect():
    targets = []

    def open_target(url, **settings):
        targets.append(open_http({"url": url, **QUICK, **settings}, CATALOGUE))
        return targets[-1]

    yield open_target
    for target in targets:
        target.close()


def test_histories_go_out_in_batches_under_recwardens_name(serve, connect):
    server = serve(honest)
    target = connect(server.url)
    assert np.array_equal(target.top_k(singles(10), 3), expected(10))
    assert sorted(len(seen.body["histories"]) for seen in server.requests) == [2, 4, 4]
    assert all(seen.headers["User-Agent"].startswith("recwarden/") for seen in server.requests)
    assert (target.remarks(), target.exposes_scores) == ([], False)


def test_it_works_inside_a_running_event_loop(serve, connect):
    async def notebook_cell():
        return connect(serve(honest).url).top_k(singles(5), 3)

    assert np.array_equal(asyncio.run(notebook_cell()), expected(5))


def test_exactly_concurrency_requests_are_under_way_at_the_peak(serve, connect):
    together, inside, peaks = threading.Barrier(3, timeout=20), [], []

    def respond(seen):
        inside.append(seen)
        peaks.append(len(inside))
        if len(server.requests) > 1:
            together.wait()
        inside.remove(seen)
        return honest(seen)

    server = serve(respond)
    connect(server.url, concurrency=3, batch_size=1).top_k(singles(10), 3)
    assert max(peaks) == 3


def test_the_rate_cap_and_retry_after_set_when_each_request_leaves(serve, connect, monkeypatch):
    naps, arrivals = [], []
    clock = SimpleNamespace(monotonic=lambda: sum(naps), sleep=naps.append)
    monkeypatch.setattr("recwarden.targets.http.target.time", clock)

    def respond(seen):
        arrivals.append(clock.monotonic())
        return (429, b"", {"Retry-After": "60"}) if len(arrivals) == 3 else honest(seen)

    connect(serve(respond).url, calls_per_second=8, concurrency=1).top_k(singles(16), 3)
    assert arrivals == [0, 0.5, 1, 61, 61.5]


def test_tensors_without_a_pad_id_hold_only_histories_of_one_length(serve, connect):
    server = serve(lambda seen: (200, {"predictions": [successors(row, 3) for row in seen.body["instances"]]}))
    histories = Histories.from_lists([[9, 0], [1], [9, 9, 2], [9, 3], [4]])
    target = connect(server.url, preset="tf-serving", format={"id_type": "integer"})
    assert np.array_equal(target.top_k(histories, 3), expected(5))
    assert sorted(seen.body["instances"] for seen in server.requests) == [[[1], [4]], [[9, 0], [9, 3]], [[9, 9, 2]]]


def test_gorse_is_asked_one_session_at_a_time_and_its_scores_are_noticed(serve, connect):
    def respond(seen):
        items = successors([event["ItemId"] for event in seen.body], 3)
        return 200, [{"Id": item, "Score": 1} for item in items] if items[0] != "1" else None

    server = serve(respond)
    target = connect(f"{server.url}?category=books", preset="gorse")
    assert target.top_k(singles(3), 3).tolist() == [[MISSING] * 3, [2, 3, 4], [3, 4, 5]]
    assert [seen.path for seen in server.requests] == ["/recommend?category=books&n=3"] * 3
    assert target.exposes_scores
    assert target.remarks() == ["1 of the target's 3 answers were empty."]


def test_ids_of_another_catalogue_stop_the_calls(serve, connect):
    server = serve(lambda seen: (200, {"items": [["sku-1", "sku-2", "sku-3"]] * len(seen.body["histories"])}))
    with pytest.raises(RecwardenError, match="wrong id map"):
        connect(server.url).top_k(singles(200), 3)
    assert calls_received(server) < 50


@pytest.mark.parametrize("budget", [1000, 61])
def test_every_attempt_at_a_flaky_server_is_charged_and_no_answer_is_asked_twice(serve, connect, budget):
    faults = itertools.cycle([(429, b""), honest, (500, b"oops"), honest, (200, b'{"items": [['), None, honest])
    answered = Counter()

    def respond(seen):
        if (reply := next(faults)) is not honest:
            return reply
        answered.update(history[0] for history in seen.body["histories"])
        return honest(seen)

    server = serve(respond)
    target = connect(server.url)
    oracle = Oracle(target, Transcript(), k=3, budget=budget)
    lists = oracle.ask(singles(50))
    got = lists[:, 0] != MISSING
    assert oracle.calls == calls_received(server)
    assert got.all() if budget == 1000 else oracle.calls == budget
    assert np.array_equal(lists[got], expected(50)[got])
    assert answered == Counter(map(str, np.flatnonzero(got)))
    assert f"{oracle.calls - got.sum()} calls failed" in target.remarks()[0]


def test_a_request_that_times_out_is_tried_again(serve, connect):
    released = threading.Event()

    def respond(seen):
        if len(server.requests) == 1:
            released.wait(20)
        released.set()
        return honest(seen)

    server = serve(respond)
    target = connect(server.url, timeout_seconds=0.3)
    assert np.array_equal(target.top_k(singles(2), 3), expected(2))
    assert "a time-out" in target.remarks()[0]


def test_a_call_is_on_disk_before_the_server_sees_it(serve, connect, tmp_path):
    charged = []

    def respond(seen):
        reader = Transcript(tmp_path / "calls.sqlite")
        charged.append(reader.open_batch(0, singles(8), 3, False)[0])
        reader.close()
        return honest(seen)

    Oracle(connect(serve(respond).url, concurrency=1), Transcript(tmp_path / "calls.sqlite"), k=3).ask(singles(8))
    assert charged == [4, 8]


@pytest.mark.parametrize(
    ("refusal", "cause"),
    [
        ((429, b"", {"Retry-After": "86400"}), "a wait of 86,400 seconds"),
        ((429, b""), "HTTP 429 on attempt"),
        ((503, b""), "HTTP 503 on attempt"),
        ((403, b""), "not blocked"),
    ],
)
def test_lasting_refusals_stop_the_target_and_a_resumed_run_asks_only_the_rest(
    serve, connect, tmp_path, refusal, cause
):
    server = serve(lambda seen: honest(seen) if int(seen.body["histories"][0][0]) < 12 else refusal)
    target = connect(server.url, patience_seconds=0.02)
    transcript = Transcript(tmp_path / "calls.sqlite")
    with pytest.raises(TargetStoppedError, match=cause):
        Oracle(target, transcript, k=3).ask(singles(100))
    assert max(int(seen.body["histories"][0][0]) for seen in server.requests) < 12 + 4 * 4

    healthy = serve(honest)
    assert np.array_equal(Oracle(connect(healthy.url), transcript, k=3).ask(singles(100)), expected(100))
    assert calls_received(healthy) == 88


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((404, b"no such route"), r"HTTP 404 \(no such route\): check the url"),
        ((401, b""), "check the credentials"),
        ((413, b""), "lower batch_size"),
        ((200, {"recs": []}), r"expects the key 'items'.*\['recs'\]"),
        ((200, b"<html>"), "not JSON"),
    ],
)
def test_a_wiring_fault_is_an_error_and_never_a_stop_to_report_on(serve, connect, reply, cause):
    server = serve(lambda seen: reply)
    with pytest.raises(RecwardenError, match=cause) as error:
        connect(server.url, patience_seconds=0).top_k(singles(100), 3)
    assert not isinstance(error.value, TargetStoppedError)
    assert len(server.requests) <= 3


def test_a_closed_port_is_named(connect):
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        with pytest.raises(RecwardenError, match=r"127.0.0.1:\d+/ gave no connection"):
            connect(f"http://127.0.0.1:{bound.getsockname()[1]}/", patience_seconds=0).top_k(singles(1), 3)


def test_a_redirect_is_followed_within_one_server_only(serve, connect):
    moved = serve(lambda seen: honest(seen) if seen.path == "/new" else (307, b"", {"Location": "/new"}))
    assert np.array_equal(connect(moved.url).top_k(singles(2), 3), expected(2))

    elsewhere = serve(honest)
    with pytest.raises(RecwardenError, match="set url to the final address"):
        connect(serve(lambda seen: (307, b"", {"Location": elsewhere.url})).url).top_k(singles(2), 3)
    assert not elsewhere.requests


def test_an_oversized_answer_is_not_read_to_its_end(serve, connect, monkeypatch):
    monkeypatch.setattr("recwarden.targets.http.connection.MAX_ANSWER_BYTES", 10)
    with pytest.raises(RecwardenError, match="an answer above"):
        connect(serve(honest).url, patience_seconds=0).top_k(singles(2), 3)


def test_a_secret_reaches_the_server_and_nothing_else(serve, connect, monkeypatch, capsys):
    monkeypatch.setenv("SHOP_TOKEN", SECRET)
    statuses = iter([500, 400])
    server = serve(lambda seen: (next(statuses), {"path": seen.path, "token": seen.headers["Authorization"]}))
    target = connect(server.url + "?key=${SHOP_TOKEN}", headers={"Authorization": "Bearer ${SHOP_TOKEN}"})
    target.announce(1)
    with pytest.raises(RecwardenError) as error:
        target.top_k(singles(1), 3)
    assert server.requests[0].headers["Authorization"] == f"Bearer {SECRET}"
    shown = f"{error.value} {capsys.readouterr()} {target.description} {target.remarks()}"
    assert "Bearer ${SHOP_TOKEN}" in shown
    assert "s3cr3t" not in shown


def test_identity_follows_the_server_and_not_the_pace_or_a_renewed_secret(connect, monkeypatch):
    def identity(token, url="http://127.0.0.1/a", **settings):
        monkeypatch.setenv("SHOP_TOKEN", token)
        return connect(url, headers={"X-Api-Key": "${SHOP_TOKEN}"}, **settings).identity

    assert identity("old") == identity("new", calls_per_second=5, batch_size=2)
    assert len({identity("a"), identity("a", "http://127.0.0.1/b"), identity("a", format={"newest_first": True})}) == 3


def test_the_announcement_gives_calls_time_and_the_advice_to_use_staging(capsys):
    open_http({"url": "http://127.0.0.1/recommend"}, CATALOGUE).announce(90_000)
    said = capsys.readouterr().err
    assert all(words in said for words in ("90,000 calls", "0:15:00", "server's logs", "staging"))


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"url": "127.0.0.1:8080"}, "give an address"),
        ({"url": "http://me:hunter2@127.0.0.1/"}, "leave credentials out"),
        ({"url": "http://127.0.0.1/?api_key=hunter2"}, "environment variable"),
        ({"url": "${WHERE}/recommend"}, "only in the query"),
        ({"headers": {"Authorization": "Bearer hunter2"}}, "environment variable"),
        ({"headers": {"X-Api-Key": "${RECWARDEN_UNSET}"}}, "RECWARDEN_UNSET, which is not set"),
        ({"headers": {"X-Team": "a\r\nX-Other: b"}}, "does not allow"),
        ({"headers": {"user-agent": "Mozilla"}}, "sets user-agent itself"),
        ({"calls_per_second": 0}, "calls_per_second"),
        ({"batchsize": 5}, "batchsize"),
        ({"format": {"pad_id": 0}}, "also the id of an item"),
    ],
)
def test_a_faulty_description_is_refused_before_any_call(table, cause):
    with pytest.raises(RecwardenError, match=cause) as error:
        open_http({"url": "http://127.0.0.1/", **table}, CATALOGUE)
    assert "hunter2" not in str(error.value)
