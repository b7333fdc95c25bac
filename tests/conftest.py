import os
from pathlib import Path

import pytest

import recwarden
from recwarden.data.demo import demo_log


@pytest.fixture(scope="session")
def tiny_log():
    """A generated log of 300 users and 120 items."""
    return demo_log(users=300, items=120)


@pytest.fixture(scope="session")
def tiny_log_file(tiny_log, tmp_path_factory):
    path = tmp_path_factory.mktemp("log") / "tiny.seq"
    path.write_text("".join(f"{user} {' '.join(items)}\n" for user, items in tiny_log.to_dict().items()))
    return path


@pytest.fixture(scope="session")
def tiny_model_folder(tiny_log, tmp_path_factory):
    """A small SASRec trained on `tiny_log`."""
    folder = tmp_path_factory.mktemp("model")
    recwarden.train(tiny_log, out=folder, width=32, epochs=6, dropout=0.1, learning_rate=0.01)
    return folder


@pytest.fixture(scope="session")
def data_folder():
    if "RECWARDEN_DATA" not in os.environ:
        pytest.skip("RECWARDEN_DATA does not name a folder of real data")
    return Path(os.environ["RECWARDEN_DATA"])
