"""Replicas on one real Redis."""

import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import pytest

from recwarden.serving.app import make_app

from ..clients import eventually


@pytest.fixture
def pair(guarded, redis):
    return lambda **settings: [guarded(redis=redis.url, enforce=True, **settings) for _ in range(2)]


def test_two_replicas_share_one_quota(pair, honest):
    fronts = pair(defence="quota=25")
    with ThreadPoolExecutor(8) as pool:
        statuses = pool.map(lambda number: fronts[number % 2].ask("a", honest[0]).status, range(60))
    assert Counter(statuses) == {200: 25, 429: 35}


def test_two_replicas_reach_the_verdict_of_one(pair, guarded, junk):
    alone, fronts = guarded(), pair()
    alone.walk("thief", junk[:60])
    for end in range(1, 61):
        fronts[end % 2].ask("thief", junk[:end])
        fronts[end % 2].flagged()
    assert [front.flagged()["thief"]["calls"] for front in fronts] == [alone.flagged()["thief"]["calls"]] * 2
    fronts[0].admin("/flags/thief", "DELETE")
    assert not fronts[1].flagged()
    assert fronts[1].ask("thief", junk).status == 200


def test_racing_replicas_lose_no_call_and_every_key_expires(pair, redis, honest):
    fronts = pair(defence="quota=1000")

    def call(number):
        fronts[number % 2].ask("a", honest[0])
        fronts[number % 2].flagged()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(call, range(80)))
    [record] = redis.client.keys("*:record:*")
    assert int.from_bytes(redis.client.get(record)[16:24], "little") == 80
    assert all(redis.client.ttl(key) > 0 for key in redis.client.keys("*"))


@contextmanager
def under_load(front, honest):
    """Yields the statuses that honest clients get meanwhile."""
    statuses, stop = Counter(), threading.Event()

    def load(client):
        for number in count():
            statuses[front.ask(f"user {client} {number}", honest[0]).status] += 1
            if stop.wait(0.01):
                return

    with ThreadPoolExecutor(3) as pool:
        clients = [pool.submit(load, client) for client in range(3)]
        try:
            yield statuses
        finally:
            stop.set()
    for client in clients:
        client.result()


@pytest.mark.parametrize("fault", ["killed", "frozen"])
def test_losing_redis_loses_no_flag_and_fails_no_request(pair, guarded, redis, junk, honest, fault):
    first, second = pair(defence="guard+quota=1000")
    first.walk("early", junk[:60])
    eventually(lambda: "early" in second.flagged())
    with under_load(first, honest) as statuses:
        redis.kill() if fault == "killed" else redis.process.send_signal(signal.SIGSTOP)
        eventually(lambda: first.metric("store_up") == 0)
        assert second.ask("early", junk).status == first.walk("meanwhile", junk[:60])[-1] == 429
        redis.start() if fault == "killed" else redis.process.send_signal(signal.SIGCONT)
        eventually(lambda: first.metric("store_up") == 1)
    assert statuses.keys() == {200}
    newcomer = guarded(redis=redis.url)
    eventually(lambda: second.flagged().keys() == newcomer.flagged().keys() == {"early", "meanwhile"})


def test_a_killed_replica_loses_no_flag(proxied, guarded, redis, serve_asgi, model, junk, honest):
    survivor = guarded(redis=redis.url, enforce=True)
    doomed = proxied(serve_asgi(make_app(model.catalogue, model.top_k)), "--enforce", "--redis", redis.url)
    with under_load(survivor, honest) as statuses:
        assert doomed.walk("thief", junk[:60])[-1] == 429
        doomed.process.kill()
        eventually(lambda: survivor.ask("thief", junk).status == 429)
    assert statuses.keys() == {200}


def test_workers_share_a_port_and_stop_together(proxied, redis, serve_asgi, model, honest):
    upstream = serve_asgi(make_app(model.catalogue, model.top_k))
    front = proxied(upstream, "--enforce", "--redis", redis.url, "--workers", "2", config='defence = "quota=7"')
    eventually(lambda: front.log.read_text().count('"started"') == 2)
    assert [front.ask("a", honest[0]).status for _ in range(12)].count(200) == 7
    front.process.terminate()
    assert front.process.wait(30) == 0


def test_calls_made_during_an_outage_still_count_afterwards(guarded, redis, honest):
    front = guarded(redis=redis.url, enforce=True, defence="quota=6")
    assert front.walk("a", honest[0][:2]) == [200] * 2
    redis.process.send_signal(signal.SIGSTOP)
    eventually(lambda: front.metric("store_up") == 0)
    assert front.walk("a", honest[0][:3]) == [200] * 3
    redis.process.send_signal(signal.SIGCONT)
    eventually(lambda: front.metric("store_up") == 1)
    assert front.walk("a", honest[0][:2]) == [200, 429]
