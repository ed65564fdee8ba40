"""Train members on a Dask cluster, whose workers need not share a filesystem with the client."""

import concurrent.futures
import logging
import tempfile
import threading
from collections import Counter
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from qiqc.core.cache import MANIFEST, RESUME_FILE
from qiqc.core.code import package_digest
from qiqc.core.errors import Interrupted, QiqcError, WorkerLost
from qiqc.core.progress import log
from qiqc.pipeline.workers import Folders, Step, Workers
from qiqc.stages.artifacts.prepared import TABLE

try:
    import distributed
except ImportError:
    raise QiqcError("--cluster needs the `cluster` extra. In qiqc's checkout, run: pip install '.[cluster]'") from None

type Files = dict[str, bytes]
WAIT_SECONDS = 10  # for the scheduler, and for its first worker
KEPT_AT_HOME = (TABLE, MANIFEST)  # no worker needs the texts as they were typed
# Dask pauses a worker at 80% of its limit, and a member of the competition's size takes 3 GB.
LEAST_MEMORY_LIMIT = 4e9


class Cluster:
    def __init__(self, address: str, jobs: int | None) -> None:
        self._address = address
        self._sent: dict[Path, Any] = {}  # each folder's future, whose files every worker holds
        self._busy: list[str] = []  # a worker's address for each step that it runs
        self._lock = threading.Lock()
        for logger in "distributed", "distributed.client":  # Dask gives the second a level of its own.
            logging.getLogger(logger).setLevel(logging.CRITICAL)
        try:
            self._client = distributed.Client(address, timeout=WAIT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise QiqcError(f"--cluster {address}: no Dask scheduler answers ({error}). Check the address.") from None
        try:
            workers = self._check_workers()
        except QiqcError:
            self.close()
            raise
        self.slots = min(jobs or workers, workers)
        log.info("cluster: %d member(s) at a time", self.slots)

    def _check_workers(self) -> int:
        """Refuse workers that would give another result or run out of memory, and count them."""
        try:
            self._client.wait_for_workers(1, timeout=WAIT_SECONDS)
        except TimeoutError:
            raise QiqcError(
                f"--cluster {self._address} has no workers. Start some with "
                f"`dask worker {self._address} --nthreads 1 --memory-limit 0`."
            ) from None

        # This is sent by value, so that it also runs where qiqc is missing.
        def describe(dask_worker: Any) -> tuple[str | None, int | None, list[str]]:
            limit = dask_worker.memory_manager.memory_limit
            try:
                from qiqc.core import code, machine
            except ImportError:
                return None, limit, []
            return code.package_digest(), limit, [f"GPU {gpu} of {dask_worker.ip}" for gpu in machine.gpus()[:1]]

        workers = self._client.run(describe)
        for worker, (digest, memory_limit, _) in workers.items():
            # A result is cached under the digest of this code, so it must come from this code.
            if digest != package_digest():
                raise QiqcError(
                    f"Worker {worker} does not have this version of qiqc. Install the same one on every worker."
                )
            if memory_limit and memory_limit < LEAST_MEMORY_LIMIT:
                log.warning(
                    "cluster: worker %s may use only %.1f GB, so Dask may pause or kill it. "
                    "Start it with --memory-limit 0.",
                    worker,
                    memory_limit / 1e9,
                )
        for gpu, users in Counter(gpu for _, _, gpus in workers.values() for gpu in gpus).items():
            if users > 1:
                log.warning("cluster: %d workers share %s. Give each its own with CUDA_VISIBLE_DEVICES.", users, gpu)
        return len(workers)

    def run[Summary](self, step: Step[Summary], folders: Folders, out: Path) -> Summary:
        try:
            summary, files = self._run_on_a_worker(step, folders)
        except Exception as error:
            # Dask reports a lost scheduler as a closed connection, a cancelled future or a plain Exception.
            if not self._scheduler_answers():
                raise Interrupted(
                    f"The Dask scheduler at {self._address} stopped answering. Start it again and repeat the "
                    "command: finished members are kept."
                ) from None
            if isinstance(error, distributed.KilledWorker | concurrent.futures.CancelledError):
                raise WorkerLost("its worker died") from error
            raise
        _unpack(files, out)
        return summary

    def _run_on_a_worker[Summary](self, step: Step[Summary], folders: Folders) -> tuple[Summary, Files]:
        with self._lock:
            try:
                self._client.wait_for_workers(1, timeout=WAIT_SECONDS)
            except TimeoutError:
                raise WorkerLost("the cluster has no workers left") from None
            inputs = {name: self._send(folder) for name, folder in folders.items()}
            worker = min(self._client.nthreads(), key=self._busy.count)
            self._busy.append(worker)
        try:
            # If the worker dies, Dask itself moves the step to another.
            future = self._client.submit(
                _run_there, step, inputs, workers=[worker], allow_other_workers=True, pure=False
            )
            return future.result()
        finally:
            self._busy.remove(worker)

    def _send(self, folder: Path) -> Any:
        if folder not in self._sent or self._sent[folder].status != "finished":
            files = {path.name: path.read_bytes() for path in folder.iterdir() if path.name not in KEPT_AT_HOME}
            self._sent[folder] = self._client.scatter([files], broadcast=True, hash=False)[0]
        return self._sent[folder]

    def _scheduler_answers(self) -> bool:
        if self._client.status != "running":
            return False
        try:
            self._client.nthreads()
        except OSError:
            return False
        return True

    def undivided(self) -> AbstractContextManager[Workers]:
        return nullcontext(self)

    def close(self) -> None:
        self._client.close()


def _unpack(files: Files, folder: Path) -> None:
    for name, content in files.items():
        (folder / Path(name).name).write_bytes(content)


def _run_there[Summary](step: Step[Summary], inputs: dict[str, Files]) -> tuple[Summary, Files]:
    """Unpack the inputs that the worker holds into a scratch folder, and send back what the step wrote."""
    with tempfile.TemporaryDirectory(dir=distributed.get_worker().local_directory) as scratch:
        folders = {name: Path(scratch, name) for name in (*inputs, "out")}
        for name, folder in folders.items():
            folder.mkdir()
            _unpack(inputs.get(name, {}), folder)
        summary = step(**folders)
        written = {path.name: path.read_bytes() for path in folders["out"].iterdir() if path.name != RESUME_FILE}
        return summary, written
