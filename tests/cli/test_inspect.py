import json

import pytest
from click.testing import CliRunner

from recwarden.cli import main
from recwarden.cli._log_options import _OPTIONS
from recwarden.data.options import LogOptions


def inspect(*arguments):
    return CliRunner().invoke(main, ["inspect", *map(str, arguments)])


def test_the_figures_are_those_worked_on_paper(tmp_path):
    (path := tmp_path / "log.seq").write_text("u a a a a b\nv a c\nw b\n")
    summary = json.loads(inspect(path, "--json").stdout)
    assert [summary[name] for name in ("users", "items", "events", "scored_users")] == [3, 3, 8, 1]
    assert summary["lengths"] == {"shortest": 1, "median": 2, "mean": 8 / 3, "percentile_90": 5, "longest": 5}
    # Items have 5, 2 and 1 events. Gini is their mean absolute difference, 16/9, over twice their mean, 16/3.
    assert summary["popularity"] == pytest.approx({"top_tenth_share": 5 / 8, "gini": 1 / 3, "rare_items": 2})
    assert not summary["auditable"]
    assert "cannot be audited: log.seq is too small" in inspect(path).stdout


def test_a_large_enough_log_can_be_audited(tiny_log_file):
    result = inspect(tiny_log_file)
    assert result.exit_code == 0
    assert result.stdout.startswith("tiny.seq: one history a line")
    assert result.stdout.endswith("This log can be audited.\n")


def test_options_reach_the_reader(tmp_path):
    (path := tmp_path / "log.csv").write_text("a,u,1\nb,u,2\nc,guest,3\n")
    result = inspect(path, "--item-column", 1, "--time-column", 3, "--anonymous", "guest", "--no-header", "--json")
    summary = json.loads(result.stdout)
    assert (summary["users"], summary["items"]) == (1, 2)


def test_every_reading_option_is_on_the_command_line():
    assert set(_OPTIONS) == set(LogOptions.model_fields)


def test_a_missing_file_gets_one_line(tmp_path):
    result = inspect(tmp_path / "absent.csv")
    assert result.exit_code == 1
    assert result.stderr == f"Error: cannot read {tmp_path / 'absent.csv'}: no such file\n"
