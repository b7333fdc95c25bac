import pytest
from click.testing import CliRunner

from recwarden.cli import main


@pytest.fixture
def run(tiny_log_file, tiny_model_folder, tmp_path):
    def run(body, *options):
        lines = ["import recwarden", f"ask = recwarden.load({str(tiny_model_folder)!r}).recommend", f"f = {body}"]
        (tmp_path / "mine.py").write_text("\n".join(lines))
        return CliRunner().invoke(main, ["check", "--target", f"{tmp_path}/mine.py:f", str(tiny_log_file), *options])

    return run


def rows(result):
    return {line[:20].strip(): line[20:].split()[0] for line in result.stdout.splitlines() if line.startswith("  ")}


def test_a_sound_target_gets_a_row_for_each_question(run):
    result = run("lambda histories, k: [[(item, 1.0) for item in items] for items in ask(histories, k)]", "--k", "500")
    assert result.exit_code == 0
    assert rows(result) == {
        "constant answer": "no",
        "wrong id map": "no",
        "reversed history": "no",
        "wrong padding": "no",
        "seen-item filter": "no",
        "noise": "no",
        "exposed scores": "yes",
    }
    assert result.stdout.endswith("No fault found.\n")


def test_a_fault_is_named_and_fails_the_command(run):
    result = run("lambda histories, k: ask([history[::-1] for history in histories], k)")
    assert result.exit_code == 1
    assert rows(result)["reversed history"] == "fault"
    assert "found reversed history" in result.stderr


def test_ids_that_the_log_does_not_have_are_a_wrong_id_map(run):
    result = run("lambda histories, k: [[f'sku-{item}' for item in items] for items in ask(histories, k)]")
    assert result.exit_code == 1
    assert "Error: wrong id map" in result.stderr


def test_the_target_is_required(tiny_log_file):
    result = CliRunner().invoke(main, ["check", str(tiny_log_file)])
    assert (result.exit_code, "--target" in result.stderr) == (2, True)
