import json
import shutil
import signal
import stat
import subprocess
import sys
import time

import pytest
from click.testing import CliRunner
from filelock import FileLock

import recwarden
from recwarden import RecwardenError
from recwarden.auditing import curves, references
from recwarden.auditing.results import read_results
from recwarden.cli import main
from recwarden.data.splits import leak

CONFIG = """
k = 20
calls = [200, 1200]
[training]
width = 16
epochs = 6
dropout = 0.1
learning_rate = 0.01
[copies]
width = 16
epochs = 8
"""


@pytest.fixture(scope="module")
def command(tiny_log_file, tmp_path_factory):
    config = tmp_path_factory.mktemp("config") / "audit.toml"
    config.write_text(CONFIG)
    return lambda out, *more: ["audit", str(tiny_log_file), "--config", str(config), "--out", str(out), *more]


@pytest.fixture(scope="module")
def finished(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    result = CliRunner().invoke(main, command(folder), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert f"Report: {folder / 'report.html'}" in result.stdout
    return folder


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def forbid(*args, **kwargs):
    raise AssertionError("a finished stage ran again")


def test_the_figures_are_those_of_the_stored_models_on_users_who_were_not_leaked(finished, tiny_log_file):
    runs = json.loads((finished / "results.json").read_text())["runs"]
    assert [(run["attack"], run["leaked"], run["defence"], run["calls"]) for run in runs] == [
        ("blend", leaked, "none", calls) for leaked in (0, 0.1) for calls in (200, 1200)
    ]
    log = recwarden.read_log(tiny_log_file)
    histories = log.catalogue.decode(leak(log.histories, 0.1, 0)[1].drop_last())
    assert len(histories) == read_results(finished).data.evaluation_users == 270
    wanted = recwarden.load(finished / "target").recommend(histories, 10)
    for run in runs:
        found = recwarden.load(finished / run["copy"]).recommend(histories, 10)
        pairs = list(zip(wanted, found, strict=True))
        assert run["agreement_at_10"] == pytest.approx(sum(len({*a} & {*b}) for a, b in pairs) / 2700, abs=1e-3)
        assert run["agreement_at_1"] == pytest.approx(sum(a[0] == b[0] for a, b in pairs) / 270)


def test_the_references_are_there_and_more_calls_copy_better(finished):
    results = read_results(finished)
    assert 0 < results.floor.agreement_at_10 < results.best.agreement_at_10
    assert 0 < results.twin.agreement_at_10 < 1
    assert [copy.leaked for copy in results.no_call_copies] == [0.1]
    assert results.runs[0].agreement_at_10 < results.runs[1].agreement_at_10


def test_what_is_passed_around_holds_no_real_user(finished, tiny_log):
    real = [" ".join(history) for history in tiny_log.to_dict().values()]
    samples = read_results(finished).samples
    assert samples
    assert not any(" ".join(sample.history) in history for sample in samples for history in real)
    assert "listener" not in (finished / "report.html").read_text() + (finished / "results.json").read_text()


def test_only_the_owner_can_read_the_run(finished):
    assert not [path for path in (finished, *finished.rglob("*")) if stat.S_IMODE(path.stat().st_mode) & 0o077]


@pytest.mark.parametrize(("limit", "code"), [("0.01", 3), ("1", 0)])
def test_a_finished_run_is_judged_again_without_training_or_querying(finished, command, monkeypatch, limit, code):
    before = contents(finished)
    for module, name in ((references, "train_on_log"), (references, "train_on_leaked"), (curves, "Oracle")):
        monkeypatch.setattr(module, name, forbid)
    assert CliRunner().invoke(main, command(finished, "--fail-above", limit)).exit_code == code
    assert contents(finished) == before


@pytest.mark.parametrize(
    ("sign", "moment"),
    [(signal.SIGKILL, "stages/blend-leaked-0.0-200.json"), (signal.SIGINT, "run.json")],
)
def test_an_interrupted_run_resumes_to_the_same_result(finished, command, tmp_path, sign, moment):
    arguments = [sys.executable, "-m", "recwarden", *command(tmp_path)]
    with subprocess.Popen(
        arguments, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        while not (tmp_path / moment).exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(sign)
        assert "Traceback" not in process.stderr.read()
    assert not (tmp_path / "results.json").exists()
    assert CliRunner().invoke(main, command(tmp_path)).exit_code == 0
    assert read_results(tmp_path) == read_results(finished)


@pytest.mark.parametrize(
    ("more", "differing"), [(["--seed", "1"], "seed"), (["--calls", "5"], "calls"), (["--core", "20"], "log")]
)
def test_a_folder_with_a_different_run_is_left_untouched(finished, command, more, differing):
    before = contents(finished)
    result = CliRunner().invoke(main, command(finished, *more))
    assert (result.exit_code, f"different run (other {differing})" in result.stderr) == (1, True)
    assert contents(finished) == before


def test_a_folder_of_other_files_keeps_its_files_and_its_permissions(command, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    tmp_path.chmod(0o755)
    assert "holds no audit" in CliRunner().invoke(main, command(tmp_path)).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o755


def test_two_audits_cannot_share_a_folder(finished, command):
    with FileLock(finished / ".lock", mode=0o600):
        assert "another audit is running" in CliRunner().invoke(main, command(finished)).stderr


def test_a_target_and_twin_are_reused_only_if_they_are_what_would_be_trained(finished, command, tmp_path, monkeypatch):
    monkeypatch.setattr(references, "train_on_log", forbid)
    more = "--reuse", str(finished), "--attack", "random", "--calls", "50"
    assert CliRunner().invoke(main, command(tmp_path / "same", *more)).exit_code == 0
    results = read_results(tmp_path / "same")
    assert [(run.attack, run.leaked) for run in results.runs] == [("random", 0)]
    assert results.twin == read_results(finished).twin
    assert "holds no target" in CliRunner().invoke(main, command(tmp_path / "other", *more, "--model", "narm")).stderr


def test_a_moved_run_folder_still_opens(finished, tmp_path):
    moved = shutil.copytree(finished, tmp_path / "moved")
    assert recwarden.load(moved / read_results(moved).best.copy).recommend([["album-001"]], 3)


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        (["--calls", "0"], "greater than 0"),
        (["--calls", "10000000000"], "at most 200,000,000"),
        (["--k", "121"], "120 items"),
        (["--leaked", "1"], "less than 1"),
        (["--leaked", "0.99"], "3 users to evaluate on"),
        (["--attack", "guess"], "unknown attack"),
        (["--model", "gru"], "unknown model"),
        (["--device", "cuda:99"], "not available"),
        (["--max-items", "5"], "too small"),
    ],
)
def test_what_cannot_be_audited_gets_one_line_and_leaves_no_folder(command, tmp_path, more, reason):
    result = CliRunner().invoke(main, command(tmp_path / "out", *more), catch_exceptions=False)
    assert result.exit_code == 1
    assert reason in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("calls", "k"), [(1, 1), (30, 3), (30, 120)])
def test_the_smallest_budget_and_the_shortest_and_longest_lists_work(tiny_log, tmp_path, calls, k):
    small = {"width": 8, "epochs": 1}
    results = recwarden.audit(
        tiny_log,
        out=tmp_path,
        calls=calls,
        k=k,
        leaked=0.001,
        twin=False,
        filter_seen=True,
        training=small,
        copies=small,
    )
    assert [run.calls for run in results.runs] == [calls]
    assert results.target.filters_seen
    assert results.data.generated


def test_a_target_needs_its_log(tiny_model_folder, tmp_path):
    with pytest.raises(RecwardenError, match="your own log"):
        recwarden.audit(target=tiny_model_folder, out=tmp_path)


def test_train_writes_a_model_that_the_audit_would_train_too(finished, command, tmp_path):
    result = CliRunner().invoke(main, ["train", *command(tmp_path)[1:]], catch_exceptions=False)
    assert "NDCG@10" in result.stdout
    assert recwarden.load(tmp_path).fingerprint == recwarden.load(finished / "target").fingerprint
