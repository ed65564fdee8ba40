"""Find a text file's encoding, when the user has not named it."""

import codecs
import io
from pathlib import Path

from qiqc.core.compressed import BUFFER, open_bytes
from qiqc.core.errors import QiqcError
from qiqc.data.tables.table import MAX_LINE_CHARACTERS

UTF8 = "utf-8"
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: UTF8,
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
START_BYTES = 1 << 12
EVIDENCE_BYTES = 1 << 16
# A file is UTF-8 with a few faults if no more than this share of its bytes outside ASCII are invalid.
MAX_STRAY_SHARE = 1 / 3
# NUL is valid in UTF-8, but a file with a larger share of it is UTF-16 or UTF-32 without a mark.
MAX_NUL_SHARE = 1 / 50
ENCODING_REMEDY = "Save it as UTF-8, or name its encoding with --encoding"


def find_encoding(path: Path) -> str:
    """The encoding of the file's byte-order mark, or UTF-8 if it is mostly that, or else chardet's answer."""
    with open_bytes(path) as stream:
        start = stream.read(START_BYTES)
        for mark, encoding in BYTE_ORDER_MARKS.items():
            if start.startswith(mark):
                return encoding
        if start.rstrip(b"\0").count(0) > MAX_NUL_SHARE * len(start):
            return _detect(path, start)
        evidence = start + stream.readline(BUFFER) + _lines_outside_ascii(stream)
    return UTF8 if _is_mostly_utf8(evidence) else _detect(path, evidence)


def _lines_outside_ascii(stream: io.BufferedReader) -> bytes:
    """The next lines that tell encodings apart."""
    evidence = bytearray()
    while len(evidence) < EVIDENCE_BYTES and (block := stream.read(BUFFER) + stream.readline(BUFFER)):
        if not block.isascii():
            evidence += b"".join(line for line in block.splitlines(keepends=True) if not line.isascii())
        if b"\n" not in block and b"\r" not in block and stream.tell() > MAX_LINE_CHARACTERS:
            break
    end = evidence.find(b"\n", EVIDENCE_BYTES)
    return bytes(evidence if end < 0 else evidence[:end])


def _is_mostly_utf8(evidence: bytes) -> bool:
    outside_ascii = len(evidence) - len(evidence.decode("ascii", "ignore"))
    invalid = len(evidence) - len(evidence.decode(UTF8, "ignore").encode())
    return invalid <= MAX_STRAY_SHARE * outside_ascii


def _detect(path: Path, evidence: bytes) -> str:
    # Kaggle's image has an older chardet, which must not stop a kernel that reads UTF-8.
    try:
        from chardet import EncodingEra, detect
    except ImportError:
        raise QiqcError(f"{path} is not UTF-8. {ENCODING_REMEDY}, or upgrade chardet to have it found.") from None
    # Offered the encodings of DOS and the old Macintosh too, it often prefers them for a short English file.
    found = detect(evidence, encoding_era=EncodingEra.MODERN_WEB, prefer_superset=True, compat_names=False)
    if found["encoding"] is None:
        raise QiqcError(f"{path} is not text in an encoding that can be recognised. {ENCODING_REMEDY}.")
    return found["encoding"]


def encoding_notice(encoding: str) -> str | None:
    """What to tell the user of an encoding that was found. Unicode leaves no doubt."""
    if encoding.startswith("utf"):
        return None
    return f"not UTF-8, so it was read as {encoding}. If its letters come out wrong, name another with --encoding."
