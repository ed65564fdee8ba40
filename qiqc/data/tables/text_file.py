"""Turn bytes into lines of text. Decoding is strict, and a line has a bounded length."""

import codecs
import contextlib
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from qiqc.core.compressed import open_bytes
from qiqc.core.errors import QiqcError
from qiqc.data.tables.encoding import ENCODING_REMEDY, find_encoding
from qiqc.data.tables.table import MAX_LINE_CHARACTERS

PIECE_BYTES = 1 << 16


def decoded(
    stream: io.BufferedIOBase, encoding: str, source: Path | str, piece_bytes: int = PIECE_BYTES
) -> Iterator[str]:
    """The stream's text as it arrives, without a byte-order mark. `source` names the stream in messages."""
    try:
        "".encode(encoding)
        decoder = codecs.getincrementaldecoder(encoding)()
    except LookupError:
        raise QiqcError(f"--encoding {encoding}: no such encoding. Try utf-8, cp1251 or gb18030.") from None
    line = 1
    at_start = True
    while True:
        data = stream.read1(piece_bytes)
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
        text = unfinished + piece
        if "\r" in text:
            # Python's csv module ends lines with two carriage returns when it is used carelessly on Windows.
            text = text.replace("\r\r\n", "\r\n")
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


def plain_lines(pieces: Iterable[str], source: Path | str) -> Iterator[list[str]]:
    """Like `whole_lines`, without the endings. Among line feeds, a carriage return alone is a space in a text."""
    spaced = (re.sub(r"\r(?=[^\r\n])", " ", piece) if "\n" in piece else piece for piece in pieces)
    for lines in whole_lines(spaced, source):
        yield [line.rstrip("\r\n") for line in lines]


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
