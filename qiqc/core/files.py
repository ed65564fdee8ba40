"""Write files safely: never seen half done, never over an input, and no more readable than their source."""

import contextlib
import contextvars
import os
import re
import shutil
import stat
import sys
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

from qiqc.core.errors import QiqcError

STANDARD_OUTPUT, STANDARD_ERROR = 1, 2
DESCRIPTOR_PATH = re.compile(r"/(dev|proc/\w+)/fd/(\d+)")

_denied_bits = contextvars.ContextVar("denied_bits", default=0)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of `path` if the block succeeds.

    A pipe or a device is written to directly. A file that the shell has opened, as in `--out /dev/stdout >> all.csv`,
    is added to.
    """
    if path.is_dir():
        raise QiqcError(f"{path} is a folder. Name a file to write.")
    if path.exists() and not path.is_file():
        yield path
    elif (descriptor := open_descriptor(path)) is not None:
        yield from _copying_to(descriptor, path.name)
    else:
        yield from _renaming_to(path.resolve())


def _renaming_to(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        if path.exists():
            mode = stat.S_IMODE(path.stat().st_mode) & ~_denied_bits.get()
            temporary.touch(mode=0o600)
            temporary.chmod(mode | stat.S_IWUSR)
        yield temporary
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def _copying_to(descriptor: int, name: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        temporary = Path(scratch, name)
        yield temporary
        sys.stdout.flush()
        with temporary.open("rb") as source, open(descriptor, "wb", closefd=False) as target:
            shutil.copyfileobj(source, target)


def open_descriptor(path: Path) -> int | None:
    """The number of the stream that `path` names, if the shell opened it for this process."""
    if match := DESCRIPTOR_PATH.fullmatch(str(path)):
        return int(match[2])
    for descriptor in STANDARD_OUTPUT, STANDARD_ERROR:
        with contextlib.suppress(OSError):  # the path is new, or the stream is closed
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


def refuse_overwrite(out: Path, inputs: Iterable[Path]) -> None:
    """Refuse an output that is one of `inputs`, or a file that is already in a folder among them."""
    if not out.is_file():
        return
    for path in inputs:
        if path.exists() and (out.samefile(path) or path.resolve() in out.resolve().parents):
            raise QiqcError(f"{out} is one of the inputs and would be lost. Write to another file.")


def check_outputs(outputs: dict[str, Path | None], inputs: Iterable[Path]) -> None:
    """Fail now on outputs that could not be written after hours of training. The keys are their options."""
    inputs = list(inputs)
    options: dict[Path, str] = {}
    for option, path in outputs.items():
        if path is None:
            continue
        if other := options.get(path.resolve()):
            raise QiqcError(f"{other} and {option} name the same file. Give each its own.")
        options[path.resolve()] = option
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if path.is_dir() or not folder.is_dir() or not os.access(path if path.exists() else folder, os.W_OK):
            raise QiqcError(f"{path} cannot be written. Name a file in a folder that you can write to.")
        refuse_overwrite(path, inputs)


@contextlib.contextmanager
def no_more_readable_than(originals: Iterable[Path]) -> Iterator[None]:
    """Whatever is created in the block is closed to those who cannot read all of `originals`."""
    denied = _denied_bits.get()
    for original in originals:
        denied |= _denied_by(original)
    token = _denied_bits.set(denied)
    usual = os.umask(0o077)
    os.umask(usual | denied)
    try:
        yield
    finally:
        os.umask(usual)
        _denied_bits.reset(token)


def restrict(folder: Path) -> None:
    """Apply the enclosing `no_more_readable_than` to a folder that was made before its original became private."""
    mode = stat.S_IMODE(folder.stat().st_mode)
    if mode & _denied_bits.get():
        with contextlib.suppress(PermissionError):  # it is another user's, in a shared work folder
            folder.chmod(mode & ~_denied_bits.get())


def _denied_by(original: Path) -> int:
    if not (original.is_file() or original.is_dir()):
        return 0
    status = original.stat()
    if status.st_mode & stat.S_IROTH:
        return 0
    # A copy belongs to this process's group, which may have other members than the original's.
    same_readers = status.st_mode & stat.S_IRGRP and status.st_gid == os.getegid()
    return stat.S_IRWXO if same_readers else stat.S_IRWXO | stat.S_IRWXG


def size_of(path: Path) -> int:
    """The bytes in a file, or in all the files under a folder."""
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
