"""Stream GloVe text, fastText .vec and word2vec binary, parsing numbers only for the wanted words."""

import io
import itertools
import re
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qiqc.core.errors import QiqcError
from qiqc.core.files import open_bytes
from qiqc.core.progress import bar
from qiqc.data.vectors.sources import Source

MAX_DIM = 4096
MAX_LINE = 1 << 18
BLOCK_BYTES = 1 << 22
INVALID = re.compile("[\udc80-\udcff]")  # what undecodable bytes turn into
NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
HEADER = re.compile(rb"\s*(\d{1,12})[ \t]+(\d{1,12})\s*")
BYTE_ORDER_MARK = b"\xef\xbb\xbf"
AGAIN = "Download it again."


@dataclass
class Vectors:
    """The wanted words of one file. Each vector has length 1, which puts all files on one scale."""

    words: dict[str, int]  # word -> row
    matrix: np.ndarray
    skipped: int = 0  # words that are not valid UTF-8


class Block(NamedTuple):
    words: list[str]
    bodies: list[bytes]  # a text file's whole lines, or a binary file's floats
    first: int  # the line or number of the first entry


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
        self.tabs = bool(numbers) and b"\t" in lines[0].strip()
        if not 0 < self.dim <= MAX_DIM or self.count == 0:
            raise QiqcError(
                f"{source} is not a vector file: it starts with {first[:50]!r}. It should be GloVe text, "
                f"fastText .vec or word2vec binary, of at most {MAX_DIM} dimensions. {AGAIN}"
            )
        if b"\r" in first.strip():
            raise QiqcError(f"{source} ends its lines with a lone carriage return. Save it with LF or CRLF line ends.")

    def blocks(self) -> Iterator[Block]:
        """The file's entries, some thousands at a time. Work on whole blocks keeps Python out of the inner loop."""
        seen = 0
        with bar(self.source.name, self.count, " words") as progress:
            for words, bodies in self._binary() if self.binary else self._text():
                yield Block(self._decoded(words), bodies, seen + 1 + (self.count is not None and not self.binary))
                seen += len(words)
                progress.update(len(words))
        if self.count and seen < self.count:
            raise QiqcError(f"{self.source} is truncated at word {seen + 1} of {self.count}. {AGAIN}")

    def _decoded(self, words: list[bytes]) -> list[str]:
        """Dropping a word's invalid bytes would merge it into another, so such a word becomes "", which no text has."""
        joined = b" ".join(words).decode(errors="surrogateescape")
        if not INVALID.search(joined):
            return joined.split(" ")
        self.skipped += sum(bool(INVALID.search(word)) for word in joined.split(" "))
        return ["" if INVALID.search(word) else word for word in joined.split(" ")]

    def _text(self) -> Iterator[tuple[list[bytes], list[bytes]]]:
        lines, number = self.first_lines + self.stream.readlines(BLOCK_BYTES), int(self.count is not None)
        while lines:
            number += len(lines)
            if not lines[-1].endswith(b"\n"):  # perhaps a download that broke off
                self._tidied(lines[-1], number)
            if self.tabs:
                lines = [line.replace(b"\t", b" ") for line in lines]
            yield [line[: line.find(b" ")] for line in lines], lines
            lines = self.stream.readlines(BLOCK_BYTES)

    def _binary(self) -> Iterator[tuple[list[bytes], list[bytes]]]:
        size, left, buffer = 4 * self.dim, self.count or 0, b""
        while left and len(buffer) < size + MAX_LINE and (more := self.stream.read(BLOCK_BYTES)):
            words: list[bytes] = []
            buffer, at, bodies = buffer + more, 0, []
            while len(words) < left and 0 <= (space := buffer.find(b" ", at)) < len(buffer) - size:
                words.append(buffer[at:space].lstrip(b"\n"))
                at = space + 1 + size
                bodies.append(buffer[space + 1 : at])
            buffer, left = buffer[at:], left - len(words)
            if words:
                yield words, bodies

    def parse(self, block: Block, picked: list[int]) -> tuple[list[str], np.ndarray]:
        """The words and vectors of these entries."""
        matrix = self._floats([block.bodies[i] for i in picked])
        if matrix is None and not self.binary:  # some line is out of the ordinary
            tidied = {i: self._tidied(block.bodies[i], block.first + i) for i in picked}
            picked = [i for i in picked if tidied[i]]
            block = block._replace(bodies=[tidied.get(i, b"") for i in range(len(block.bodies))])
            matrix = self._floats([block.bodies[i] for i in picked])
        if matrix is None:
            i = next(i for i in picked if self._floats([block.bodies[i]]) is None)
            raise QiqcError(
                f"{self.source}, {'word' if self.binary else 'line'} {block.first + i}: the vector of "
                f"{block.words[i]!r} is not all finite numbers. Correct or remove it."
            )
        return [block.words[i] for i in picked], rescaled(matrix)

    def _tidied(self, line: bytes, number: int) -> bytes:
        """The line with single spaces. It is empty if the word goes on past a space, as no token of ours does."""
        fields = line.split()
        if 0 < len(fields) <= self.dim:
            raise QiqcError(
                f"{self.source}, line {number}: {len(fields) - 1} numbers where {self.dim} are expected. "
                f"The file is cut short or damaged. {AGAIN}"
            )
        return b" ".join(fields) if len(fields) == self.dim + 1 else b""

    def _floats(self, bodies: list[bytes]) -> np.ndarray | None:
        if self.binary or not bodies:
            flat = np.frombuffer(b"".join(bodies), "<f4")
        else:
            numbers = pc.ascii_rtrim_whitespace(
                pa.array([body[body.find(b" ") + 1 :] for body in bodies]).view(pa.string())
            )
            fields = pc.split_pattern(numbers, " ")
            if (np.diff(fields.offsets) != self.dim).any():
                return None
            try:
                flat = fields.flatten().cast(pa.float32()).to_numpy()
            except (pa.ArrowInvalid, UnicodeError):
                return None
        return flat.reshape(len(bodies), self.dim) if np.isfinite(flat).all() else None


