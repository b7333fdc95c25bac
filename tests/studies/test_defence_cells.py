import pytest

from recwarden.studies.detection import Detection
from recwarden.studies.store import Store
from recwarden.studies.watermark import Watermarking


@pytest.fixture(scope="module")
def shared(tiny_log_file, tmp_path_factory):
    training = {"width": 32, "epochs": 8, "dropout": 0.1, "learning_rate": 0.01, "holdout": 0.5}
    return {"data": tiny_log_file, "training": training, "k": 20}, Store(tmp_path_factory.mktemp("store"))


def test_a_detection_cell_gives_a_row_for_each_detector_and_attacker(shared):
    settings, store = shared
    cell = Detection(
        **settings, detection={"rate": 0.1}, attacks=["random"], detectors=["seinspect", "quota"], leave_out=True
    )
    detector, quota = cell.run(store)
    assert (detector["detector"], quota["detector"], quota["attack"]) == ("seinspect", "quota", "random")
    assert detector["calls_to_detection"] < quota["calls_to_detection"] < 100


def test_a_watermark_cell_tells_a_marked_copy_from_innocent_models(shared):
    settings, store = shared
    [row] = Watermarking(
        **settings, budget=3000, copies={"model": "sasrec", "width": 32, "epochs": 20}, innocents=True, keys=200
    ).run(store)
    assert row["z"] > 3
    assert max(row["twin_accused_at_0.05"], row["unmarked_accused_at_0.05"]) < 0.1
