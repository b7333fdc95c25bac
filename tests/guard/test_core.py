"""The guard without HTTP."""

import asyncio
import gzip
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import recwarden
from recwarden import RecwardenError
from recwarden.cli import main
from recwarden.detection.calls import Calls
from recwarden.guard.accounts import Account
from recwarden.guard.core import Guard
from recwarden.guard.drift import LIMIT
from recwarden.guard.folder import load_fitted
from recwarden.guard.settings import read_settings
from recwarden.simulation.traffic import by_turns
from recwarden.wire.base import Question


def feed(guard, calls, batch=256):
    """`calls` are an account's name, a history and its list."""

    async def run():
        for number, (name, history, ranked) in enumerate(calls, 1):
            guard.record(Account.named(name, public=True), Question([history], 30), [ranked])
            if not number % batch:
                await guard.examine()
        await guard.examine()

    asyncio.run(run())
    assert not guard.events.counts["detector_error"]
    return {flag.account: flag.calls for flag in guard.store.flags}


def trace(model, histories):
    """Each history is an account, and they take turns."""
    steps = [
        (str(row), history[:end])
        for end in range(1, 101)
        for row, history in enumerate(histories)
        if end <= len(history)
    ]
    lists = model.recommend([history for _, history in steps], 30)
    return [(*step, ranked) for step, ranked in zip(steps, lists, strict=True)]


@pytest.fixture(scope="module")
def mixed(model, honest, junk):
    histories = [*honest[:120], junk[:50], junk[50:100]]
    return histories, trace(model, histories)


def new_guard(folder, **settings):
    return Guard(folder, read_settings(folder, **settings))


@pytest.mark.parametrize("batch", [1, 37, 100_000])
def test_live_decisions_are_the_simulators_however_calls_are_batched(guard_folder, model, mixed, batch):
    histories, calls = mixed
    encoded = model.catalogue.encode(histories)
    prefixes = model.catalogue.encode([history[:end] for history in histories for end in range(1, len(history) + 1)])
    screen = load_fitted(guard_folder).screen
    simulated = screen.calls_to_alarm(
        screen.features.describe_anew(by_turns(Calls.along(encoded, model.top_k(prefixes, 30))))
    )
    expected = {str(row): int(count) for row, count in enumerate(simulated) if np.isfinite(count)}
    assert {"120", "121"} <= expected.keys()
    assert feed(new_guard(guard_folder), calls, batch) == expected


@pytest.mark.parametrize(("one_in", "most"), [(20, 0.005), (7, 0.03)])
def test_items_that_are_new_since_the_fit_add_few_alarms(guard_folder, model, honest, one_in, most):
    renamed = {item: f"new {item}" for item in model.catalogue.ids[::one_in]}
    calls = trace(model, honest)
    with_new = [(name, *([renamed.get(item, item) for item in row] for row in rows)) for name, *rows in calls]
    before, after = (len(feed(new_guard(guard_folder), traffic)) for traffic in (calls, with_new))
    assert after - before <= most * len(honest)


def test_unknown_ids_do_not_hide_an_attack(guard_folder, model, junk):
    calls = [(name, [*history, *["padding"] * 40], ranked) for name, history, ranked in trace(model, [junk[:40]])]
    assert feed(new_guard(guard_folder), calls).keys() == {"0"}


def test_a_flood_of_accounts_evicts_no_flag_and_flags_have_a_cap(guard_folder, model, junk):
    guard = new_guard(guard_folder, accounts={"most": 50, "most_flags": 2})
    first = feed(guard, trace(model, [junk[:50], junk[50:100], junk[100:150]]), batch=3)
    assert len(first) == 2
    assert guard.events.counts["flag_overflow"]
    assert feed(guard, [(f"new {number}", junk[:1], []) for number in range(3000)]) == first
    assert len(guard.store) == 50


def test_drift_is_seen_when_users_change_and_not_before(guard_folder, model, honest):
    guard, rng = new_guard(guard_folder), np.random.default_rng(0)
    feed(guard, trace(model, [history[: rng.integers(2, len(history) + 1)] for history in honest[:300]]))
    assert 0 < guard.drift.worst()[0] < LIMIT
    guard = new_guard(guard_folder)
    feed(guard, trace(model, rng.choice(model.catalogue.ids, (300, 3)).tolist()))
    guard.do_chores()
    assert guard.events.counts["drift"] == 1


