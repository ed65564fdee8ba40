"""Fetch a checkpoint's files from Hugging Face, through its cache. A cached file needs no network."""

import os
import queue
import threading
import time
from pathlib import Path

from qiqc.core.errors import QiqcError
from qiqc.core.progress import log

ANSWER_SECONDS = 5.0  # a hub that takes longer over its first answer counts as unreachable
LONGEST_WAIT_SECONDS = 86_400
SILENCE_REMEMBERED_SECONDS = 60.0  # so that one command waits for a silent hub only once
TRUE_WORDS = ("1", "ON", "YES", "TRUE")  # as huggingface_hub reads its variables
NOT_FOUND = (401, 404)  # The hub answers 401 for a repository that is missing, or private.
NO_SUCH_FILE = (403, 404)  # Some mirrors answer 403.
ABSENT_FILES = ".absent"  # a folder of marks in a repository's cache

_silent_since: dict[str, float] = {}  # by the hub's address


class Unreachable(QiqcError):
    """A checkpoint is not on this machine, and cannot be fetched: downloads are off, or the hub or the cache fails."""


class Repository:
    """The files of one model on the hub.

    Args:
        name: Its id, such as "sentence-transformers/all-MiniLM-L6-v2".
        offline: Whether to use the cache alone. HF_HUB_OFFLINE has the same effect.
    """

    def __init__(self, name: str, offline: bool) -> None:
        from huggingface_hub import constants  # Unlike the client, this is quick to import.

        # Some mirrors' users set HF_HUB_ETAG_TIMEOUT to decades, which overflows the timer of the client's sockets.
        constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT_SECONDS)
        self.name = name
        self.endpoint: str = constants.ENDPOINT
        self.cache = Path(constants.HF_HUB_CACHE) / f"models--{name.replace('/', '--')}"
        self.offline = offline or constants.HF_HUB_OFFLINE or os.getenv("HF_HUB_OFFLINE", "").upper() in TRUE_WORDS
        self.answered = False

    def cached(self, file: str) -> Path | None:
        path = self.cache / "snapshots" / self._revision() / file
        return path if path.is_file() else None

    def required(self, file: str) -> Path:
        """The file, from the cache or else downloaded."""
        if path := self.cached(file):
            return path
        self._check_answer(file)
        try:
            return self._download(file)
        except Exception as error:  # The errors of the client and of its HTTP library share no narrower base.
            raise self._explained(error, file) from None

    def fetch_if_present(self, file: str, beside: str) -> None:
        """Download a file that the repository may lack. The cache remembers either answer.

        Args:
            file: Its path in the repository.
            beside: A file that the repository has. If the hub serves that and refuses this, this one is absent.
        """
        absence = self.cache / ABSENT_FILES / self._revision() / file
        if self.cached(file) or absence.exists():
            return
        self._check_answer(beside)
        try:
            self._download(file)
        except Exception as error:
            if _status(error) not in NO_SUCH_FILE:
                raise self._explained(error, file) from None
            absence.parent.mkdir(parents=True, exist_ok=True)
            absence.touch()

    def announce(self, what: str, files: list[str]) -> None:
        """Say that `what` is about to be downloaded, if any of its `files` is not cached."""
        missing = [file for file in files if not self.cached(file)]
        if missing:
            megabytes = sum(self._size(file) for file in missing) / 1e6
            notice = "Downloading %s (%.*f MB) from Hugging Face, once. None of your text leaves this machine."
            log.warning(notice, what, megabytes < 10, megabytes)

    def _revision(self) -> str:
        """The cached commit. Later files come from it too, so that a checkpoint never changes under a trained run."""
        reference = self.cache / "refs" / "main"
        return reference.read_text().strip() if reference.is_file() else "main"

    def _size(self, file: str) -> int:
        self._check_answer(file)
        try:
            return self._ask_size(file, timeout=None)
        except Exception as error:
            raise self._explained(error, file) from None

    def _download(self, file: str) -> Path:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(self.name, file, revision=self._revision()))

    def _check_answer(self, file: str) -> None:
        """Raise unless the hub answers soon. A download would retry for minutes."""
        if self.offline:
            raise self._unreachable("downloads are off (--offline or HF_HUB_OFFLINE)")
        if self.answered:
            return
        silence = self._unreachable(f"Hugging Face did not answer in {ANSWER_SECONDS:g} seconds")
        if time.monotonic() < _silent_since.get(self.endpoint, float("-inf")) + SILENCE_REMEMBERED_SECONDS:
            raise silence
        try:
            error = self._first_answer(file)
        except queue.Empty:
            _silent_since[self.endpoint] = time.monotonic()
            raise silence from None
        if error:
            raise self._explained(error, file)
        self.answered = True

    def _first_answer(self, file: str) -> Exception | None:
        """A thread asks, because a socket's timeout covers neither the look-up of a name nor its several addresses."""
        import huggingface_hub.file_download  # noqa: F401  The time to import it is not the hub's.

        answers: queue.SimpleQueue[Exception | None] = queue.SimpleQueue()

        def ask() -> None:
            try:
                self._ask_size(file, timeout=2 * ANSWER_SECONDS)
                answers.put(None)
            except Exception as error:
                answers.put(error)

        threading.Thread(target=ask, daemon=True).start()
        return answers.get(timeout=ANSWER_SECONDS)

    def _ask_size(self, file: str, timeout: float | None) -> int:
        from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url

        url = hf_hub_url(self.name, file, revision=self._revision())
        metadata = get_hf_file_metadata(url, timeout=timeout or constants.HF_HUB_ETAG_TIMEOUT)
        if metadata.commit_hash is None:
            raise ConnectionError("something else answered, such as a network's login page")
        return metadata.size or 0

    def _explained(self, error: Exception, file: str) -> QiqcError:
        from huggingface_hub import errors

        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        if isinstance(error, errors.GatedRepoError):
            return QiqcError(f"{self.name} is gated. Accept its terms on Hugging Face, and set HF_TOKEN.")
        if isinstance(error, errors.HFValidationError) or _status(error) in NOT_FOUND:
            return self._not_found(file)
        if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError | TimeoutError):
            return Unreachable(f"{self.name} could not be saved ({cause}). Set HF_HOME to another folder.")
        return self._unreachable(f"it could not be downloaded from Hugging Face ({cause})")

    def _not_found(self, file: str) -> QiqcError:
        return QiqcError(
            f"{self.name} is neither a folder nor a model on Hugging Face with a {file}. "
            "Check its spelling, and set HF_TOKEN if it is private."
        )

    def _unreachable(self, reason: str) -> Unreachable:
        return Unreachable(
            f"{self.name} is not on this machine, and {reason}. Run once with a network, or name a checkpoint's folder."
        )


def _status(error: BaseException) -> int | None:
    """The HTTP status that the client's `error`, or its cause, reports."""
    response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
    return getattr(response, "status_code", None)
