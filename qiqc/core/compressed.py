"""Read a file that may be compressed, or kept inside a zip archive."""

import bz2
import contextlib
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from qiqc.core.errors import QiqcError

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".gzip": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
SIGNATURES = {".gz": rb"\x1f\x8b", ".bz2": rb"BZh[1-9](1AY&SY|\x17rE8P)", ".xz": rb"\xfd7zXZ\x00"}
LFS_POINTER = b"version https://git-lfs"
BUFFER = 1 << 20
MEMBERS_LISTED = 8
ZIP_ENCRYPTED = 0x1


def archive_members(path: Path) -> list[str]:
    """The names of the files in a zip archive, without those that macOS adds."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    except zipfile.BadZipFile:
        with path.open("rb") as file:
            _refuse_lfs_pointer(path, file.read(len(LFS_POINTER)))
        raise QiqcError(f"{path} is not a whole zip archive. Download or copy it again.") from None
    return [name for name in names if not name.endswith(("/", ".DS_Store")) and "__MACOSX" not in name]


def plain_name(path: Path) -> str:
    """The file's name without its compression: `a.csv` for `a.csv.gz`, or for a zip that holds it."""
    suffix = path.suffix.lower()
    if suffix in OPENERS:
        return path.stem
    if suffix != ".zip":
        return path.name
    members = archive_members(path)
    if len(members) != 1:
        listed = ", ".join(members[:MEMBERS_LISTED])
        raise QiqcError(f"{path} holds {len(members)} files ({listed}). Unzip the one you want.")
    return members[0]


@contextlib.contextmanager
def open_bytes(path: Path, member: str | None = None) -> Iterator[io.BufferedReader]:
    """Open a file for reading, and decompress it if its first bytes show that it is compressed.

    Args:
        path: The file.
        member: The file to read inside a zip archive. It is needed only if the archive holds several.
    """
    try:
        with contextlib.ExitStack() as stack:
            if path.suffix.lower() == ".zip":
                name = member or plain_name(path)
                archive = stack.enter_context(zipfile.ZipFile(path))
                if archive.getinfo(name).flag_bits & ZIP_ENCRYPTED:
                    raise QiqcError(f"{path} is locked with a password. Unzip it first.")
                raw: Any = archive.open(name)
            else:
                raw = io.FileIO(path)
            stream = stack.enter_context(io.BufferedReader(raw, BUFFER))
            start = stream.peek()
            _refuse_lfs_pointer(path, start)
            for suffix, signature in SIGNATURES.items():
                if re.match(signature, start):
                    stream = stack.enter_context(io.BufferedReader(OPENERS[suffix](stream, "rb"), BUFFER))
            yield stream
    except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError) as error:
        # An error with a number comes from the operating system, and says nothing about the file's content.
        if getattr(error, "errno", None):
            raise
        raise QiqcError(f"{path} cannot be decompressed: {error}. Download or copy it again.") from None


def _refuse_lfs_pointer(path: Path, start: bytes) -> None:
    if start.startswith(LFS_POINTER):
        raise QiqcError(f"{path} is a Git LFS pointer, and not the file that it points to. Run `git lfs pull`.")
