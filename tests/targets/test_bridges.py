"""What a bridge does without its library. tests/counterparts has the real RecBole and RecTools."""

import pickle
import sys

import pytest

from recwarden import RecwardenError
from recwarden.data.catalogue import Catalogue
from recwarden.targets.spec import open_target


def opened(folder, lines, **options):
    (folder / "target.toml").write_text(f'kind = "rectools"\nfile = "model.pkl"\n{lines}')
    return open_target(folder / "target.toml", Catalogue(("a",)), **options)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(None))
    (tmp_path / "python").write_text("#!/bin/sh\ntouch started\necho a greeting\necho out of memory >&2\nexit 3\n")
    (tmp_path / "python").chmod(0o700)
    return tmp_path


@pytest.mark.parametrize(("line", "cause"), [("", "--trust-pickle"), ("trust_pickle = true", "not permitted")])
def test_nothing_runs_without_the_users_own_word(folder, line, cause):
    with pytest.raises(RecwardenError, match=cause):
        opened(folder, f'python = "./python"\n{line}')
    assert not (folder / "started").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="the interpreter here is a shell script")
def test_an_interpreter_that_dies_is_reported_with_its_last_words(folder):
    with pytest.raises(RecwardenError, match=r"ended with status 3\. out of memory"):
        opened(folder, 'python = "./python"', trust_pickle=True)
    assert (folder / "started").exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "No module named 'rectools'. Set python"),
        ('python = "venv/bin/python"', "no such program"),
        ('folder = "gone"', "no such folder"),
    ],
)
def test_a_wrong_environment_is_named(folder, line, cause):
    with pytest.raises(RecwardenError, match=cause):
        opened(folder, line, trust_pickle=True)
