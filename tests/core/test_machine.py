import os

import psutil

from qiqc.core import machine


def test_the_machine_is_described_without_the_calls_that_windows_lacks(monkeypatch):
    monkeypatch.delenv("TF_NUM_INTRAOP_THREADS", raising=False)
    monkeypatch.delattr(os, "sysconf")
    monkeypatch.delattr(os, "sched_getaffinity")
    assert machine.cores() == os.cpu_count()
    assert machine.memory() == psutil.virtual_memory().total
