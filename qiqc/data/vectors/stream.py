"""Read the wanted words' vectors from a file of any size, in little memory."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from qiqc.core.compressed import open_bytes
from qiqc.core.errors import QiqcError
from qiqc.core.progress import bar
from qiqc.data.text import TextRules, normalise
from qiqc.data.vectors.formats import DOWNLOAD_AGAIN, Block, VectorFile, recognise
from qiqc.data.vectors.lookup import Picker
from qiqc.data.vectors.sources import Source

UNDECODABLE = re.compile("[\udc80-\udcff]")  # Bytes that are not UTF-8 are decoded as these.
PARSING_THREADS = 2
BLOCKS_IN_FLIGHT = 8
LATEST_RULES = TextRules()


@dataclass
class Vectors:
    """The wanted words of one source. Each vector has length 1, which puts all sources on one scale."""

    words: dict[str, int]  # the row of each word, in the order of the file
    matrix: np.ndarray  # float16 [rows, dim]
    skipped: int = 0  # the number of words that are not valid UTF-8
    notices: list[str] = field(default_factory=list)


class Parsed(NamedTuple):
    """The wanted entries of one block."""

    words: list[str]
    as_written: list[bool]  # whether the file has the word in ASCII, just as a text's token has it
    matrix: np.ndarray


def read_vectors(source: Source, pick: Picker, rules: TextRules = LATEST_RULES) -> Vectors:
    """The vectors of the words that `pick` chooses from the file `source`, spelt as texts are under `rules`."""
    jobs: list[Future[Parsed]] = []
    # Arrow parses without Python's lock, so other cores can do that while this one scans on.
    with _open(source, rules) as scan, ThreadPoolExecutor(PARSING_THREADS) as pool:
        for words, block in scan:
            jobs.append(pool.submit(_parse, scan.file, block, words, pick(words)))
            if len(jobs) > BLOCKS_IN_FLIGHT:
                jobs[-BLOCKS_IN_FLIGHT].result()  # Waiting here bounds the unparsed text that is held in memory.
    parsed = [job.result() for job in jobs]
    return Vectors(_rows(parsed), np.concatenate([part.matrix for part in parsed]), scan.skipped, scan.notices)


def first_words(source: Source, count: int, rules: TextRules = LATEST_RULES) -> list[str]:
    """The first `count` words of the file `source`, which are its commonest, spelt as texts are under `rules`."""
    with _open(source, rules) as scan:
        words = (word for block_words, _ in scan for word in block_words if word)
        return list(itertools.islice(words, count))


def rescaled(matrix: np.ndarray, length: float = 1) -> np.ndarray:
    """The `matrix` in float16, with every row that is not zero scaled to this `length`."""
    matrix = np.asarray(matrix, np.float32)
    lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
    factors = length / np.maximum(lengths, np.float32(1e-20))
    return (matrix * factors[:, None]).astype(np.float16)


class Scan:
    """One pass over a `file`, which yields each block with its words spelt as texts are under `rules`."""

    def __init__(self, file: VectorFile, title: str, rules: TextRules) -> None:
        self.file = file
        self.title = title  # of the progress bar
        self.rules = rules
        self.skipped = 0
        self.notices: list[str] = []

    def __iter__(self) -> Iterator[tuple[list[str], Block]]:
        seen = 0
        with bar(self.title, self.file.count, " words") as progress:
            for block in self.file.blocks():
                yield self._normalised(self._decoded(block.words)), block
                seen += len(block.words)
                progress.update(len(block.words))
        self._check_count(seen)

    def _decoded(self, words: list[bytes]) -> list[str]:
        """A word that is not UTF-8 becomes "", which no text has. Dropping its bad bytes would make it another word."""
        joined = b" ".join(words).decode(errors="surrogateescape")
        decoded = joined.split(" ")
        if UNDECODABLE.search(joined):
            for place, word in enumerate(decoded):
                if UNDECODABLE.search(word):
                    decoded[place] = ""
                    self.skipped += 1
        return decoded

    def _normalised(self, words: list[str]) -> list[str]:
        if self.rules.version == 1:
            return words
        return [word if word.isascii() and "&" not in word else self._normal_word(word) for word in words]

    def _normal_word(self, word: str) -> str:
        normal = normalise(word, self.rules.version)
        # No token holds a space, and a block's words are joined by spaces when they are searched.
        return word if " " in normal else normal

    def _check_count(self, seen: int) -> None:
        promised = self.file.count
        if not promised or seen >= promised:
            return
        # Some published files count one word too many. A download is most unlikely to break off exactly there.
        if seen and seen == promised - 1 and self.file.ends_cleanly:
            self.notices.append(f"{self.file.name} has {seen:,} words, though its first line says {promised:,}.")
            return
        raise QiqcError(f"{self.file.name} is truncated at word {seen + 1} of {promised}. {DOWNLOAD_AGAIN}")


@contextlib.contextmanager
def _open(source: Source, rules: TextRules) -> Iterator[Scan]:
    assert source.path
    with open_bytes(source.path, source.member) as stream:
        yield Scan(recognise(str(source), stream), source.name, rules)


def _parse(file: VectorFile, block: Block, words: list[str], picked: list[int]) -> Parsed:
    entries = {place: block.entries[place] for place in picked}
    matrix = file.floats(list(entries.values()))
    if matrix is None:  # Few blocks hold an unusual entry, so only those pay for tidying.
        entries = {place: file.tidied(entry, block.first + place) for place, entry in entries.items()}
        entries = {place: entry for place, entry in entries.items() if entry}
        matrix = file.floats(list(entries.values()))
    if matrix is None:
        place = next(place for place, entry in entries.items() if file.floats([entry]) is None)
        raise QiqcError(
            f"{file.name}, {file.entry_name} {block.first + place}: the vector of {words[place]!r} is not all "
            "finite numbers. Correct or remove it."
        )
    as_written = [block.words[place].isascii() and len(block.words[place]) == len(words[place]) for place in entries]
    return Parsed([words[place] for place in entries], as_written, rescaled(matrix))


def _rows(parsed: list[Parsed]) -> dict[str, int]:
    """The row of each word. Of several entries that normalise alike, the first is the commonest, and counts.

    An ASCII word's own entry comes before that, so "&amp;" or a full-width "?" never displaces "&" or "?".
    """
    words = itertools.chain.from_iterable(part.words for part in parsed)
    as_written = itertools.chain.from_iterable(part.as_written for part in parsed)
    first_rows: dict[str, int] = {}
    own_rows: dict[str, int] = {}
    for row, (word, is_own) in enumerate(zip(words, as_written, strict=True)):
        first_rows.setdefault(word, row)
        if is_own:
            own_rows.setdefault(word, row)
    return first_rows | own_rows
