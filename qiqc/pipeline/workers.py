"""Where members are trained: in this process, or in one process for each GPU or share of the cores."""

import contextlib
import logging
import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Protocol

from qiqc.core import machine
from qiqc.core.errors import QiqcError, WorkerLost
from qiqc.core.progress import log, show_progress

Task = Callable[..., dict[str, Any]]  # takes its input folders and `out` by name, and returns a summary
ATTEMPTS = 3


class Workers(Protocol):
    slots: int

    def run(self, task: Task, folders: dict[str, Path], out: Path) -> dict[str, Any]: ...

    def close(self) -> None: ...


class ThisProcess:
    slots = 1

    def run(self, task: Task, folders: dict[str, Path], out: Path) -> dict[str, Any]:
        return task(**folders, out=out)

    def close(self) -> None:
        pass


class Processes:
    """A pool of one for each slot, so that each has its own environment and dies alone."""

    def __init__(self, slots: int) -> None:
        self.slots, self.closed = slots, False
        self.pools: dict[int, Any] = {}
        self.free: queue.SimpleQueue[int] = queue.SimpleQueue()
        for slot in range(slots):
            self.free.put(slot)

    def environment(self, slot: int) -> dict[str, str]:
        share, gpus = str(max(1, machine.cores() // self.slots)), machine.gpus()
        threads = dict.fromkeys(("TF_NUM_INTRAOP_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), share)
        return threads | ({"CUDA_VISIBLE_DEVICES": gpus[slot % len(gpus)]} if gpus else {})

    def run(self, task: Task, folders: dict[str, Path], out: Path) -> dict[str, Any]:
        from joblib.externals import loky

        slot = self.free.get()
        try:
            if self.closed:
                raise KeyboardInterrupt
            if slot not in self.pools:
                self.pools[slot] = loky.ProcessPoolExecutor(
                    1,
                    initializer=_start_worker,
                    initargs=(os.getpid(), log.getEffectiveLevel()),
                    env=self.environment(slot),
                )
            return dict(self.pools[slot].submit(task, **folders, out=out).result())
        except loky.BrokenProcessPool as error:
            del self.pools[slot]
            raise WorkerLost("its process died") from error
        finally:
            self.free.put(slot)

    def close(self) -> None:
        self.closed = True
        for pool in list(self.pools.values()):
            pool.shutdown(kill_workers=True)


def _start_worker(parent: int, level: int) -> None:
    from tqdm import tqdm

    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    tqdm.set_lock(threading.RLock())  # its own lock is a semaphore, which a killed process would be said to leak
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which ends its workers
    threading.Thread(target=leave_with_parent, daemon=True).start()
    if level <= logging.INFO:
        show_progress(bars=False)


@contextlib.contextmanager
def open_workers(jobs: int | None, cluster: str | None, networks: int) -> Iterator[Workers]:
    """`networks` is how many there are to train. One never needs a process of its own."""
    if jobs is not None and jobs < 1:
        raise QiqcError(f"--jobs {jobs}: give 1 or more.")
    workers: Workers
    if cluster:
        from qiqc.pipeline.cluster import Cluster

        workers = Cluster(cluster, jobs)
    else:
        slots = min(jobs or default_jobs(), networks)
        workers = Processes(slots) if slots > 1 else ThisProcess()
    try:
        yield workers
    finally:
        workers.close()


def default_jobs() -> int:
    return max(1, len(machine.gpus()))


def run_with_retries(workers: Workers, title: str, task: Task, folders: dict[str, Path], out: Path) -> dict[str, Any]:
    for _ in range(ATTEMPTS):
        try:
            return workers.run(task, folders, out)
        except WorkerLost as error:
            log.warning("%s: %s", title, error)
    raise WorkerLost(f"{title} lost its worker {ATTEMPTS} times. If memory ran out, use fewer --jobs.")
