"""Members in other processes, on this machine's loopback alone."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
from conftest import LINEAR, QIQC, SMOKE

from qiqc.core import machine
from qiqc.models.training import Epoch
from qiqc.pipeline.cluster import Cluster
from qiqc.pipeline.search.pruning import Pruned, Pruner
from qiqc.pipeline.workers import Processes

RECIPE = [*SMOKE, "--folds", "3", "--epochs", "25", "--set", "train.patience=25"]


def assert_matches_a_serial_run(qiqc, data):
    qiqc("run", "--data", data, *RECIPE, "--work", "serial", "--probabilities", "serial.csv")
    np.testing.assert_allclose(*(pd.read_csv(name).probability for name in ("spread.csv", "serial.csv")), atol=1e-4)


def started(data, *options):
    arguments = [*QIQC, "run", "--data", str(data), *RECIPE, "--probabilities", "spread.csv", *options]
    return subprocess.Popen(
        arguments,
        stderr=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job passes on SIG_IGN
    )


def trainers_of(process):
    """Its worker processes, once one is training."""
    next(line for line in process.stderr if "epoch 2/" in line)
    return [child for child in psutil.Process(process.pid).children() if "popen_loky" in " ".join(child.cmdline())]


def test_a_dead_process_costs_only_its_member(qiqc, data):
    with started(data, "--jobs", "2") as process:
        trainers_of(process)[0].kill()
        log = process.stderr.read()
        assert "its process died" in log and "leaked" not in log and process.wait() == 0, log
    assert_matches_a_serial_run(qiqc, data)


def test_ctrl_c_leaves_no_process_behind(qiqc, data):
    with started(data, "--jobs", "2", "--epochs", "5000") as process:
        assert len(trainers_of(process)) == 2
        children = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, signal.SIGINT)
        assert "Traceback" not in process.stderr.read() and process.wait() == 130
    assert [
        child for child in psutil.wait_procs(children, timeout=5)[1] if child.status() != psutil.STATUS_ZOMBIE
    ] == []


def test_each_gpu_gets_a_process(monkeypatch):
    monkeypatch.setattr(machine, "gpus", lambda: ["GPU-a", "GPU-b"])
    assert [Processes(2).environment(slot)["CUDA_VISIBLE_DEVICES"] for slot in (0, 1)] == [
        "GPU-a",
        "GPU-b",
    ]


def test_a_step_that_every_slot_waits_for_gets_all_the_cores(monkeypatch, tmp_path):
    monkeypatch.setattr(machine, "cores", lambda: 6)
    monkeypatch.setattr(machine, "gpus", list)

    def threads(out):
        return os.environ["TF_NUM_INTRAOP_THREADS"]

    with contextlib.closing(Processes(3)) as workers, workers.undivided() as undivided:
        assert (workers.run(threads, {}, tmp_path), undivided.run(threads, {}, tmp_path)) == ("2", "6")


def test_a_process_that_grows_is_kept(tmp_path):
    def grow(megabytes, out):
        os.ballast = np.ones(megabytes * 10**6, np.uint8)
        time.sleep(0.6)  # loky looks at the memory once a second.
        return os.getpid()

    with contextlib.closing(Processes(1)) as workers:
        assert len({workers.run(partial(grow, size), {}, tmp_path) for size in (0, 400, 400, 0)}) == 1


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler and two workers, each in a folder of its own."""
    import distributed

    def dask(name, *arguments):
        (tmp_path / name).mkdir()
        loopback = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        command = [sys.executable, "-m", "dask", *arguments, *loopback, "--scheduler-file", tmp_path / "dask.json"]
        process = subprocess.Popen(command, cwd=tmp_path / name, stderr=subprocess.DEVNULL)
        stack.callback(process.wait)
        stack.callback(process.kill)
        return process

    with contextlib.ExitStack() as stack:
        scheduler = dask("scheduler", "scheduler", "--port", "0")
        options = "worker", "--no-nanny", "--nthreads", "1", "--local-directory", "."
        workers = [dask(name, *options, "--memory-limit", limit) for name, limit in (("one", "0"), ("two", "3e9"))]
        with distributed.Client(scheduler_file=tmp_path / "dask.json", timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            address = client.scheduler.address
        yield SimpleNamespace(address=address, scheduler=scheduler, workers=workers)


def busy_worker(process, folder):
    """Wait until the worker in this folder has finished an epoch of a member that it has not sent home yet."""
    while not list(folder.rglob("out/resume.npz")):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)


def test_a_cluster_survives_the_death_of_a_busy_worker(qiqc, data, cluster, tmp_path):
    with started(data, "--cluster", cluster.address) as process:
        busy_worker(process, tmp_path / "one")
        cluster.workers[0].kill()
        log = process.stderr.read()
        assert process.wait() == 0 and "2 member(s) at a time" in log, log
    assert list((tmp_path / "one").rglob("out/resume.npz"))  # A worker that finishes its member leaves nothing.
    assert log.count("may use only 3.0 GB") == 1
    assert_matches_a_serial_run(qiqc, data)


def test_the_death_of_the_scheduler_is_named(data, cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with started(data, "--cluster", cluster.address, "--epochs", "5000") as process:
        busy_worker(process, tmp_path / "one")
        cluster.scheduler.kill()
        log = process.stderr.read()
        assert process.wait() == 1 and "scheduler at" in log and "worker died" not in log and "Traceback" not in log, (
            log
        )


def searched_values(qiqc, data, *options):
    """By the value of `c`, since trials that run side by side may be drawn in another order."""
    Path("space.toml").write_text("c = [0.01, 0.1, 3]")
    result = qiqc("search", "--data", data, *LINEAR, "--space", "space.toml", "--json", *options).json
    return {trial["settings"].get("c"): trial["value"] for trial in result["models"][0]["trials"]}


def test_a_search_scores_alike_in_processes_on_a_cluster_and_alone(qiqc, data, cluster):
    alone = searched_values(qiqc, data)
    assert len(alone) == 4
    assert searched_values(qiqc, data, "--jobs", "2", "--work", "jobs") == pytest.approx(alone)
    assert searched_values(qiqc, data, "--cluster", cluster.address, "--work", "dask") == pytest.approx(alone)

    def lagging_trial(out):
        Pruner([[(1.0, 0.1)]] * 4)([Epoch(epoch=1, loss=0, rows=1, seconds=1, valid_loss=0.9, ap=0)], 2)

    for workers in Processes(2), Cluster(cluster.address, None):
        with contextlib.closing(workers), pytest.raises(Pruned) as raised:
            workers.run(lagging_trial, {}, data)
        assert raised.value.args == ([(0.5, 0.9)],)
