"""Find a text file's encoding, when the user has not named it."""

import codecs
import io
import re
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
# charset_normalizer chooses within one of these lists. Offered every encoding, it reads most English
# and French files as Central European or Chinese, since a few accents fit those as well.
LATIN_ENCODINGS = ["cp1252", "cp1254", "latin_1"]
OTHER_ENCODINGS = ["cp1251", "koi8_r", "cp1253", "cp1255", "cp1256", "cp874", "gb18030", "big5", "cp932", "cp949"]
WIDE_ENCODINGS = ["utf_16_le", "utf_16_be"]
TURKISH_DOTLESS_I = b"\xfd"
EVIDENCE_BYTES = 1 << 16
ENCODING_REMEDY = "Save it as UTF-8, or name its encoding with --encoding"


def find_encoding(path: Path) -> str:
    """The Unicode encoding that the file is mostly in, or else charset_normalizer's best answer."""
    with open_bytes(path) as stream:
        start = stream.peek()[:EVIDENCE_BYTES]
        for mark, encoding in BYTE_ORDER_MARKS.items():
            if start.startswith(mark):
                return encoding
        if start.rstrip(b"\0").count(0) > len(start) / 5:
            return _best_encoding(path, start[: len(start) // 2 * 2], WIDE_ENCODINGS)
        evidence = _lines_outside_ascii(stream)

    outside_ascii = len(re.findall(rb"[\x80-\xff]", evidence))
    not_utf8 = len(evidence) - len(evidence.decode(UTF8, "ignore").encode())
    if not_utf8 <= outside_ascii / 3:
        return UTF8
    # An accent stands among ASCII letters, and a word in another script does not.
    in_other_scripts = sum(map(len, re.findall(rb"[\x80-\xff]{4,}", evidence)))
    if in_other_scripts > outside_ascii / 3:
        return _best_encoding(path, evidence, OTHER_ENCODINGS)
    # The library often ties on a short Turkish file. Its commonest accented letter is rare in Western languages.
    is_turkish = evidence.count(TURKISH_DOTLESS_I) > outside_ascii / 6
    return _best_encoding(path, evidence, ["cp1254"] if is_turkish else LATIN_ENCODINGS)


def _lines_outside_ascii(stream: io.BufferedReader) -> bytes:
    """The first lines that tell encodings apart."""
    evidence = bytearray()
    while len(evidence) < EVIDENCE_BYTES and (block := stream.read(BUFFER) + stream.readline(BUFFER)):
        if not block.isascii():
            evidence += b"".join(line for line in block.splitlines(keepends=True) if not line.isascii())
        if b"\n" not in block and b"\r" not in block and stream.tell() > MAX_LINE_CHARACTERS:
            break
    end = evidence.find(b"\n", EVIDENCE_BYTES)
    return bytes(evidence if end < 0 else evidence[:end])


def _best_encoding(path: Path, evidence: bytes, candidates: list[str]) -> str:
    import charset_normalizer

    best = charset_normalizer.from_bytes(evidence, cp_isolation=candidates, threshold=1).best()
    if best is None:
        raise QiqcError(f"{path} is not text in an encoding that can be recognised. {ENCODING_REMEDY}.")
    return best.encoding


def encoding_notice(encoding: str) -> str | None:
    """What to tell the user of an encoding that was found. Unicode leaves no doubt."""
    if encoding.startswith("utf"):
        return None
    return f"not UTF-8, so it was read as {encoding}. If its letters come out wrong, name another with --encoding."
