"""Running the servers in `examples/servers`, each from a virtual environment of its own, and auditing them."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pytest

import recwarden

EXAMPLES = Path(__file__).parents[2] / "examples" / "servers"


def program(variable, name):
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to a virtual environment that has {name}")
    return Path(os.environ[variable]).absolute() / "bin" / name


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def fitted_example(folder):
    """A copy of the examples in `folder`, with the model fitted on a generated `log.csv` of walks around a ring."""
    shutil.copytree(EXAMPLES, folder, dirs_exist_ok=True)
    walks = np.cumsum(np.random.default_rng(0).integers([0] + [1] * 11, [80] + [4] * 11, (400, 12)), axis=1) % 80
    rows = [f"u{user},{item:03},{step}" for user, walk in enumerate(walks) for step, item in enumerate(walk)]
    (folder / "log.csv").write_text("\n".join(["user,item,timestamp", *rows]))
    subprocess.run([sys.executable, "fit.py", "log.csv"], cwd=folder, check=True)


@contextmanager
def running(command, folder, port, ready_path, **environment):
    output = folder / "server.log"
    with output.open("w") as file:
        server = subprocess.Popen(command, cwd=folder, env=os.environ | environment, stdout=file, stderr=file)
    try:
        for _ in range(1200):
            if server.poll() is not None or _is_ready(port, ready_path):
                break
            time.sleep(0.1)
        assert _is_ready(port, ready_path), output.read_text()
        yield
    finally:
        # BentoML's workers outlive a server that is killed outright.
        server.terminate()
        server.wait(60)


def _is_ready(port, path):
    connection = HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


def audit_matches_the_model_in_process(folder, description, usual_port, port):
    """Audit the server through the example's TOML file, and the same model as a Python function."""
    spec = folder / description
    spec.write_text(spec.read_text().replace(f":{usual_port}/", f":{port}/"))
    (folder / "direct.py").write_text(
        f"import runpy\nrecommend = runpy.run_path({str(folder / 'neighbours.py')!r})['Neighbours']().recommend\n"
    )
    settings = {"calls": [1500], "leaked": [0.1], "k": 20}
    served, direct = (
        recwarden.audit(folder / "log.csv", target=target, out=folder / name, **settings)
        for name, target in {"served": str(spec), "direct": f"{folder / 'direct.py'}:recommend"}.items()
    )
    assert served.target.ndcg_at_10 == direct.target.ndcg_at_10
    assert served.best.agreement_at_10 == pytest.approx(direct.best.agreement_at_10, abs=0.01)
    assert served.best.agreement_at_10 > 2 * served.floor.agreement_at_10
