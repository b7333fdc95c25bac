import json
from pathlib import Path

from click.testing import CliRunner

import recwarden
from recwarden.cli import main

CONFIG = Path(__file__).parents[1] / "examples" / "extending" / "audit.toml"


def test_the_example_attack_loss_and_architecture_copy_a_target(tiny_log_file, tiny_model_folder, tmp_path):
    arguments = ["audit", str(tiny_log_file), "--target", str(tiny_model_folder), "--config", str(CONFIG)]
    result = CliRunner().invoke(main, [*arguments, "--out", str(tmp_path), "--k", "20"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    results = json.loads((tmp_path / "results.json").read_text())
    [run] = results["runs"]
    assert run["agreement_at_10"] > results["floor"]["agreement_at_10"] + 0.15
    assert recwarden.load(tmp_path / run["copy"], trust_code=True).network.title == "GRU"
