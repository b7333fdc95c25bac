import pytest

import recwarden
from recwarden.data.splits import leak
from recwarden.studies.extraction import Extraction
from recwarden.studies.store import Store

SMALL = {"k": 20, "budget": 300, "training": {"width": 8, "epochs": 1}, "copies": {"width": 8, "epochs": 1}}


def test_cells_share_their_target_and_the_answers_that_they_would_all_get(tiny_log_file, tmp_path):
    def stored(**settings):
        Extraction(data=tiny_log_file, **SMALL | settings).run(Store(tmp_path))
        return [len(list((tmp_path / kind).glob("[!.]*"))) for kind in ("targets", "transcripts", "copies")]

    assert stored(attack="random") == [1, 1, 1]
    assert stored(attack="random", leaked=0.2, copies=SMALL["copies"] | {"loss": "repair"}) == [1, 1, 2]
    assert stored(attack="random", seed=1) == [1, 2, 3]
    assert stored(attack="random", target_seed=1) == [2, 3, 4]


def test_a_row_holds_the_agreement_of_its_stored_copy(tiny_log_file, tmp_path, monkeypatch):
    monkeypatch.setenv("LOGS", str(tiny_log_file.parent))
    (tmp_path / "study.toml").write_text("""
        [settings]
        data = "$LOGS/tiny.seq"
        model = "narm"
        same_architecture = true
        attack = "few-shot"
        options.probes_apart = true
        budget = 300
        k = 20
        training = {width = 8, epochs = 1}
        copies = {width = 8, epochs = 1}
    """)
    out = tmp_path / "out"
    [row] = recwarden.sweep(tmp_path / "study.toml", out=out, store=tmp_path / "store").rows
    assert (row["architecture"], row["calls"] - row["probe_calls"], row["defence"]) == ("narm", 300, "none")
    log = recwarden.read_log(tiny_log_file)
    histories = log.catalogue.decode(leak(log.histories, 0.1, 0)[1].drop_last())
    [target] = (out / "store/targets").glob("[!.]*")
    wanted, found = (recwarden.load(folder).recommend(histories, 10) for folder in (target, out / row["copy"]))
    shared = sum(len({*a} & {*b}) for a, b in zip(wanted, found, strict=True))
    assert row["agreement_at_10"] == pytest.approx(shared / 2700, abs=1e-3)
