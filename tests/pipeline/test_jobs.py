"""How many members are trained at a time when --jobs is not given."""

import pytest
from conftest import SMOKE

from qiqc.core import machine
from qiqc.pipeline.ensemble import Resources

GB = 10**9


class Chosen(Exception):
    pass


@pytest.fixture
def jobs(qiqc, data, monkeypatch):
    """The slots that a command would open on a machine of this description. Nothing is trained."""
    open_workers = Resources.open_workers

    def stop(*arguments):
        raise Chosen(open_workers(*arguments).slots)

    def choose(*options, cores=16, memory=64 * GB, gpus=()):
        monkeypatch.setattr(machine, "allowed_cores", lambda: cores)
        monkeypatch.setattr(machine, "free_memory", lambda: memory)
        monkeypatch.setattr(machine, "gpus", lambda: list(gpus))
        monkeypatch.setattr(Resources, "open_workers", stop)
        with pytest.raises(Chosen) as chosen:
            qiqc("train", "--data", data, *SMOKE, "--folds", 5, "--epochs", 500, *options)
        return chosen.value.args[0]

    return choose


def test_the_cores_the_members_and_the_memory_each_limit_the_jobs(jobs):
    assert jobs(cores=4) == 4
    assert jobs() == 5
    assert jobs(memory=7 * GB) == 3
    assert jobs(memory=GB) == 1


def test_gpus_and_the_option_come_first(jobs):
    assert jobs(gpus=["a", "b"]) == 2
    assert jobs("--jobs", 3, cores=1) == 3


def test_little_work_or_little_time_stays_in_one_process(jobs):
    assert jobs("--epochs", 2) == 1
    assert jobs("--time-budget", "60s") == 1
    assert jobs("--time-budget", "1h", cores=4) == 4


def test_a_containers_limit_counts_as_the_free_memory(monkeypatch, tmp_path):
    (tmp_path / "limited").write_text("1000\n")
    (tmp_path / "unlimited").write_text("max\n")
    monkeypatch.setattr(machine, "CONTAINER_MEMORY", [tmp_path / name for name in ("limited", "unlimited", "none")])
    assert machine.free_memory() == 1000
