import subprocess
import sys
from pathlib import Path

import pytest

import recwarden
from recwarden import RecwardenError
from recwarden.data.catalogue import Catalogue
from recwarden.targets.spec import open_target

CATALOGUE = Catalogue(("a", "b"))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "mine.py").write_text("LIST = ['c', 'a']\ndef best(histories, k): return [LIST] * len(histories)\n")
    return tmp_path


def test_a_toml_file_gives_a_function_more_items_than_the_log_has(folder):
    (folder / "items.txt").write_text("c\nb\na\n")
    (folder / "t.toml").write_text('kind = "function"\nfunction = "mine.py:best"\nitems = "items.txt"')
    target = open_target(folder / "t.toml", CATALOGUE)
    assert target.catalogue.ids == ("a", "b", "c")
    assert target.top_k(target.catalogue.encode([["b"]]), 2).tolist() == [[2, 0]]


def test_editing_the_functions_file_changes_the_targets_identity(folder):
    (folder / "same.py").write_text((folder / "mine.py").read_text())
    (folder / "edited.py").write_text((folder / "mine.py").read_text().replace("'c'", "'b'"))
    mine, same, edited = (open_target(f"{folder / name}.py:best", CATALOGUE) for name in ("mine", "same", "edited"))
    assert mine.identity == same.identity != edited.identity


def test_a_model_folder_brings_its_own_catalogue(tiny_model_folder):
    model = recwarden.load(tiny_model_folder)
    target = open_target(tiny_model_folder, CATALOGUE, filter_seen=True)
    history = list(model.catalogue.ids[:5])
    expected = [item for item in model.recommend([history], 120)[0] if item not in history]
    assert target.catalogue.decode(target.top_k(target.catalogue.encode([history]), 115)) == [expected]


@pytest.mark.parametrize(
    ("spec", "toml", "cause"),
    [
        ("mine.py", "", "name the function too"),
        ("mine.py:LIST", "", "not a function"),
        ("mine.py:other", "", "defines no 'other'"),
        ("broken.py:best", "", r"broken.py:1 with ModuleNotFoundError"),
        ("model.pth", "", "needs a TOML file"),
        ("http://127.0.0.1:8080", "", 'kind = "http"'),
        ("nowhere", "", "no model folder"),
        ("gone.toml", "", "cannot read"),
        ("t.toml", 'kind = "keras"', "set kind to one of"),
        ("t.toml", 'kind = "function"\nfunctoin = "mine.py:best"', "takes function ="),
        ("t.toml", 'kind = "http"\nitems = "gone.txt"', "cannot read .*gone.txt"),
    ],
)
def test_a_bad_spec_gets_advice(folder, monkeypatch, spec, toml, cause):
    monkeypatch.chdir(folder)
    Path("t.toml").write_text(toml)
    Path("broken.py").write_text("import a_package_that_is_not_installed")
    with pytest.raises(RecwardenError, match=cause):
        open_target(spec, CATALOGUE)


def test_outside_targets_and_the_check_need_no_torch():
    modules = ", ".join(f"recwarden.targets.{name}" for name in ("spec", "onnx", "bridges.target", "checking"))
    assert (
        subprocess.run([sys.executable, "-c", f"import sys, {modules}; exit('torch' in sys.modules)"]).returncode == 0
    )
