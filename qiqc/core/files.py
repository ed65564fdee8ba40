"""Open a file that may be compressed, and write one that is never seen half done."""

import bz2
import contextlib
import gzip
import hashlib
import io
import lzma
import os
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from qiqc.core.errors import QiqcError

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
BUFFER = 1 << 20
PIECE = 1 << 28


def archive_members(path: Path) -> list[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            return [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
    except zipfile.BadZipFile:
        raise QiqcError(f"{path} is not a whole zip archive. Download or copy it again.") from None


def plain_name(path: Path) -> str:
    """The file's name without its compression: `a.csv` for `a.csv.gz`, or for a zip that holds it."""
    if path.suffix.lower() != ".zip":
        return path.stem if path.suffix.lower() in OPENERS else path.name
    members = archive_members(path)
    if len(members) != 1:
        raise QiqcError(f"{path} holds {len(members)} files ({', '.join(members[:8])}). Unzip the one you want.")
    return members[0]


@contextlib.contextmanager
def open_bytes(path: Path, member: str | None = None) -> Iterator[io.BufferedReader]:
    suffix = path.suffix.lower()
    try:
        with contextlib.ExitStack() as stack:
            raw: Any
            if suffix == ".zip":
                name = member or plain_name(path)
                raw = stack.enter_context(zipfile.ZipFile(path)).open(name)
            else:
                raw = OPENERS.get(suffix, io.FileIO)(path, "rb")
            yield stack.enter_context(io.BufferedReader(raw, BUFFER))
    except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError) as error:
        if getattr(error, "errno", None):  # the system's complaint, not the decompressor's
            raise
        raise QiqcError(f"{path} cannot be decompressed: {error}. Download or copy it again.") from None


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of `path` if the block succeeds."""
    if path.is_dir():
        raise QiqcError(f"{path} is a folder. Name a file to write.")
    if path.exists() and not path.is_file():  # a pipe, or a device such as /dev/stdout
        yield path
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        yield temporary
        if path.exists():
            temporary.chmod(path.stat().st_mode)
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def refuse_overwrite(out: Path, inputs: list[Path]) -> None:
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise QiqcError(f"{out} is one of the inputs and would be lost. Write to another file.")


def file_digest(path: Path) -> str:
    """SHA-256 of the CRC-32 of every 64 KiB: several times faster than of the bytes, and on every core.

    It guards against accidents, not forgers. An edit goes unseen one time in four billion.
    """

    def piece(start: int) -> bytes:
        sums: list[bytes] = []
        buffer = memoryview(bytearray(1 << 16))
        with path.open("rb", buffering=0) as file:
            file.seek(start)
            while len(sums) < PIECE // len(buffer) and (size := file.readinto(buffer)):
                sums.append(zlib.crc32(buffer[:size]).to_bytes(4))
        return b"".join(sums)

    size = path.stat().st_size
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return hashlib.sha256(b"".join([size.to_bytes(8), *pool.map(piece, range(0, size, PIECE))])).hexdigest()


def check_writable(path: Path) -> None:
    """Fail now on an output that could not be written after hours of training."""
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if path.is_dir() or not folder.is_dir() or not os.access(path if path.exists() else folder, os.W_OK):
        raise QiqcError(f"{path} cannot be written. Name a file in a folder that you can write to.")
