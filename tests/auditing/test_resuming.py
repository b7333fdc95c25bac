"""Resuming after the owner has mended something."""

import shutil
from pathlib import Path

import pytest

import recwarden
from recwarden import RecwardenError

SMALL = {"calls": 200, "leaked": 0, "k": 20, "evaluation_users": 50, "copies": {"width": 8, "epochs": 1}}
EXAMPLES = Path(__file__).parents[2] / "examples" / "extending"


@pytest.fixture
def shop(tiny_model_folder):
    """A function that answers through `shop.wiring`, and counts its calls."""
    model = recwarden.load(tiny_model_folder)

    def shop(histories, k):
        shop.calls += len(histories)
        return [shop.wiring(answer) for answer in model.recommend(histories, k)]

    shop.calls, shop.wiring = 0, list
    return shop


def test_exposed_scores_and_faulty_answers_are_reported_again_without_a_call(shop, tiny_log, tmp_path):
    shop.wiring = lambda answer: [(item, 1 / (rank + 2)) for rank, item in enumerate([*answer[:-1], "stranger"])]
    notes, calls = recwarden.audit(tiny_log, target=shop, out=tmp_path, **SMALL).notes, shop.calls
    assert all(word in " ".join(notes) for word in ("exposed scores", "ids were unknown"))
    assert (recwarden.audit(tiny_log, target=shop, out=tmp_path, **SMALL).notes, shop.calls) == (notes, calls)


def test_a_mended_target_is_checked_afresh(shop, tiny_log, tmp_path):
    shop.wiring = lambda answer: tiny_log.catalogue.ids[: len(answer)]
    with pytest.raises(RecwardenError, match="constant answer"):
        recwarden.audit(tiny_log, target=shop, out=tmp_path, **SMALL)
    shop.wiring = list
    assert recwarden.audit(tiny_log, target=shop, out=tmp_path, **SMALL).runs


def test_a_recipe_that_fails_costs_no_call(shop, tiny_log, tmp_path):
    def audit(**copies):
        return recwarden.audit(tiny_log, target=shop, out=tmp_path, **SMALL | {"copies": SMALL["copies"] | copies})

    with pytest.raises(RecwardenError, match="multiple"):
        audit(width=50)
    assert shop.calls == 0
    with pytest.raises(RecwardenError, match="diverged"):
        audit(learning_rate=1e30, model="sasrec")
    calls = shop.calls
    assert (len(audit().runs), shop.calls) == (1, calls)
    with pytest.raises(RecwardenError, match="other copies"):
        audit(epochs=2)


def test_a_plug_in_counts_by_its_content_and_not_by_its_path(shop, tiny_log, tmp_path, monkeypatch):
    def audit(file):
        return recwarden.audit(tiny_log, target=shop, attacks=f"{file}:Greedy", out=tmp_path / "out", **SMALL)

    file = Path(shutil.copy(EXAMPLES / "my_attack.py", tmp_path))
    monkeypatch.chdir(tmp_path)
    assert audit("my_attack.py") == audit(file)
    file.write_text(file.read_text().replace("= 5", "= 3"))
    with pytest.raises(RecwardenError, match="other attacks"):
        audit(file)
