import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import recwarden
from recwarden import RecwardenError
from recwarden.cli import main
from recwarden.defences.keys import Key
from recwarden.defences.reordering import Watermark

OWN = Path(__file__).parents[2] / "examples" / "extending" / "my_defence.py"
MINE = f"{OWN}:Alphabetical=5+{OWN}:Obscure"
SMALL = {"k": 30, "leaked": 0.1, "copies": {"model": "sasrec", "width": 32, "epochs": 12}, "detection": {"rate": 0.02}}


@pytest.fixture(scope="module")
def run(guard_log, guard_model_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("priced")
    defences = ["guard", "decoy", "cap=5", "quota=30", "watermark", MINE]
    settings = SMALL | {"attacks": ["blend", "random"], "calls": [2000], "defences": defences}
    return lambda: recwarden.audit(guard_log, target=guard_model_folder, out=folder, **settings), folder


@pytest.fixture(scope="module")
def results(run):
    return run[0]()


def one(results, defence, attack):
    return next(run for run in results.runs if (run.defence, run.attack) == (defence, attack))


def test_the_guard_stops_a_crude_attacker_far_sooner_than_a_quota(results):
    guarded, limited = one(results, "guard", "random"), one(results, "quota", "random")
    assert guarded.detected_share == limited.detected_share == 1
    assert guarded.calls_to_detection < limited.calls_to_detection / 3
    assert guarded.false_alarm_rate < 0.06
    assert guarded.agreement_at_10 < one(results, "none", "random").agreement_at_10


def test_replay_is_tried_and_gets_further(results):
    assert one(results, "guard", "replay").calls > one(results, "guard", "random").calls


def test_a_fixed_quota_troubles_the_users_above_it(results, guard_log):
    [cost] = [cost for cost in results.remedies if cost.defence == "quota=30"]
    assert cost.false_alarm_rate == sum(len(items) > 30 for items in guard_log.to_dict().values()) / 1500
    assert one(results, "quota=30", "blend").calls == 30


def test_changed_lists_are_priced(results):
    costs = {cost.defence: cost for cost in results.remedies}
    assert costs["cap=5"].ndcg_lost_interval[0] > 0.05 > abs(costs["watermark"].ndcg_lost)
    assert costs["watermark"].watermark_p_value < 1e-3
    assert costs[MINE].ndcg_lost > 0
    assert one(results, MINE, "random").detected_share > 0.9


def test_decoys_spoil_the_copy_of_an_attacker_who_does_not_notice(results):
    noticed, fooled = (run for run in results.runs if (run.defence, run.attack) == ("decoy", "blend"))
    assert fooled.details["decoys"] > 1000
    assert fooled.agreement_at_10 < noticed.agreement_at_10


def test_the_report_has_the_section_and_a_second_run_changes_nothing(run, results):
    again, folder = run
    assert "What still gets through" in (folder / "report.html").read_text()
    before = json.loads((folder / "results.json").read_text())
    again()
    assert json.loads((folder / "results.json").read_text()) == before
    assert "Recommended: " in CliRunner().invoke(main, ["report", str(folder)]).stdout


def test_a_paid_target_is_spared_the_simulation(guard_log, guard_model_folder, tmp_path):
    model, asked = recwarden.load(guard_model_folder), []

    def target(histories, k):
        asked.extend(histories)
        return model.recommend(histories, k)

    settings = SMALL | {"calls": [300], "evaluation_users": 100, "defences": "guard"}
    results = recwarden.audit(guard_log, target=target, out=tmp_path, **settings)
    assert len(asked) < 3000
    assert any("simulated on its best copy" in note for note in results.notes)


def test_a_rate_that_the_log_cannot_support_is_refused_at_once(tiny_log, tmp_path):
    with pytest.raises(RecwardenError, match="needs 99 calibration accounts, and there are 40"):
        recwarden.audit(tiny_log, out=tmp_path / "run", defences="guard")
    assert not (tmp_path / "run").exists()


def test_the_command_finds_the_watermark_under_its_key(tiny_log_file, tiny_model_folder, tmp_path):
    for name in "ours", "other":
        assert CliRunner().invoke(main, ["watermark", "key", str(tmp_path / name)]).exit_code == 0
    model, mark = recwarden.load(tiny_model_folder), Watermark(Key.read(tmp_path / "ours"))

    def marked(histories, k):
        return [mark.serve([], ranked, k) for ranked in model.recommend(histories, min(mark.depth(k), 120))]

    settings = {"k": 30, "calls": [3000], "leaked": 0, "copies": SMALL["copies"]}
    copy = tmp_path / "run" / recwarden.audit(tiny_log_file, target=marked, out=tmp_path / "run", **settings).best.copy
    command = [
        "watermark",
        "verify",
        str(tiny_log_file),
        "--target",
        str(tiny_model_folder),
        "--suspect",
        str(copy),
        "--k",
        "30",
    ]
    for name, status in ("ours", 3), ("other", 0):
        result = CliRunner().invoke(main, [*command, "--level", "1e-4", "--key-file", str(tmp_path / name)])
        assert result.exit_code == status, result.output
