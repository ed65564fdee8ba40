"""Train members on a Dask cluster, whose workers need not share a filesystem with the client."""

import concurrent.futures
import logging
import tempfile
import threading
from pathlib import Path
from typing import Any

from qiqc.core.cache import CHECKPOINT, code_digest
from qiqc.core.errors import QiqcError, WorkerLost
from qiqc.core.progress import log
from qiqc.pipeline.workers import Task

try:
    import distributed
except ImportError:
    raise QiqcError("--cluster needs the `cluster` extra. In qiqc's checkout, run: pip install '.[cluster]'") from None

Files = dict[str, bytes]
ALL_CODE = "**/*.py"
WAIT = 10  # seconds, for the scheduler and for its first worker
UNNEEDED = ("rows.arrow", "manifest.json")  # the texts as typed stay at home


class Cluster:
    def __init__(self, address: str, jobs: int | None) -> None:
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        try:
            self.client = distributed.Client(address, timeout=WAIT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise QiqcError(f"--cluster {address}: no Dask scheduler answers ({error}). Check the address.") from None
        try:
            self.slots = min(jobs or 1 << 30, len(self.check_workers(address)))
        except QiqcError:
            self.close()
            raise
        self.sent: dict[Path, Any] = {}  # folder -> the future of its files, which every worker holds
        self.busy: list[str] = []
        self.lock = threading.Lock()
        log.info("cluster: %d member(s) at a time", self.slots)

    def check_workers(self, address: str) -> list[str]:
        try:
            self.client.wait_for_workers(1, timeout=WAIT)
        except TimeoutError:
            raise QiqcError(f"--cluster {address} has no workers. Start some with `dask worker {address}`.") from None

        def code() -> str | None:  # sent by value, so that it runs where qiqc is missing
            try:
                from qiqc.core.cache import code_digest
            except ImportError:
                return None
            return code_digest(ALL_CODE)

        # A result is cached under this code's digest, so it must have come from this code.
        digests = self.client.run(code)
        if others := [worker for worker, digest in digests.items() if digest != code_digest(ALL_CODE)]:
            raise QiqcError(
                f"Worker {others[0]} does not have this version of qiqc. Install the same one on every worker."
            )
        return list(digests)

    def run(self, task: Task, folders: dict[str, Path], out: Path) -> dict[str, Any]:
        with self.lock:
            try:
                self.client.wait_for_workers(1, timeout=WAIT)
            except TimeoutError:
                raise WorkerLost("the cluster has no workers left") from None
            for folder in folders.values():
                if folder not in self.sent or self.sent[folder].status != "finished":
                    files = {path.name: path.read_bytes() for path in folder.iterdir() if path.name not in UNNEEDED}
                    self.sent[folder] = self.client.scatter([files], broadcast=True, hash=False)[0]
            inputs = {name: self.sent[folder] for name, folder in folders.items()}
            worker = min(self.client.nthreads(), key=self.busy.count)
            self.busy.append(worker)
        try:
            # If the worker dies, Dask itself moves the member to another.
            future = self.client.submit(
                _run_there, task, inputs, workers=[worker], allow_other_workers=True, pure=False
            )
            summary, files = future.result()
        except (distributed.KilledWorker, concurrent.futures.CancelledError) as error:
            raise WorkerLost("its worker died") from error
        finally:
            self.busy.remove(worker)
        _unpack(files, out)
        return dict(summary)

    def close(self) -> None:
        self.client.close()


def _unpack(files: Files, folder: Path) -> None:
    for name, content in files.items():
        (folder / Path(name).name).write_bytes(content)


def _run_there(task: Task, inputs: dict[str, Files]) -> tuple[dict[str, Any], Files]:
    """Unpack the inputs that the worker holds into a scratch folder, and send back what the task wrote."""
    with tempfile.TemporaryDirectory(dir=distributed.get_worker().local_directory) as scratch:
        folders = {name: Path(scratch, name) for name in (*inputs, "out")}
        for name, folder in folders.items():
            folder.mkdir()
            _unpack(inputs.get(name, {}), folder)
        summary = task(**folders)
        return summary, {path.name: path.read_bytes() for path in folders["out"].iterdir() if path.name != CHECKPOINT}