def rescaled(matrix: np.ndarray, length: float = 1) -> np.ndarray:
    """Every non-zero row at one length, in float16."""
    matrix = np.asarray(matrix, np.float32)
    lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
    return (matrix * (length / np.maximum(lengths, np.float32(1e-20)))[:, None]).astype(np.float16)


def _trailing_numbers(line: bytes) -> int:
    return sum(1 for _ in itertools.takewhile(NUMBER.fullmatch, reversed(line.split()[1:])))


def _is_text(values: bytes) -> bool:
    return values.isascii() and values.decode().replace("\t", " ").strip().isprintable()


def read_vectors(source: Source, pick: Callable[[list[str]], list[int]]) -> Vectors:
    """The vectors of the words that `pick` chooses from each block. Of duplicates, the first."""
    assert source.path
    jobs: list[Future[tuple[list[str], np.ndarray]]] = []
    # Arrow parses outside Python's lock, so on other cores while this one scans on.
    with open_bytes(source.path, source.member) as stream, ThreadPoolExecutor(2) as pool:
        reader = Reader(source, stream)
        for block in reader.blocks():
            jobs.append(pool.submit(reader.parse, block, pick(block.words)))
            if len(jobs) > 8:
                jobs[-8].result()  # never hold much unparsed text
    words, parts = zip(*(job.result() for job in jobs), strict=True)
    rows: dict[str, int] = {}
    for row, word in enumerate(itertools.chain(*words)):
        rows.setdefault(word, row)
    return Vectors(rows, np.concatenate(parts), reader.skipped)


def first_words(source: Source, count: int) -> list[str]:
    """The top of the file, where the commonest words are."""
    assert source.path
    with open_bytes(source.path, source.member) as stream:
        words = (word for block in Reader(source, stream).blocks() for word in block.words)
        return list(itertools.islice(filter(None, words), count))