def replay(folder, path, *options):
    return CliRunner().invoke(main, ["guard", "replay", str(path), "--guard", str(folder), "--show-accounts", *options])


def test_a_replay_reads_every_form_of_recording_alike(guard_folder, guard_model_folder, mixed, tmp_path):
    calls = mixed[1]
    forms = {
        "plain.jsonl": [{"account": a, "history": h, "items": r} for a, h, r in calls],
        "timed.jsonl.gz": [
            {"Account": int(a), "History": h, "Items": r, "time": "2026-01-01T10:00:00Z"} for a, h, r in calls
        ],
        "raw.jsonl": [
            {"account": a, "path": "/recommend", "request": json.dumps({"histories": [h]}), "response": {"items": [r]}}
            for a, h, r in calls
        ],
        "unanswered.jsonl": [{"account": a, "history": h} for a, h, _ in calls],
    }
    outputs = set()
    for name, lines in forms.items():
        text = "\r\n\r\n".join(map(json.dumps, lines)).encode("utf-8-sig")
        (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith("gz") else text)
        outputs.add(replay(guard_folder, tmp_path / name, "--target", str(guard_model_folder)).stdout)
    [output] = outputs
    for account, count in feed(new_guard(guard_folder), calls).items():
        assert f"  {account}, at its call {count}: it" in output
    assert "give the model with --target" in replay(guard_folder, tmp_path / "unanswered.jsonl").output


def test_a_replay_examines_more_calls_than_can_wait_at_once(guard_folder, mixed, tmp_path, monkeypatch):
    path = tmp_path / "requests"
    path.write_text("\n".join(json.dumps({"account": a, "history": h, "items": r}) for a, h, r in mixed[1]))

    def flagged():
        return re.findall(r"(\d+), at its call (\d+)", replay(guard_folder, path).stdout)

    roomy = flagged()
    monkeypatch.setattr("recwarden.guard.intake._MOST_WAITING", 100)
    assert flagged() == roomy != []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no request"),
        ("account,history", "line 1: the body is not JSON"),
        ('\n{"history": []}', "line 2: it needs an `account`"),
    ],
)
def test_a_faulty_recording_gets_its_cause(guard_folder, tmp_path, text, cause):
    (tmp_path / "requests").write_text(text)
    result = replay(guard_folder, tmp_path / "requests")
    assert result.exit_code == 1
    assert cause in result.output


def test_serving_imports_no_library_that_fits_or_that_only_a_page_needs(guard_folder):
    code = (
        "import sys, recwarden, recwarden.guard.proxy, recwarden.guard.admin\n"
        f"recwarden.GuardMiddleware(None, {str(guard_folder)!r}, enforce=True)\n"
        "unwanted = {'torch', 'sklearn', 'scipy', 'xgboost', 'lightgbm', 'duckdb', 'jinja2', 'prometheus_client'}\n"
        "print(*unwanted & sys.modules.keys())"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


def test_a_guard_folder_is_private_and_is_never_fitted_over(guard_folder, guard_log, guard_model_folder):
    names = {"admin.token", "arrays.safetensors", "guard.json", "guard.toml", "watermark.key"}
    assert {path.name for path in guard_folder.iterdir()} == names
    assert not any(path.stat().st_mode & 0o077 for path in (guard_folder, *guard_folder.iterdir()))
    with pytest.raises(RecwardenError, match="holds a guard"):
        recwarden.fit_guard(guard_log, target=guard_model_folder, out=guard_folder)


def test_a_users_own_detector_is_fitted_stored_and_run(tiny_log_file, tiny_model_folder, tmp_path):
    own = Path(__file__).parents[2] / "examples" / "extending" / "my_defence.py"
    options = [
        "--target",
        tiny_model_folder,
        "--embeddings",
        tiny_model_folder,
        "--detector",
        f"{own}:Obscure",
        "--out",
        tmp_path,
    ]
    result = CliRunner().invoke(
        main, list(map(str, ["guard", "fit", tiny_log_file, "--rate", 0.1, "--k", 30, *options]))
    )
    assert result.exit_code == 0, result.output
    model, guard = recwarden.load(tiny_model_folder), new_guard(tmp_path)
    assert feed(guard, trace(model, [list(model.catalogue.ids)]))
    assert [flag.reason for flag in guard.store.flags] == ["it asks about obscure items"]
    with pytest.raises(RecwardenError, match="fitted with the detector Obscure"):
        new_guard(tmp_path, defence="guard")
