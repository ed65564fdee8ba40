"""Artifacts on disk, found by what they were made from. Knows nothing of text or models.

work/<stage>/<key>/            a published entry: its files and manifest.json, never edited
work/<stage>/<key>.building/   work in progress, guarded by <key>.lock
"""

import contextlib
import functools
import hashlib
import json
import os
import re
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from qiqc.core.errors import QiqcError
from qiqc.core.files import file_digest, replacing
from qiqc.core.progress import log

FORMAT = 1
CHECKPOINT = "checkpoint.npz"  # the one file that outlives an interrupted build
OURS = re.compile(r"[0-9a-f]{16}(\.building|\.damaged-[0-9a-f]+|\.lock|\.json)?")
DIGESTS, RUNNING = ".digests", ".running"
SMALL_FILE = 1 << 22
LIBRARIES = ("numpy", "pyarrow", "scikit-learn", "tensorflow", "keras")


def digest_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@functools.cache
def code_digest(patterns: str) -> str:
    """A digest of the package's source files that match these space-separated patterns."""
    paths = sorted(Path(__file__).parent.parent.rglob("*.py"))
    return digest_of([path.read_text(encoding="utf-8") for path in paths])


@dataclass(frozen=True)
class Recipe:
    """Everything that shapes an artifact. Its title is only for people."""

    stage: str
    title: str
    settings: dict[str, Any]
    inputs: dict[str, str]  # name -> digest of the content
    code: str

    @property
    def key(self) -> str:
        return digest_of([FORMAT, self.stage, self.settings, self.inputs, self.code])


@dataclass(frozen=True)
class Entry:
    path: Path
    manifest: dict[str, Any]
    cached: bool = True

    @property
    def key(self) -> str:
        return self.path.name

    @property
    def digest(self) -> str:
        return digest_of(self.manifest["files"])

    @property
    def summary(self) -> dict[str, Any]:
        return dict(self.manifest["summary"])


