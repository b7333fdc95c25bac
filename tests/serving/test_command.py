import re
import subprocess
import sys

import pytest

import recwarden


@pytest.fixture(scope="module")
def addresses(tiny_model_folder):
    command = [sys.executable, "-m", "recwarden", "serve", tiny_model_folder, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield dict(zip(("json", "v2"), re.findall(r"http://\S+", server.stdout.readline()), strict=True))
        finally:
            server.terminate()
    assert server.returncode == 0


def audit(log, target, out):
    return recwarden.audit(log, target=str(target), calls=[500], leaked=[0.0], k=20, copies={"epochs": 5}, out=out)


@pytest.fixture(scope="module")
def as_a_folder(tiny_log, tiny_model_folder, tmp_path_factory):
    return audit(tiny_log, tiny_model_folder, tmp_path_factory.mktemp("run"))


def test_it_listens_on_loopback_by_default(addresses):
    assert addresses["json"].startswith("http://127.0.0.1:")


@pytest.mark.parametrize(("preset", "changes"), [("json", "{}"), ("v2", '{pad_id = ""}')])
def test_a_served_model_is_as_easy_to_copy_as_its_folder(addresses, as_a_folder, tiny_log, tmp_path, preset, changes):
    spec = tmp_path / "served.toml"
    spec.write_text(
        f'kind = "http"\nurl = "{addresses[preset]}"\npreset = "{preset}"\nformat = {changes}\ncalls_per_second = 1e6'
    )
    served = audit(tiny_log, spec, tmp_path / "run")
    assert served.target.ndcg_at_10 == pytest.approx(as_a_folder.target.ndcg_at_10, abs=0.005)
    assert served.best.agreement_at_10 == pytest.approx(as_a_folder.best.agreement_at_10, abs=0.01)
