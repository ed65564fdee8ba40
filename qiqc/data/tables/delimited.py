"""Comma-, tab- and semicolon-separated text, read strictly: a doubtful line is an error, not a guess."""

import contextlib
import csv
import io
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import charset_normalizer

from qiqc.core.errors import QiqcError
from qiqc.core.files import BUFFER, open_bytes
from qiqc.data.tables.columns import HEADER_WITHIN, Wanted
from qiqc.data.tables.rows import BLOCK_ROWS, MAX_CHARACTERS, Block, Header

SEPARATORS = ",\t;|"
NO_SEPARATOR = "\x1f"  # under a one-column header, a comma is just text
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
RESAVE = "Save it as UTF-8, or name its encoding with --encoding."


def _encoding(path: Path) -> str | None:
    with open_bytes(path) as stream:
        # Only bytes outside ASCII tell encodings apart. Whole lines keep characters whole.
        blocks = iter(lambda: stream.read(BUFFER) + stream.readline(BUFFER), b"")
        sample = next((block for block in blocks if not block.isascii() or b"\0" in block), b"")
    matches = charset_normalizer.from_bytes(sample + b"\0" * (len(sample) % 2), cp_isolation=ENCODINGS, threshold=100)
    # Nearly any bytes pass as Windows-1252, so it comes last, and only if it reads as language.
    fitting = (match.encoding for match in matches if match.encoding != "cp1252" or match.chaos < 0.8)
    return min(fitting, key=ENCODINGS.index, default=None)


@contextlib.contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[Iterator[str]]:
    """The file's lines, with their endings and without a byte-order mark."""
    encoding = encoding or _encoding(path)
    if not encoding:
        raise QiqcError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. {RESAVE}")
    with open_bytes(path) as stream:
        try:
            text = io.TextIOWrapper(stream, encoding, newline="")
            yield itertools.chain([text.readline().removeprefix("\ufeff")], text)
        except LookupError as error:
            if type(error) is not LookupError:
                raise
            raise QiqcError(f"--encoding {encoding}: no such encoding. Try utf-8, cp1251 or gb18030.") from None
        except UnicodeError as error:
            raise QiqcError(f"{path} is not all in {encoding}: {error}. {RESAVE}") from None


def read(path: Path, wanted: Wanted, encoding: str | None) -> Iterator[Block]:
    csv.field_size_limit(MAX_CHARACTERS)
    with open_text(path, encoding) as lines:
        top = [line[:20_000].replace("\0", "") for line in itertools.islice(lines, HEADER_WITHIN)]
    if not "".join(top).strip():
        raise QiqcError(f"{path} is empty. It needs a header row and a row for each text.")
    # The separator comes from the header alone, never from free text.
    choices = list(itertools.product(range(len(top)), SEPARATORS))
    rows = [next(csv.reader([top[i]], delimiter=sep, skipinitialspace=True), []) for i, sep in choices]
    best = wanted.best_header(rows)
    index, separator = choices[best]
    header = Header.of(rows[best], wanted, path, index + 1)
    dialect: dict[str, Any] = {
        "delimiter": separator if len(rows[best]) > 1 else NO_SEPARATOR,
        "skipinitialspace": separator != "\t" and top[index].count(separator + " ") >= max(1, header.width - 1),
        "strict": True,
    }

    def blocks(**quoting: Any) -> Iterator[Block]:
        with open_text(path, encoding) as lines:
            yield from _blocks(csv.reader(itertools.islice(lines, index + 1, None), **dialect, **quoting), header)

    # Spreadsheets quote tab-separated cells and most other programs do not, so there a quote is
    # syntax only if the whole file reads well that way. The same goes for a single column.
    unquoted = dialect["delimiter"] in ("\t", NO_SEPARATOR) and not _reads_well(blocks())
    yield from blocks(quoting=csv.QUOTE_NONE) if unquoted else blocks()


def _reads_well(blocks: Iterator[Block]) -> bool:
    try:
        return all(blocks)
    except QiqcError:
        return False


def _blocks(reader: Any, header: Header) -> Iterator[Block]:
    yield header.block([], [])  # so that a table without rows still shows its columns
    while True:
        first = header.line + reader.line_num + 1
        rows: list[list[str]] = []
        try:
            rows.extend(itertools.islice(reader, BLOCK_ROWS))
        except csv.Error as error:
            line = first + sum(map(_height, rows))
            cause = f"a cell is over {MAX_CHARACTERS:,} characters, or " if "limit" in str(error) else ""
            raise QiqcError(
                f"{header.path}, line {line}: {cause}a quote opens and does not close at the end of its cell. "
                'Put the whole cell in quotes, and write each quote inside it as "".'
            ) from None
        if not rows:
            return
        lines: Any = range(first, first + len(rows))
        if header.line + reader.line_num >= lines.stop:  # some cell holds a line break
            heights = list(map(_height, rows))
            lines = list(itertools.accumulate(heights[:-1], initial=first))
            tall = [(row, line) for row, line, height in zip(rows, lines, heights, strict=True) if height > 1]
            _refuse_swallowed_rows(tall, rows, header, reader.dialect.delimiter)
        yield header.block(rows, lines)


def _height(row: list[str]) -> int:
    text = " ".join(row)
    return 1 + text.count("\n") + text.count("\r") - text.count("\r\n")


def _refuse_swallowed_rows(
    tall: list[tuple[list[str], int]], rows: list[list[str]], header: Header, separator: str
) -> None:
    """Two stray quotes can pair up into a valid cell. The sign is that its every line looks like a row."""
    text = header.columns.get("text", 0)
    others = [i if i < text else i - header.width for i in range(header.width) if i != text]
    seen = {i: {row[i] for row in rows if len(row) == header.width} for i in others}

    def looks_like(row: list[str], line: str) -> bool:
        cells = line.split(separator)
        return len(cells) >= header.width and (
            separator == "\t"
            or all(cells[i] in seen[i] or (len(cells[i]) == len(row[i]) and cells[i].isalnum()) for i in others)
        )

    for row, line in tall:
        parts = separator.join(row).splitlines()
        if others and len(row) == header.width and len(parts) > 1 and all(looks_like(row, part) for part in parts):
            raise QiqcError(
                f"{header.path}, line {line}: a quote opens here and swallows the next {len(parts) - 1} row(s). "
                'Put the whole cell in quotes, and write each quote inside it as "".'
            )
