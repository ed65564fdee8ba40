"""Delete from a work folder what qiqc can prove that it wrote, and nothing else."""

import contextlib
import re
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from filelock import FileLock, Timeout

from qiqc.core.cache import DIGESTS, MANIFEST, RUNNING, Cache, read_entry
from qiqc.core.checksummed import read_checksummed
from qiqc.core.digests import KEY_LENGTH
from qiqc.core.errors import QiqcError
from qiqc.core.files import size_of

# A name alone proves nothing: a user's folder can be named by a 16-digit timestamp.
OUR_NAME = re.compile(rf"[0-9a-f]{{{KEY_LENGTH}}}(?P<suffix>|\.building|\.damaged-[0-9a-f]{{8}}|\.lock|\.json)")


def clean(cache: Cache, folders: Iterable[str], keep: Collection[str]) -> int:
    """Empty these folders of the work folder, but for the keys in `keep`. Returns the bytes freed."""
    _check_idle(cache)
    freed = 0
    for name in (*folders, DIGESTS, RUNNING):
        folder = cache.root / name
        ours = [path for path in folder.glob("*") if path.stem not in keep and _is_ours(path)]
        freed += sum(map(_delete, ours))
        if ours or name == RUNNING:
            _remove_if_empty(folder)
    return freed


def _check_idle(cache: Cache) -> None:
    for path in cache.root.glob(f"{RUNNING}/*.lock"):
        try:
            FileLock(path).acquire(timeout=0).lock.release()
        except Timeout:
            raise QiqcError(f"Another qiqc command is using {cache.root}. Clean when it has ended.") from None


def _is_ours(path: Path) -> bool:
    match = OUR_NAME.fullmatch(path.name)
    if not match or path.is_symlink():
        return False
    if match["suffix"] == "":
        return read_entry(path) is not None
    if match["suffix"] == ".json":
        return read_checksummed(path) is not None
    if match["suffix"] == ".lock":
        return path.is_file() and path.stat().st_size == 0
    return path.is_dir()


def _delete(path: Path) -> int:
    before = size_of(path)
    if not path.is_dir():
        path.unlink(missing_ok=True)
    elif not path.suffix and (entry := read_entry(path)):
        # A file that the user has put into an entry stays.
        for name in (*entry.manifest.files, MANIFEST):
            (path / Path(name).name).unlink(missing_ok=True)
        _remove_if_empty(path)
    else:
        shutil.rmtree(path)
    return before - size_of(path)


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()
