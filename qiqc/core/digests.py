"""Digests of values and of files."""

import hashlib
import json
import os
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

KEY_LENGTH = 16
BLOCK_BYTES = 1 << 16
THREAD_BYTES = 1 << 28  # the part of a file that one thread reads


def digest_of(value: object) -> str:
    """A short digest of anything that JSON can hold."""
    text = json.dumps(value, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:KEY_LENGTH]


def file_digest(path: Path) -> str:
    """The SHA-256 of the CRC-32 of every block: several times faster than that of the bytes, and on every core.

    It guards against accidents, not forgers. An edit goes unseen one time in four billion.
    """

    def checksums_from(start: int) -> bytes:
        checksums: list[bytes] = []
        buffer = memoryview(bytearray(BLOCK_BYTES))
        with path.open("rb", buffering=0) as file:
            file.seek(start)
            for _ in range(THREAD_BYTES // BLOCK_BYTES):
                filled = file.readinto(buffer)
                if not filled:
                    break
                checksums.append(zlib.crc32(buffer[:filled]).to_bytes(4))
        return b"".join(checksums)

    size = path.stat().st_size
    if size <= THREAD_BYTES:
        parts = [checksums_from(0)]
    else:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            parts = list(pool.map(checksums_from, range(0, size, THREAD_BYTES)))
    return hashlib.sha256(b"".join([size.to_bytes(8), *parts])).hexdigest()
