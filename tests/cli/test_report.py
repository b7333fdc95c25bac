import subprocess
import sys

import pytest
from click.testing import CliRunner

from recwarden.auditing.results import write_results
from recwarden.cli import main

from ..auditing.made_up import curve, typical


@pytest.fixture
def folder(tmp_path):
    write_results(typical(runs=curve({5000: 0.7}), calls_per_day=1000, price_per_1000_calls=2), tmp_path)
    return tmp_path


def report(folder, *options):
    return CliRunner().invoke(main, ["report", str(folder), *options])


def test_it_rebuilds_the_report_and_prints_the_verdict(folder):
    result = report(folder)
    assert result.exit_code == 0
    assert "at most 5,000 calls, 5 days, 10.00 USD" in result.output
    assert result.output.endswith(f"Report: {folder / 'report.html'}\n")
    assert "10.00 USD" in (folder / "report.html").read_text(encoding="utf-8")


def test_options_reprice_the_report_and_leave_the_results_alone(folder):
    before = (folder / "results.json").read_bytes()
    assert "5 days, 0.00 EUR" in report(folder, "--price-per-1000-calls", "0", "--currency", "EUR").output
    assert "20 days, 10.00 USD" in report(folder, "--calls-per-day", "250").output
    assert (folder / "results.json").read_bytes() == before


@pytest.mark.parametrize(
    "option", ["--calls-per-day=0", "--calls-per-day=nan", "--price-per-1000-calls=-1", "--price-per-1000-calls=inf"]
)
def test_an_impossible_price_is_refused(folder, option):
    result = report(folder, option)
    assert result.exit_code == 2
    assert f"Invalid value for '{option.split('=')[0]}'" in result.output


@pytest.mark.parametrize(
    ("content", "reason"),
    [("{", "is damaged"), ('{"format": 99}', "upgrade"), ('{"format": 1}', "runs: Field required")],
)
def test_bad_results_get_one_line_and_the_old_report_stays(folder, content, reason):
    (folder / "report.html").write_text("old")
    (folder / "results.json").write_text(content)
    result = report(folder)
    assert result.exit_code == 1
    assert reason in result.output
    assert result.output.count("\n") == 1
    assert (folder / "report.html").read_text() == "old"


def test_a_folder_without_results_is_named(tmp_path):
    assert f"cannot read {tmp_path / 'results.json'}" in report(tmp_path).output


def test_it_runs_without_torch(folder):
    program = "import sys; sys.modules['torch'] = None; from recwarden.cli import main; main()"
    subprocess.run([sys.executable, "-c", program, "report", folder], check=True, capture_output=True)
    assert (folder / "report.html").exists()
