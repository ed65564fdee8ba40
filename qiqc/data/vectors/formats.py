"""The layouts of vector files: GloVe's text, fastText's `.vec` and word2vec's binary.

A file is scanned in blocks that hold its words and its unparsed numbers. Only the wanted entries are parsed.
"""

import io
import itertools
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qiqc.core.errors import QiqcError
from qiqc.data.vectors.lookalikes import START_BYTES, refuse_lookalike

MAX_DIM = 4096
MAX_LINE_BYTES = 1 << 18
BLOCK_BYTES = 1 << 22
FLOAT_BYTES = 4
NUMBER = re.compile(rb"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
HEADER = re.compile(rb"\s*(\d{1,12})[ \t]+(\d{1,12})\s*")  # the number of words, then the dimension
BYTE_ORDER_MARK = b"\xef\xbb\xbf"
DOWNLOAD_AGAIN = "Download it again."


class Block(NamedTuple):
    """Some thousands of a file's entries. Work on whole blocks keeps Python out of the inner loop."""

    words: list[bytes]
    entries: list[bytes]  # the whole lines of a text file, or the floats of a binary one
    first: int  # the line of the first entry, or its number in a binary file


class VectorFile(ABC):
    """An open file called `name`, whose vectors have `dim` numbers. Its header, if any, promises `count` words."""

    entry_name: str  # what an error message calls the place of an entry

    def __init__(self, name: str, stream: io.BufferedReader, dim: int, count: int | None) -> None:
        self.name = name
        self.stream = stream
        self.dim = dim
        self.count = count
        self.ends_cleanly = True  # After the last block: whether the file ended where an entry did.

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """Scan the file from start to end."""

    @abstractmethod
    def floats(self, entries: list[bytes]) -> np.ndarray | None:
        """The vectors [entries, dim], or None if any of the `entries` is not `dim` finite numbers."""

    def tidied(self, entry: bytes, place: int) -> bytes:
        """The `entry` at this `place` in the file, in the form that `floats` reads. An empty one is passed over."""
        return entry

    def _if_finite(self, numbers: np.ndarray) -> np.ndarray | None:
        return numbers.reshape(-1, self.dim) if np.isfinite(numbers).all() else None


class TextFile(VectorFile):
    """One line for each word: the word, then its numbers."""

    entry_name = "line"
    first_line = b""  # A file without a header has lost this line to the search for one.
    has_tabs = False

    def blocks(self) -> Iterator[Block]:
        line_number = 1 if self.first_line else 2
        lines = [self.first_line] if self.first_line else []
        lines += self._read_lines()
        while lines:
            self.ends_cleanly = lines[-1].endswith(b"\n")
            if not self.ends_cleanly:
                self._check_unfinished(lines[-1], line_number + len(lines) - 1)
            if self.has_tabs:
                lines = [line.replace(b"\t", b" ") for line in lines]
            yield Block([line[: line.find(b" ")] for line in lines], lines, line_number)
            line_number += len(lines)
            lines = self._read_lines()

    def _read_lines(self) -> list[bytes]:
        """The next block's lines. Unlike the stream's own `readlines`, this never reads the whole of an endless one."""
        lines = io.BytesIO(self.stream.read(BLOCK_BYTES)).readlines()
        if lines and not lines[-1].endswith(b"\n"):
            lines[-1] += self.stream.readline(MAX_LINE_BYTES)
        return lines

    def _check_unfinished(self, line: bytes, line_number: int) -> None:
        """A line without an end is too long to be read, or is the file's last, which a download may have cut."""
        _refuse_endless(self.name, line, line_number)
        self.tidied(line, line_number)

    def tidied(self, entry: bytes, place: int) -> bytes:
        parts = entry.split()
        if 0 < len(parts) <= self.dim:
            raise QiqcError(
                f"{self.name}, line {place}: {len(parts) - 1} numbers where {self.dim} are expected. "
                f"The file is cut short or damaged. {DOWNLOAD_AGAIN}"
            )
        # A line with more parts is for a word with spaces in it. No token has those.
        return b" ".join(parts) if len(parts) == self.dim + 1 else b""

    def floats(self, entries: list[bytes]) -> np.ndarray | None:
        after_words = pa.array([line[line.find(b" ") + 1 :] for line in entries], pa.binary()).view(pa.string())
        numbers = pc.split_pattern(pc.ascii_rtrim_whitespace(after_words), " ")
        if (np.diff(numbers.offsets) != self.dim).any():
            return None
        try:
            return self._if_finite(numbers.flatten().cast(pa.float32()).to_numpy())
        except (pa.ArrowInvalid, UnicodeError):
            return None


class BinaryFile(VectorFile):
    """For each word: the word, a space, its little-endian floats, and sometimes a line feed."""

    entry_name = "word"

    def blocks(self) -> Iterator[Block]:
        assert self.count
        vector_bytes = FLOAT_BYTES * self.dim
        done = 0
        unread = b""
        while done < self.count and len(unread) < vector_bytes + MAX_LINE_BYTES:
            more = self.stream.read(BLOCK_BYTES)
            if not more:
                break
            block, unread = self._whole_entries(unread + more, done + 1, self.count - done)
            done += len(block.words)
            if block.words:
                yield block
        self.ends_cleanly = unread in (b"", b"\n")

    def _whole_entries(self, buffer: bytes, first: int, most: int) -> tuple[Block, bytes]:
        """The entries that lie wholly in `buffer`, and the bytes that follow them."""
        vector_bytes = FLOAT_BYTES * self.dim
        last_possible_space = len(buffer) - vector_bytes - 1
        words = []
        entries = []
        start = 0
        for _ in range(most):
            space = buffer.find(b" ", start)
            if not 0 <= space <= last_possible_space:
                break
            words.append(buffer[start:space].lstrip(b"\n"))
            start = space + 1 + vector_bytes
            entries.append(buffer[space + 1 : start])
        return Block(words, entries, first), buffer[start:]

    def floats(self, entries: list[bytes]) -> np.ndarray | None:
        return self._if_finite(np.frombuffer(b"".join(entries), "<f4"))


def recognise(name: str, stream: io.BufferedReader) -> VectorFile:
    """Tell the layout of the file called `name` from the start of its `stream`."""
    refuse_lookalike(name, stream.peek()[:START_BYTES])
    first_line = stream.readline(MAX_LINE_BYTES)
    if b"\r" in first_line.strip():
        raise QiqcError(f"{name} ends its lines with a lone carriage return. Save it with LF or CRLF line ends.")
    _refuse_endless(name, first_line, 1)
    first_line = first_line.removeprefix(BYTE_ORDER_MARK)

    header = HEADER.fullmatch(first_line)
    start = (b"" if header else first_line) + stream.peek()[:MAX_LINE_BYTES]
    first_entry = next((line for line in start.split(b"\n") if line.strip()), b"")
    numbers = _trailing_numbers(first_entry)
    count = int(header[1]) if header else None
    dim = int(header[2]) if header else numbers
    if not 0 < dim <= MAX_DIM or count == 0:
        raise QiqcError(
            f"{name} is not a vector file: it starts with {first_line[:50]!r}. Give GloVe text, fastText .vec or "
            f"word2vec binary, of at most {MAX_DIM} dimensions."
        )
    if header and not (numbers and _is_printable(first_entry.partition(b" ")[2])):
        return BinaryFile(name, stream, dim, count)
    file = TextFile(name, stream, dim, count)
    file.first_line = b"" if header else first_line
    file.has_tabs = b"\t" in first_entry.strip()
    return file


def _refuse_endless(name: str, line: bytes, line_number: int) -> None:
    if len(line) >= MAX_LINE_BYTES:
        raise QiqcError(
            f"{name} is not a vector file: line {line_number} is over {MAX_LINE_BYTES:,} bytes long. "
            "Give a file that has one word and its numbers on each line."
        )


def _trailing_numbers(line: bytes) -> int:
    after_word = line.split()[1:]
    return len(list(itertools.takewhile(NUMBER.fullmatch, reversed(after_word))))


def _is_printable(values: bytes) -> bool:
    return values.isascii() and values.decode().replace("\t", " ").strip().isprintable()
