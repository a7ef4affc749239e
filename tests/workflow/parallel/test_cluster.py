"""A real Dask scheduler and workers, each a process of its own, on the loopback address."""

import json
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sample_work import wait_for

distributed = pytest.importorskip("distributed")

LOCAL_ONLY = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def cluster(tmp_path_factory):
    """A client and the workers' processes. They run in a folder that has no data."""
    folder, processes = tmp_path_factory.mktemp("cluster"), []

    def start(*words):
        command = [sys.executable, "-m", "dask", *words, *LOCAL_ONLY, "--scheduler-file", "scheduler.json"]
        environment = {**os.environ, "DASK_TEMPORARY_DIRECTORY": str(folder)}
        processes.append(subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL))
        return processes[-1]

    try:
        start("scheduler", "--port", "0")
        found = folder / "scheduler.json"
        workers = [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
        wait_for(lambda: found.exists() and found.read_text().rstrip().endswith("}"))
        with distributed.Client(json.loads(found.read_text())["address"], set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield client, workers
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture
def model(run):
    x, noise = np.random.default_rng(7).normal(size=(2, 40))
    pd.DataFrame({"x": x, "y": x + noise}).to_csv("d.csv", index=False)
    Path("m.bcm").write_text('data("d.csv")\ny ~ dnorm(b * standardize(x), s); b ~ dnorm(0, 1); s ~ dexp(1)')


def test_a_cluster_that_loses_a_worker_gives_the_table_of_the_local_pool(run, model, cluster):
    client, workers = cluster
    line = "compare m.bcm --criterion kfold --folds 40 --pointwise --format csv"
    kept, done_at_the_kill = Path("results/.pieces").absolute(), []

    def kill_one():
        wait_for(lambda: len(list(kept.glob("*/*.zip"))) >= 4)
        workers[0].kill()
        done_at_the_kill.append(len(list(kept.glob("*/*.zip"))))

    killer = threading.Thread(target=kill_one)
    killer.start()
    remote = run(f"{line} --scheduler {client.scheduler.address}")
    killer.join()
    assert done_at_the_kill[0] < 40 and len(client.nthreads()) == 1
    assert remote.stdout == run(f"{line} --workers 2 --out local").stdout

    client.run(exec, "import bcm.workflow.parallel.cluster as it; it.__version__ = '0.0.1'")
    refused = run(f"{line} --seed 2 --scheduler {client.scheduler.address}", status=1)
    assert "has bcm 0.0.1" in refused.stderr


def test_an_address_with_no_scheduler_is_explained(run, model, monkeypatch):
    monkeypatch.setattr("bcm.workflow.parallel.cluster.SECONDS_TO_CONNECT", 0.2)
    line = "compare m.bcm --criterion kfold --scheduler"
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unheard.getsockname()[1]}"
        assert f"no Dask scheduler answers at {address}" in run(f"{line} {address}", status=1).stderr
    assert "cannot use the address" in run(f"{line} tcp://127.0.0.1:port", status=2).stderr
