"""Artifacts on disk, found by what they were made from.

work/<stage>/<key>/            a published entry: its files and manifest.json, never edited
work/<stage>/<key>.building/   work in progress, guarded by <key>.lock
"""

import contextlib
import functools
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from qiqc.core.checksummed import read_checksummed, write_checksummed
from qiqc.core.code import CodeIndex, package_index
from qiqc.core.digests import KEY_LENGTH, digest_of, file_digest
from qiqc.core.errors import QiqcError
from qiqc.core.files import restrict
from qiqc.core.machine import library_versions
from qiqc.core.manifest import FORMAT, Manifest, Recipe
from qiqc.core.progress import log
from qiqc.core.records import Record

MANIFEST = "manifest.json"
RESUME_FILE = "resume.npz"  # the one file that outlives an interrupted build
DIGESTS = ".digests"
RUNNING = ".running"
SMALL_FILE = 1 << 22  # bytes; a smaller file is quicker to read again than to look up
CLOCK_TICK = 0.05  # seconds; a file that changed more recently could change again with the same times


@dataclass(frozen=True)
class Entry:
    path: Path
    manifest: Manifest
    cached: bool = True  # False if this command built it

    @property
    def key(self) -> str:
        return self.path.name

    @property
    def digest(self) -> str:
        """Of its content, whatever it was made from."""
        return digest_of(self.manifest.files)


class Cache:
    def __init__(self, root: Path) -> None:
        if root.exists() and not root.is_dir():
            raise QiqcError(f"--work {root} is a file. Name a folder for the artifacts.")
        self.root = root.absolute()

    def digest(self, path: Path) -> str:
        """A file's content digest. A large file's is remembered for as long as its stat holds."""
        status = path.stat()
        if status.st_size < SMALL_FILE or time.time() - status.st_ctime < CLOCK_TICK:
            return file_digest(path)
        note = self.root / DIGESTS / f"{digest_of(_identity(path))}.json"
        if remembered := read_checksummed(note):
            return str(remembered["digest"])
        digest = file_digest(path)
        write_checksummed(note, {"digest": digest})
        return digest

    def code_digest(self, function: Callable[..., object]) -> str:
        """Of the module that defines `function`, and of every module that it imports."""
        return self._code.digest(function.__module__)

    @functools.cached_property
    def _code(self) -> CodeIndex:
        return package_index(self.root / DIGESTS)

    def open(self, stage: str, key: str) -> Entry | None:
        """The published entry, if it is there and every file is as it was written."""
        entry = read_entry(self.root / stage / key)
        if entry is None:
            return None
        for name, digest in entry.manifest.files.items():
            if not (entry.path / name).is_file() or self.digest(entry.path / name) != digest:
                return None
        restrict(entry.path)
        return entry

    def entries(self, stage: str) -> list[Entry]:
        """A stage's entries, oldest first, with their files unchecked."""
        found = map(read_entry, self.root.glob(f"{stage}/{'?' * KEY_LENGTH}"))
        return sorted(filter(None, found), key=lambda entry: entry.manifest.created)

    def find(self, stage: str, digest: str) -> Entry | None:
        """A whole entry with this content, under whichever key."""
        opened = (self.open(stage, entry.key) for entry in self.entries(stage) if entry.digest == digest)
        return next(filter(None, opened), None)

    def fetch[Summary: Record](
        self, recipe: Recipe, build: Callable[[Path], Summary], reusable: Callable[[Summary], bool] = lambda _: True
    ) -> Entry:
        """The recipe's entry, built if it is missing.

        Args:
            recipe: What the entry is made from.
            build: Fills the folder that it is given, and returns a summary for the manifest.
            reusable: Judges that summary. An entry that fails gets a key that no recipe will ask for again.
        """
        if entry := self.open(recipe.stage, recipe.key):
            return entry
        path = self.root / recipe.stage / recipe.key
        with locked(path.with_suffix(".lock"), f"{recipe.title}: waiting for another run to build it"):
            if entry := self.open(recipe.stage, recipe.key):
                return entry
            if path.exists():
                log.warning("%s: %s is damaged, so it is rebuilt", recipe.title, path)
                path.rename(path.with_suffix(f".damaged-{uuid.uuid4().hex[:8]}"))
            else:
                log.info("%s: %s", recipe.title, self._reason_for(recipe))
            with _scratch(path.with_suffix(".building")) as folder:
                started = time.monotonic()
                summary = build(folder)
                key = recipe.key if reusable(summary) else uuid.uuid4().hex[:KEY_LENGTH]
                manifest = self._write_manifest(recipe, folder, summary, time.monotonic() - started)
                return Entry(folder.rename(folder.with_name(key)), manifest, cached=False)

    def _reason_for(self, recipe: Recipe) -> str:
        earlier = [entry.manifest for entry in self.entries(recipe.stage) if entry.manifest.title == recipe.title]
        changes = recipe.changes_since(earlier[-1]) if earlier else ""
        return changes or "building"

    def _write_manifest(self, recipe: Recipe, folder: Path, summary: Record, seconds: float) -> Manifest:
        (folder / RESUME_FILE).unlink(missing_ok=True)
        manifest = Manifest(
            **recipe.as_json(),
            files={path.name: self.digest(path) for path in sorted(folder.iterdir())},
            summary=summary.as_json(),
            versions=library_versions(),
            seconds=round(seconds, 3),
            created=time.time(),
        )
        write_checksummed(folder / MANIFEST, manifest.as_json())
        return manifest

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep `clean` away while a command works."""
        path = self.root / RUNNING / f"{uuid.uuid4().hex[:KEY_LENGTH]}.lock"
        try:
            with locked(path, ""):
                yield
        finally:
            path.unlink(missing_ok=True)


class InputFiles:
    """The user's files as they were when a recipe took their digests, to check again once they have been read."""

    def __init__(self, cache: Cache, paths: Iterable[Path]) -> None:
        self._cache = cache
        self._identities = {path: _identity(path) for path in paths}
        self.digests = {path: cache.digest(path) for path in self._identities}

    def check_unchanged(self) -> None:
        for path, identity in self._identities.items():
            if _identity(path) != identity or self._cache.digest(path) != self.digests[path]:
                raise QiqcError(f"{path} changed while it was being read, so nothing was kept. Run the command again.")


def read_entry(path: Path) -> Entry | None:
    """The entry in this folder, with its files unchecked, or None if it has no manifest that qiqc wrote."""
    content = read_checksummed(path / MANIFEST)
    if not content or content.get("format") != FORMAT:
        return None
    return Entry(path, Manifest.model_validate(content))


def _identity(path: Path) -> list[int]:
    """Changes with every edit: unlike the modification time, no program can set ctime back."""
    status = path.stat()
    return [status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


@contextlib.contextmanager
def locked(path: Path, waiting_message: str) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log.info(waiting_message)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    def empty_it() -> None:
        for path in folder.glob("*"):
            if path.name != RESUME_FILE:
                path.unlink()

    empty_it()
    folder.mkdir(exist_ok=True)
    try:
        yield folder
    finally:
        empty_it()
        with contextlib.suppress(OSError):  # it was published, or holds a file to resume from
            folder.rmdir()
