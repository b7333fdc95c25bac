import os
import threading
import time
from pathlib import Path

import pytest
import uvicorn

import recwarden
from recwarden.asgi import listen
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


@pytest.fixture(scope="session")
def guard_log():
    """A generated log with enough users to calibrate on."""
    return demo_log(users=1500, items=240)


@pytest.fixture(scope="session")
def guard_model_folder(guard_log, tmp_path_factory):
    folder = tmp_path_factory.mktemp("held-out-model")
    recwarden.train(guard_log, out=folder, width=32, epochs=5, dropout=0.1, learning_rate=0.01, holdout=0.4)
    return folder


@pytest.fixture(scope="session")
def guard_folder(guard_log, guard_model_folder, tmp_path_factory):
    """Calibrated to 2%, for lists of 30."""
    folder = tmp_path_factory.mktemp("guard")
    recwarden.fit_guard(guard_log, target=guard_model_folder, out=folder, k=30, rate=0.02, global_rate=1e-5)
    return folder


@pytest.fixture
def serve_asgi():
    """Runs an ASGI app under uvicorn in a thread, and gives its port."""
    running = []

    def start(app, **config):
        listener, _ = listen("127.0.0.1", 0)
        server = uvicorn.Server(
            uvicorn.Config(app, **{"log_level": "warning", "proxy_headers": False, "ws": "none"} | config)
        )
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        running.append((server, thread))
        port = listener.getsockname()[1]
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.005)
        return port

    yield start
    for server, _ in running:
        server.should_exit = True
    for _, thread in running:
        thread.join(30)
