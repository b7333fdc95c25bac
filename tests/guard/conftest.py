import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

import recwarden
from recwarden import GuardMiddleware
from recwarden.data.splits import hold_out
from recwarden.serving.app import make_app

from ..clients import eventually, send
from ..counterparts.example_servers import free_ports


@pytest.fixture(scope="session")
def model(guard_model_folder):
    return recwarden.load(guard_model_folder)


@pytest.fixture(scope="session")
def honest(guard_log):
    """The histories of users whom neither the model nor the features have seen."""
    return guard_log.catalogue.decode(hold_out(guard_log.histories, 0.4)[1])


@pytest.fixture(scope="session")
def junk(guard_log):
    """A history of uniform items, as the attack `random` grows."""
    return np.random.default_rng(0).choice(guard_log.catalogue.ids, 200).tolist()


class Front:
    """A running guard, as its clients and its operator see it."""

    def __init__(self, port, admin_url, folder):
        self.port, self.admin_port = port, int(admin_url.rpartition(":")[2])
        self.token = (folder / "admin.token").read_text().strip()

    def ask(self, account, history, k=30):
        return send(self.port, "/recommend", {"histories": [history], "k": k}, {"X-Account": account})

    def walk(self, account, history):
        return [self.ask(account, history[:end]).status for end in range(1, len(history) + 1)]

    def admin(self, path, method="GET"):
        return send(self.admin_port, path, None, {"Authorization": f"Bearer {self.token}"}, method)

    def flagged(self):
        return {flag["account"]: flag for flag in self.admin("/flags").json["flags"]}

    def metric(self, name):
        return float(re.search(rf"^recwarden_{re.escape(name)} (\S+)", self.admin("/metrics").body.decode(), re.M)[1])


@pytest.fixture
def guarded(guard_folder, model, serve_asgi):
    """Starts the middleware around `recwarden serve`'s app, or around `app`."""

    def start(app=None, accounts=None, folder=guard_folder, **settings):
        accounts = {"header": "X-Account", "public": True} | (accounts or {})
        app = app or make_app(model.catalogue, model.top_k)
        middleware = GuardMiddleware(app, folder, accounts=accounts, admin={"port": 0}, **settings)
        front = Front(serve_asgi(middleware), middleware.admin_url, folder)
        front.guard = middleware.guard
        return front

    return start


@pytest.fixture
def proxied(guard_folder, tmp_path):
    """Starts `recwarden guard serve` as a process of its own."""
    processes = []

    def start(upstream, *options, config=""):
        # Replicas on one machine each have a folder of their own.
        folder = shutil.copytree(guard_folder, tmp_path / f"guard-{len(processes)}")
        (folder / "guard.toml").write_text(f'{config}\n[accounts]\nheader = "X-Account"\npublic = true\n')
        command = [
            sys.executable,
            "-m",
            "recwarden",
            "guard",
            "serve",
            "--guard",
            folder,
            "--port",
            "0",
            "--admin-port",
            "0",
        ]
        with (log := folder / "log").open("w") as errors:
            process = subprocess.Popen(
                [*command, "--upstream", f"http://127.0.0.1:{upstream}", *options],
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )
        processes.append(process)
        with process.stdout:
            line = process.stdout.readline()
        assert line, log.read_text()
        started = eventually(lambda: re.search(r'.*"started".*\n', log.read_text()))
        front = Front(int(line.rpartition(":")[2]), json.loads(started[0])["admin"], folder)
        front.process, front.log = process, log
        return front

    yield start
    for process in processes:
        process.terminate()
        process.wait(30)


@pytest.fixture
def redis(tmp_path):
    """A real Redis that keeps nothing on disk. It can be killed and started again."""
    if not shutil.which("redis-server"):
        pytest.skip("needs redis-server")
    from redis import ConnectionError, Redis

    [port] = free_ports(1)
    server = SimpleNamespace(url=f"redis://127.0.0.1:{port}/0", client=Redis("127.0.0.1", port, retry=None))

    def answers():
        try:
            return server.client.ping()
        except ConnectionError:
            return False

    def start():
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--logfile", os.devnull]
        server.process = subprocess.Popen(command, cwd=tmp_path)
        eventually(answers)

    def kill():
        server.process.kill()
        server.process.wait()

    server.start, server.kill = start, kill
    start()
    with closing(server.client):
        yield server
    kill()
