import numpy as np

from recwarden.studies.classifier import Stealing
from recwarden.studies.store import Store

from .generated import blots, strokes


def test_a_cell_gives_a_row_for_each_detector_and_mix(tmp_path):
    for name, count in {"train": 2500, "test": 200}.items():
        np.savez(tmp_path / name, **dict(zip("xy", strokes(count, count), strict=True)))
    np.savez(tmp_path / "others", x=(255 * blots(500)[:, 0]).byte().numpy(), y=np.zeros(500, int))
    files = {name: tmp_path / f"{name}.npz" for name in ("train", "test", "others")}
    detection = {"rate": 0.1, "volume": False, "horizon": 300, "global_rate": 1e-4}
    settings = {
        "held_out": 1500,
        "attacks": ["jbda"],
        "monitors": ["lightgbm"],
        "budget": 500,
        "account_queries": 250,
        "attackers": 3,
        "mixes": [0.4],
    }
    rows = Stealing(**files, **settings, detection=detection).run(Store(tmp_path / "store"))
    found = {(row["detector"], row["mix"]): row for row in rows}
    assert len(found) == 6
    for detector in "seinspect", "seinspect, lightgbm":
        assert found[detector, 1]["calls_to_detection"] < 30
    assert found["seinspect", 0.4]["detected_share"] == 1
    assert found["prada", 1]["accuracy_undefended"] > 0.9
    assert all(row["false_alarm_rate"] < 0.25 for row in rows)
