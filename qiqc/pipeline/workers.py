"""Where members are trained: in this process, or in one process for each GPU or share of the cores."""

import logging
import math
import os
import queue
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path
from typing import Any, Protocol

from qiqc.core import machine
from qiqc.core.errors import WorkerLost
from qiqc.core.progress import log, show_progress

ATTEMPTS = 3
THREAD_VARIABLES = ("TF_NUM_INTRAOP_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")

type Folders = dict[str, Path]
type Step[Summary] = Callable[..., Summary]  # takes its input folders and `out` by keyword


class Workers(Protocol):
    slots: int  # how many steps may run at a time

    def run[Summary](self, step: Step[Summary], folders: Folders, out: Path) -> Summary: ...

    def undivided(self) -> AbstractContextManager["Workers"]:
        """Where to run a step that every slot is waiting for."""

    def close(self) -> None: ...


class ThisProcess:
    slots = 1

    def run[Summary](self, step: Step[Summary], folders: Folders, out: Path) -> Summary:
        return step(**folders, out=out)

    def undivided(self) -> AbstractContextManager[Workers]:
        return nullcontext(self)

    def close(self) -> None:
        pass


class Processes:
    """A pool of one process for each slot, so that each has its own environment and dies alone."""

    def __init__(self, slots: int) -> None:
        self.slots = slots
        self._closed = False
        self._pools: dict[int, Any] = {}
        self._undivided: list[Processes] = []
        self._free_slots: queue.SimpleQueue[int] = queue.SimpleQueue()
        for slot in range(slots):
            self._free_slots.put(slot)

    def environment(self, slot: int) -> dict[str, str]:
        threads = max(1, machine.cores() // self.slots)
        environment = dict.fromkeys(THREAD_VARIABLES, str(threads))
        if gpus := machine.gpus():
            environment["CUDA_VISIBLE_DEVICES"] = gpus[slot % len(gpus)]
        return environment

    def run[Summary](self, step: Step[Summary], folders: Folders, out: Path) -> Summary:
        from joblib.externals import loky

        slot = self._free_slots.get()
        try:
            if self._closed:
                raise KeyboardInterrupt
            if slot not in self._pools:
                self._pools[slot] = loky.ProcessPoolExecutor(
                    1,
                    initializer=_start_worker,
                    initargs=(os.getpid(), log.getEffectiveLevel()),
                    env=self.environment(slot),
                )
            return self._pools[slot].submit(step, **folders, out=out).result()
        except loky.BrokenProcessPool as error:
            del self._pools[slot]
            raise WorkerLost("its process died") from error
        finally:
            self._free_slots.put(slot)

    def undivided(self) -> AbstractContextManager[Workers]:
        """One more process, with all the cores. A GPU's memory has room only for its own slot's process."""
        if machine.gpus() or self._closed:
            return nullcontext(self)
        whole = Processes(1)
        self._undivided.append(whole)
        return closing(whole)

    def close(self) -> None:
        self._closed = True
        for whole in self._undivided:
            whole.close()
        for pool in list(self._pools.values()):
            pool.shutdown(kill_workers=True)


def _start_worker(parent: int, log_level: int) -> None:
    from joblib.externals.loky import process_executor
    from tqdm import tqdm

    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    # loky restarts a worker that has grown by 300 MB, as one does by importing TensorFlow. It has no setting for that.
    process_executor._MAX_MEMORY_LEAK_SIZE = math.inf
    # The lock that tqdm makes by itself is a semaphore, which Python would report as leaked by a killed process.
    tqdm.set_lock(threading.RLock())
    # Ctrl-C reaches the parent too, and the parent ends its workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=leave_with_parent, daemon=True).start()
    if log_level <= logging.INFO:
        show_progress(bars=False)


def in_each_slot[Turn](
    slots: int, next_turn: Callable[[], Turn | None], take_turn: Callable[[Turn], None], stop: Callable[[], None]
) -> None:
    """Take turns in `slots` threads until there is none left. If one fails, `stop` must end the others' work."""
    failed = threading.Event()

    def work() -> None:
        while not failed.is_set() and (turn := next_turn()):
            take_turn(turn)

    if slots == 1:
        work()  # in the main thread, which Ctrl-C interrupts
        return
    with ThreadPoolExecutor(slots) as pool:
        try:
            for thread in as_completed([pool.submit(work) for _ in range(slots)]):
                thread.result()
        except BaseException:
            failed.set()
            stop()
            raise


def run_with_retries[Summary](
    workers: Workers, title: str, step: Step[Summary], folders: Folders, out: Path
) -> Summary:
    for _ in range(ATTEMPTS):
        try:
            return workers.run(step, folders, out)
        except WorkerLost as error:
            log.warning("%s: %s", title, error)
    raise WorkerLost(f"{title} lost its worker {ATTEMPTS} times. If memory ran out, use fewer --jobs.")
