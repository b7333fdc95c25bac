import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import distributed

import recwarden


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def kill(worker):
    """With the cell that it started, as when a node is lost."""
    with suppress(ProcessLookupError):
        os.killpg(worker.pid, signal.SIGKILL)
    worker.wait()


def test_a_study_finishes_on_a_cluster_that_loses_a_worker_midway(study, tmp_path):
    path, started = study("[settings]\nwaits = true\n[grid]\na = [1, 2, 3, 4]\nb = [10]"), tmp_path / "started"
    started.touch()
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with distributed.LocalCluster(n_workers=0, **local) as cluster, ThreadPoolExecutor(1) as pool, ExitStack() as stack:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--no-nanny"]
        command += ["--nthreads=1", "--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", "--no-dashboard"]
        workers = [subprocess.Popen(command, start_new_session=True, cwd=tmp_path) for _ in range(2)]
        for worker in workers:
            stack.callback(kill, worker)
        wait_for(lambda: len(cluster.scheduler.workers) == 2)
        running = pool.submit(recwarden.sweep, path, out=tmp_path / "out", scheduler=cluster.scheduler_address)
        wait_for(lambda: all(f" {worker.pid}\n" in started.read_text() for worker in workers))
        kill(workers[0])
        (tmp_path / "go").touch()
        result = running.result(timeout=120)
    assert (result.failures, [row["product"] for row in result.rows]) == ([], [10, 20, 30, 40])
    assert len(started.read_text().splitlines()) == 5
