"""Training the models in `examples`, each in a virtual environment of its own, and auditing them through a bridge."""

import json
import os
import subprocess
from contextlib import closing
from pathlib import Path

import recwarden
from recwarden.data.catalogue import Catalogue
from recwarden.targets.spec import open_target

EXAMPLES = Path(__file__).parents[2] / "examples"


def trained(library, python, log, tmp_path_factory):
    """The model's folder. Training takes minutes, so $RECWARDEN_TRAINED can name a folder that keeps the models."""
    folder = Path(os.environ.get("RECWARDEN_TRAINED") or tmp_path_factory.mktemp("trained")).absolute() / library
    if not (folder / "target.toml").exists():
        subprocess.run([python, EXAMPLES / library / "train.py", log, folder], check=True)
    return folder


def bridge_gives_the_librarys_own_lists(folder, python, script):
    """`script` prints histories and their top 20, as the library's documented way of recommending gives them."""
    printed = subprocess.run([python, "-c", script], cwd=folder, check=True, stdout=subprocess.PIPE).stdout
    histories, lists = json.loads(printed.splitlines()[-1])
    assert len(lists) == 30
    for filter_seen in (False, True):
        options = {"trust_pickle": True, "filter_seen": filter_seen}
        with closing(open_target(folder / "target.toml", Catalogue(()), **options)) as target:
            answers = target.catalogue.decode(target.top_k(target.catalogue.encode(histories), 20))
        for history, theirs, ours in zip(histories, lists, answers, strict=True):
            expected = [item for item in theirs if not (filter_seen and item in history)]
            assert (ours[: len(expected)], len(ours)) == (expected, 20)


def blend_copies_the_model(folder, log, out):
    results = recwarden.audit(
        log, target=folder / "target.toml", trust_pickle=True, calls=[10_000], leaked=[0.1], out=out
    )
    assert not any("inconclusive" in note for note in results.notes)
    assert results.target.ndcg_at_10 > 1.5 * results.floor.ndcg_at_10
    assert results.best.agreement_at_10 > max(0.5, results.no_call_copies[0].agreement_at_10)
