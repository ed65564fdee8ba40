"""Stream GloVe text, fastText .vec and word2vec binary, parsing numbers only for the wanted words."""

import io
import itertools
import re
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qiqc.errors import QiqcError
from qiqc.files import open_bytes
from qiqc.progress import bar
from qiqc.vectors.sources import Source

MAX_DIM = 4096
MAX_LINE = 1 << 18
PARSE_ROWS = 2048
NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
HEADER = re.compile(rb"\s*(\d{1,12})[ \t]+(\d{1,12})\s*")
BYTE_ORDER_MARK = b"\xef\xbb\xbf"
AGAIN = "Download it again."


@dataclass
class Vectors:
    """The wanted words of one file. Each vector has length 1, which puts all files on one scale."""

    words: dict[str, int] = field(default_factory=dict)  # word -> row
    matrix: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float16))
    skipped: int = 0  # words that are not valid UTF-8


class Reader:
    def __init__(self, source: Source, stream: io.BufferedReader) -> None:
        self.source, self.stream, self.skipped = source, stream, 0
        first = stream.readline(MAX_LINE).removeprefix(BYTE_ORDER_MARK)
        header = HEADER.fullmatch(first)
        self.first_lines = [] if header else [first]
        lines = [line for line in self.first_lines + stream.peek()[:MAX_LINE].split(b"\n")[:8] if line.strip()]
        numbers = _trailing_numbers(lines[0]) if lines else 0
        self.count = int(header[1]) if header else None
        self.dim = int(header[2]) if header else numbers
        self.binary = bool(header) and not (numbers and _is_text(lines[0].partition(b" ")[2]))
        self.separator = b"\t" if numbers and b"\t" in lines[0].strip() else b" "
        if not 0 < self.dim <= MAX_DIM or self.count == 0:
            raise QiqcError(
                f"{source} is not a vector file: it starts with {first[:50]!r}. It should be GloVe text, "
                f"fastText .vec or word2vec binary, of at most {MAX_DIM} dimensions. {AGAIN}"
            )

    def records(self, want: Callable[[str], bool], limit: int | None) -> Iterator[tuple[str, int, bytes]]:
        """The word, its line or number, and its unparsed vector, for each word that `want` accepts."""
        number = 0
        with bar(self.source.name, limit or self.count, " words") as progress:
            for number, (word, line) in enumerate(
                itertools.islice(self._binary() if self.binary else self._text(), limit), 1
            ):
                if not number % 65536:
                    progress.update(65536)
                try:
                    text = word.decode()
                except UnicodeDecodeError:  # dropping the bad bytes would merge it into another word
                    self.skipped += 1
                    continue
                if want(text) and (values := line if self.binary else self._values(line, len(word), number)):
                    yield text, number + (self.count is not None and not self.binary), values
        if self.count and number < min(self.count, limit or self.count):
            raise QiqcError(f"{self.source} is truncated at word {number + 1} of {self.count}. {AGAIN}")

    def _text(self) -> Iterator[tuple[bytes, bytes]]:
        separator, last, number = self.separator, b"", 0
        for number, last in enumerate(itertools.chain(self.first_lines, self.stream), 1):  # noqa: B007
            yield last[: last.find(separator)], last
        if not last.endswith(b"\n"):  # a download that broke off
            self._values(last, last.find(separator), number)

    def _values(self, line: bytes, word_end: int, number: int) -> bytes | None:
        """The numbers after the word, or None if the word goes on past a space, as no token of ours does."""
        values = line[word_end + 1 :].strip().replace(b"\t", b" ")
        if values.count(b" ") + 1 == self.dim:
            return values
        fields = values.split()
        if len(fields) < self.dim and line.strip():
            raise QiqcError(
                f"{self.source}, line {number + (self.count is not None)}: {len(fields)} numbers where "
                f"{self.dim} are expected. The file is cut short or damaged. {AGAIN}"
            )
        return b" ".join(fields) if len(fields) == self.dim else None

    def _binary(self) -> Iterator[tuple[bytes, bytes]]:
        size, buffer, at = 4 * self.dim, b"", 0
        for _ in range(self.count or 0):
            if len(buffer) - at < size + 4096:
                buffer, at = buffer[at:] + self.stream.read(1 << 20), 0
            space = buffer.find(b" ", at, at + 4096)
            if space < 0 or space + size >= len(buffer):
                return
            yield buffer[at:space].lstrip(b"\n"), buffer[space + 1 : space + 1 + size]
            at = space + 1 + size

    def parse(self, records: list[tuple[str, int, bytes]]) -> np.ndarray:
        matrix = self._floats([values for _, _, values in records])
        if matrix is None:
            word, number, _ = next(record for record in records if self._floats([record[2]]) is None)
            place = f"word {number}" if self.binary else f"line {number}"
            raise QiqcError(
                f"{self.source}, {place}: the vector of {word!r} is not all finite numbers. Correct or remove it."
            )
        return rescaled(matrix)

    def _floats(self, rows: list[bytes]) -> np.ndarray | None:
        if self.binary:
            flat = np.frombuffer(b"".join(rows), "<f4")
        else:
            try:
                fields = pc.split_pattern(pa.array(rows, pa.binary()).view(pa.string()), " ").flatten()
                flat = fields.cast(pa.float32()).to_numpy()
            except (pa.ArrowInvalid, UnicodeError):
                return None
        return flat.reshape(len(rows), self.dim) if np.isfinite(flat).all() else None


def rescaled(matrix: np.ndarray, length: float = 1) -> np.ndarray:
    """Every non-zero row at one length, in float16."""
    lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix, dtype=np.float64))
    scaled = np.asarray(matrix / np.maximum(lengths / length, 1e-30).astype(np.float32)[:, None], np.float32)
    return pa.array(scaled.ravel()).cast(pa.float16()).to_numpy().reshape(matrix.shape)


def _trailing_numbers(line: bytes) -> int:
    return sum(1 for _ in itertools.takewhile(NUMBER.fullmatch, reversed(line.split()[1:])))


def _is_text(values: bytes) -> bool:
    return values.isascii() and values.decode().replace("\t", " ").strip().isprintable()


def read_vectors(source: Source, want: Callable[[str], bool]) -> Vectors:
    """The vectors of the words that `want` accepts. Of duplicates, the first."""
    assert source.path
    words: dict[str, int] = {}
    with open_bytes(source.path, source.member) as stream, ThreadPoolExecutor(1) as pool:
        reader = Reader(source, stream)
        records = reader.records(want, None)
        parsed: list[Future[np.ndarray]] = []
        # Arrow parses outside Python's lock, so on another core while this one scans on.
        while group := list(itertools.islice(records, PARSE_ROWS)):
            for row, (word, _, _) in enumerate(group, len(parsed) * PARSE_ROWS):
                words.setdefault(word, row)
            parsed.append(pool.submit(reader.parse, group))
            if len(parsed) > 8:
                parsed[-8].result()  # never hold much unparsed text
        matrix = np.concatenate([np.zeros((0, reader.dim), np.float16), *(part.result() for part in parsed)])
    return Vectors(words, matrix, reader.skipped)


def first_words(source: Source, count: int) -> list[str]:
    """The top of the file, where the commonest words are."""
    assert source.path
    with open_bytes(source.path, source.member) as stream:
        return [word for word, _, _ in Reader(source, stream).records(lambda word: True, count)]
