from pathlib import Path

import pytest

from recwarden import RecwardenError
from recwarden.classifiers.images import FASHION_MNIST
from recwarden.studies.study import plan, read_study
from recwarden.studies.tables import read_published

STUDIES = sorted(set((Path(__file__).parents[2] / "studies").rglob("*.toml")))


def cells(path, only=(), reduced=False):
    return [
        (job.settings["a"], job.settings["b"]) for job in plan(read_study(path, reduced=reduced), path.parent, only)
    ]


def test_axes_override_settings_and_overrides_come_last(study, tmp_path):
    (tmp_path / "base.toml").write_text("[settings]\na = 7\nb = 7\n[reduced.grid]\na = [9]")
    path = study("""extends = "base.toml"
        [grid]
        a = [1, 2]
        size = [{name = "usual"}, {name = "big", b = 100}]
        [[overrides]]
        where = {size = "big"}
        settings = {b = 50}
    """)
    assert cells(path) == [(1, 7), (1, 50), (2, 7), (2, 50)]
    assert cells(path, only=["size=big"]) == [(1, 50), (2, 50)]
    assert cells(path, reduced=True) == [(9, 7), (9, 50)]
    with pytest.raises(RecwardenError, match="a=3 is not in the grid: choose from a=1, a=2, size=usual"):
        cells(path, only=["a=3"])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("[grid]\nc = [1]", "c: Extra inputs"),
        ("[grid]\na = []", "at least 1"),
        ("[grid]\na = 1", "valid list"),
        ("[grid]\na = [1, 1]", "a value twice"),
        ("[grid]\na = [1, 'x']", "valid integer"),
        ("[grid]\ncase = [{a = 1}]", "needs a name"),
        (f"[grid]\na = {list(range(400))}\nb = {list(range(400))}", "more than 100,000 cells"),
        ("[grid]\na = [1]\n[[overrides]]\nwhere = {a = 2}\nsettings = {}", "not in the grid"),
        ("[grid]\na = [1, 2]\n[[tables]]\nname = 't'", "would average over 'a'"),
        ("[[tables]]\nname = 't'\nrows = ['a']", "not an axis"),
        ("[[tables]]\nname = '../t'", "name"),
        ("extends = '../base.toml'", "same folder"),
    ],
    ids=range(12),
)
def test_a_faulty_study_is_refused_before_any_cell_runs(study, text, reason):
    with pytest.raises(RecwardenError, match=reason):
        cells(study(text))


@pytest.mark.parametrize("path", STUDIES, ids=lambda path: path.name)
def test_the_studies_in_the_repository_are_valid(path, tmp_path, monkeypatch):
    monkeypatch.setenv("RECWARDEN_DATA", str(tmp_path))
    for name in ("ml-1m", "steam", "steam-subset", "beauty"):
        (tmp_path / f"{name}.seq").write_text(f"{name} a b c\n")
    (tmp_path / "mnist-5k.npz").touch()
    if path.name == "seinspect.toml" and not FASHION_MNIST.exists():
        pytest.skip("needs Debian's dataset-fashion-mnist")
    for reduced in {False, path.parent.name == "few-shot" and "two-cores" not in path.name}:
        described = read_study(path, reduced=reduced)
        jobs = plan(described, path.parent)
        assert len({job.key for job in jobs}) == len(jobs)
        assert all(read_published(view, path.parent) for view in described.tables if view.published)
