"""Turn bytes into lines of text. Decoding is strict, and a line has a bounded length."""

import codecs
import contextlib
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from qiqc.core.compressed import BUFFER, open_bytes
from qiqc.core.errors import QiqcError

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
EVIDENCE_BYTES = 1 << 16
CHUNK_BYTES = 1 << 18
MAX_LINE_CHARACTERS = 8_000_000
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
    in_other_words = sum(map(len, re.findall(rb"[\x80-\xff]{4,}", evidence)))
    return _best_encoding(path, evidence, OTHER_ENCODINGS if in_other_words > outside_ascii / 3 else LATIN_ENCODINGS)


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


def decoded(stream: io.BufferedIOBase, encoding: str, source: Path | str) -> Iterator[str]:
    """The stream's text as it arrives, without a byte-order mark. `source` names the stream in messages."""
    try:
        "".encode(encoding)
        decoder = codecs.getincrementaldecoder(encoding)()
    except LookupError:
        raise QiqcError(f"--encoding {encoding}: no such encoding. Try utf-8, cp1251 or gb18030.") from None
    line = 1
    at_start = True
    while True:
        data = stream.read1(CHUNK_BYTES)
        try:
            text = decoder.decode(data, final=not data)
        except UnicodeDecodeError as error:
            line += count_line_ends(error.object[: error.start].decode(encoding, "ignore"))
            raise QiqcError(
                f"{source}, line {line}: the byte 0x{error.object[error.start]:02X} is not {encoding}. "
                f"Correct that line. If the file is in another encoding, name it with --encoding, such as latin-1."
            ) from None
        except UnicodeError as error:
            raise QiqcError(f"{source} is not in {encoding}: {error}. {ENCODING_REMEDY}.") from None
        if text:
            line += text.count("\n") or text.count("\r")
            yield text.removeprefix("\ufeff") if at_start else text
            at_start = False
        if not data:
            return


def count_line_ends(text: str) -> int:
    if "\r" not in text:
        return text.count("\n")
    return text.count("\n") + text.count("\r") - text.count("\r\n")


def whole_lines(pieces: Iterable[str], source: Path | str) -> Iterator[list[str]]:
    """Cut pieces of text into lists of lines, each line with its ending."""
    unfinished = ""
    lines_read = 0
    for piece in pieces:
        # Python's csv module ends lines with two carriage returns when it is used carelessly on Windows.
        text = (unfinished + piece).replace("\r\r\n", "\r\n")
        # A carriage return at the very end may be the first half of a line ending.
        end = max(text.rfind("\n"), text.rstrip("\r").rfind("\r")) + 1
        unfinished = text[end:]
        lines = io.StringIO(text[:end], newline="").readlines()
        lines_read += len(lines)
        if lines:
            yield lines
        if len(unfinished) > MAX_LINE_CHARACTERS:
            raise QiqcError(
                f"{source}, line {lines_read + 1}: the line is over {MAX_LINE_CHARACTERS:,} characters. "
                "Give one text to a line."
            )
    if unfinished:
        yield io.StringIO(unfinished, newline="").readlines()


def read_pieces(path: Path, encoding: str) -> Iterator[str]:
    """A file's text, in pieces of a bounded size."""
    with open_bytes(path) as stream:
        yield from decoded(stream, encoding, path)


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    """A file's lines, with their endings."""
    return itertools.chain.from_iterable(whole_lines(read_pieces(path, encoding), path))


@contextlib.contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[Iterator[str]]:
    """A file's lines, with their endings. If `encoding` is None, it is found from the file."""
    encoding = encoding or find_encoding(path)
    with open_bytes(path) as stream:
        yield itertools.chain.from_iterable(whole_lines(decoded(stream, encoding, path), path))