class Cache:
    def __init__(self, root: Path) -> None:
        if root.exists() and not root.is_dir():
            raise QiqcError(f"--work {root} is a file. Name a folder for the artifacts.")
        self.root = root.absolute()

    def digest(self, path: Path) -> str:
        """A file's content digest. A large file's is remembered for as long as its stat holds."""
        stat = path.stat()
        # Unlike the modification time, no program can set ctime back. It ticks coarsely, though,
        # so a file that changed a moment ago could change again unseen.
        if stat.st_size < SMALL_FILE or time.time() - stat.st_ctime < 0.05:
            return file_digest(path)
        identity = [stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
        note = self.root / DIGESTS / f"{digest_of(identity)}.json"
        if remembered := read_sealed(note):
            return str(remembered["digest"])
        digest = file_digest(path)
        write_sealed(note, {"digest": digest})
        return digest

    def open(self, stage: str, key: str) -> Entry | None:
        """The published entry, if it is there and every file is as it was written."""
        path = self.root / stage / key
        manifest = read_sealed(path / "manifest.json")
        if not manifest or manifest["format"] != FORMAT:
            return None
        files = manifest["files"].items()
        whole = all((path / name).is_file() and self.digest(path / name) == digest for name, digest in files)
        return Entry(path, manifest) if whole else None

    def entries(self, stage: str) -> list[Entry]:
        """A stage's entries, oldest first, unchecked."""
        found = ((path.parent, read_sealed(path)) for path in self.root.glob(f"{stage}/{'?' * 16}/manifest.json"))
        entries = [Entry(path, manifest) for path, manifest in found if manifest and manifest["format"] == FORMAT]
        return sorted(entries, key=lambda entry: entry.manifest["created"])

    def find(self, stage: str, digest: str) -> Entry | None:
        """A whole entry with this content, under whichever key."""
        opened = (self.open(stage, entry.key) for entry in self.entries(stage) if entry.digest == digest)
        return next(filter(None, opened), None)

    def fetch(self, recipe: Recipe, build: Callable[[Path], dict[str, Any]]) -> Entry:
        """The recipe's entry. If it is missing, `build` fills a folder and returns its summary.

        A summary with `provisional` set is published under a key that no recipe will ask for again.
        """
        if entry := self.open(recipe.stage, recipe.key):
            return entry
        path = self.root / recipe.stage / recipe.key
        with _locked(path.with_suffix(".lock"), f"{recipe.title}: waiting for another run to build it"):
            if entry := self.open(recipe.stage, recipe.key):
                return entry
            if path.exists():
                log.warning("%s: %s is damaged, so it is rebuilt", recipe.title, path)
                path.rename(path.with_suffix(f".damaged-{uuid.uuid4().hex[:8]}"))
            else:
                log.info("%s: %s", recipe.title, self.explain(recipe))
            with _scratch(path.with_suffix(".building")) as folder:
                started = time.monotonic()
                summary = build(folder)
                if summary.get("provisional"):
                    recipe = replace(recipe, settings=recipe.settings | {"provisional": uuid.uuid4().hex})
                return self._publish(recipe, folder, summary, time.monotonic() - started)

    def explain(self, recipe: Recipe) -> str:
        """What sets the recipe apart from the last one built under its title."""
        earlier = [entry.manifest for entry in self.entries(recipe.stage) if entry.manifest["title"] == recipe.title]
        if not earlier:
            return "building"
        last, settings = earlier[-1], json.loads(json.dumps(recipe.settings))
        reasons = [
            f"{key} {shown(last['settings'].get(key))} -> {shown(settings.get(key))}"
            for key in sorted({*settings, *last["settings"]} - {"provisional"})
            if last["settings"].get(key) != settings.get(key)
        ]
        inputs = sorted({*recipe.inputs, *last["inputs"]})
        reasons += [f"{name} changed" for name in inputs if last["inputs"].get(name) != recipe.inputs.get(name)]
        if last["code"] != recipe.code:
            reasons.append("the code changed")
        return ", ".join(reasons if len(reasons) <= 4 else [*reasons[:4], "..."]) or "building"

    def _publish(self, recipe: Recipe, folder: Path, summary: dict[str, Any], seconds: float) -> Entry:
        (folder / CHECKPOINT).unlink(missing_ok=True)
        manifest = {
            "format": FORMAT,
            **vars(recipe),
            "files": {path.name: self.digest(path) for path in sorted(folder.iterdir())},
            "summary": summary,
            "versions": library_versions(),
            "seconds": round(seconds, 3),
            "created": time.time(),
        }
        write_sealed(folder / "manifest.json", manifest)
        return Entry(folder.rename(folder.with_name(recipe.key)), json.loads(json.dumps(manifest)), cached=False)

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep `clean` away while a command works."""
        path = self.root / RUNNING / f"{uuid.uuid4().hex[:16]}.lock"
        try:
            with _locked(path, ""):
                yield
        finally:
            path.unlink(missing_ok=True)

    def clean(self, stages: tuple[str, ...], keep: set[str]) -> int:
        """Delete what qiqc wrote for these stages, but for the keys in `keep`. Returns the bytes freed."""
        for path in self.root.glob(f"{RUNNING}/*.lock"):
            try:
                FileLock(path).acquire(timeout=0).lock.release()
            except Timeout:
                raise QiqcError(f"Another qiqc command is using {self.root}. Clean when it has ended.") from None
        freed = 0
        for folder in (self.root / name for name in (*stages, DIGESTS, RUNNING)):
            for path in folder.glob("*"):
                if OURS.fullmatch(path.name) and path.name not in keep and not path.is_symlink():
                    freed += size_of(path)
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
            with contextlib.suppress(OSError):  # it is missing, or holds something of the user's
                folder.rmdir()
        return freed


def size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def write_sealed(path: Path, content: dict[str, Any]) -> None:
    """Readable JSON with a checksum, so that damage is never taken for content."""
    content = json.loads(json.dumps(content))
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(content | {"checksum": digest_of(content)}, indent=1))


def read_sealed(path: Path) -> dict[str, Any] | None:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return content if isinstance(content, dict) and content.pop("checksum", None) == digest_of(content) else None


@contextlib.contextmanager
def _locked(path: Path, waiting: str) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log.info(waiting)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    def sweep() -> None:
        for path in folder.glob("*"):
            if path.name != CHECKPOINT:
                path.unlink()

    sweep()
    folder.mkdir(exist_ok=True)
    try:
        yield folder
    finally:
        sweep()
        with contextlib.suppress(OSError):  # it was published, or holds a checkpoint
            os.rmdir(folder)


def shown(setting: Any) -> str:
    """As `--set` would take it."""
    if setting is None:
        return "auto"
    return setting if isinstance(setting, str) else json.dumps(setting, separators=(",", ":"))


@functools.cache
def library_versions() -> dict[str, str]:
    from importlib import metadata

    from qiqc import __version__

    versions = {"qiqc": __version__}
    for name in LIBRARIES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
