"""Whole audits of a server that misbehaves."""

import itertools
import json
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

import recwarden

BUDGET = 600
TOKEN = "t0ken-that-stays-secret"
SETTINGS = {"calls": [BUDGET], "leaked": [0.0], "k": 20, "copies": {"epochs": 1}}


@pytest.fixture
def answer(tiny_model_folder):
    model, lock = recwarden.load(tiny_model_folder), threading.Lock()

    def respond(seen):
        with lock:
            return 200, {"items": model.recommend(seen.body["histories"], seen.body["k"])}

    return respond


def describe(server, path, *lines):
    settings = ['kind = "http"', f'url = "{server.url}"', "calls_per_second = 1e6", "backoff_seconds = 0.001"]
    path.write_text("\n".join([*settings, "batch_size = 16", *lines]))
    return str(path)


def recorded_answers(folder):
    """Each stored `(transcript, batch, row)` and its list. A row that was stored twice appears twice."""
    answers = []
    for path in folder.glob("transcripts/*.sqlite"):
        with closing(sqlite3.connect(path)) as database:
            for batch, rows, lists in database.execute("SELECT batch, rows, lists FROM answers"):
                width = 4 * len(lists) // len(rows)
                answers += [
                    ((path.name, batch, row), lists[width * i : width * (i + 1)])
                    for i, row in enumerate(memoryview(rows).cast("i"))
                ]
    return answers


def is_attack_under_way(folder):
    return any(folder.glob("transcripts/blend*.sqlite"))


def test_an_audit_of_a_faulty_server_survives_a_kill(serve, answer, tiny_log_file, tmp_path, monkeypatch):
    out, attack_calls, finished = tmp_path / "run", [], threading.Event()
    numbers = itertools.count()

    def respond(seen):
        if is_attack_under_way(out):
            attack_calls.extend(seen.body["histories"])
            if len(attack_calls) > BUDGET / 2:
                first_run.kill()
        if (number := next(numbers)) == 5:
            finished.wait(60)
        faults = {2: (429, b"", {"Retry-After": "0"}), 6: (500, seen.headers), 10: (200, b'{"items": [["')}
        return faults.get(number % 13) or answer(seen)

    server = serve(respond)
    monkeypatch.setenv("SHOP_TOKEN", TOKEN)
    spec = describe(server, tmp_path / "shop.toml", "timeout_seconds = 1", 'headers = {X-Api-Key = "${SHOP_TOKEN}"}')
    (config := tmp_path / "audit.toml").write_text("copies = {epochs = 1}")
    options = ["--config", config, "--target", spec, "--calls", str(BUDGET), "--leaked", "0", "--k", "20", "--out", out]
    first_run = subprocess.Popen(
        [sys.executable, "-m", "recwarden", "audit", tiny_log_file, *options], stderr=subprocess.PIPE, text=True
    )
    said = first_run.communicate()[1]
    finished.set()
    assert first_run.returncode == -9, said
    assert all(f"Retrying after {fault}" in said for fault in ("HTTP 429", "HTTP 500", "a time-out", "an unreadable"))
    before, calls_before = recorded_answers(out), len(attack_calls)
    assert any(name.startswith("blend") for (name, _, _), _ in before)

    requests_before = len(server.requests)
    results = recwarden.audit(tiny_log_file, target=spec, out=out, **SETTINGS)
    after = recorded_answers(out)
    assert set(before) < set(after)
    assert len(after) == len(dict(after))
    # The evaluation was complete before the kill, so every new call is the attack's.
    assert sum(len(seen.body["histories"]) for seen in server.requests[requests_before:]) <= BUDGET - BUDGET / 2
    assert calls_before < len(attack_calls) <= results.best.calls == BUDGET
    assert TOKEN not in said
    assert not any(TOKEN.encode() in path.read_bytes() for path in out.rglob("*") if path.is_file())


def test_an_audit_that_is_cut_off_reports_on_what_it_has(serve, answer, tiny_log_file, tmp_path):
    out, answered = tmp_path / "run", []

    def respond(seen):
        if is_attack_under_way(out):
            if len(answered) >= 200:
                return 429, b"", {"Retry-After": "3600"}
            answered.extend(seen.body["histories"])
        return answer(seen)

    recwarden.audit(tiny_log_file, target=describe(serve(respond), tmp_path / "shop.toml"), out=out, **SETTINGS)
    results = json.loads((out / "results.json").read_text())
    assert results["stopped_early"]
    assert len(answered) < results["runs"][0]["calls"] < BUDGET
    assert any("HTTP 429" in note and "3,600 seconds" in note for note in results["notes"])
