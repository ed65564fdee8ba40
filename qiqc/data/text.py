"""Tokenise and encode: the same code for training and prediction."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qiqc.core.settings import TextSettings

PAD, UNKNOWN = 0, 1
RESERVED = ["<pad>", "<unk>"]  # no text yields these, since "<" is a token of its own

# Thai and Lao, Tibetan, Myanmar, Khmer, kana and Han: written without spaces, so read by character.
UNSPACED = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
SKIN_TONES = "\U0001f3fb-\U0001f3ff"
FLAG_HALVES = "\U0001f1e6-\U0001f1ff"


@dataclass(frozen=True)
class Corpus:
    """Texts as word ids, end to end: text i is `tokens[offsets[i]:offsets[i + 1]]`, never empty."""

    words: list[str]
    tokens: np.ndarray  # int32 [all tokens]
    offsets: np.ndarray  # int64 [texts + 1]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @functools.cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def caseless(self) -> np.ndarray:
        """A number for each word, which spellings that differ only in case share."""
        numbers: dict[str, int] = {}
        return np.array([numbers.setdefault(word.lower(), len(numbers)) for word in self.words], np.int32)

    def take(self, rows: np.ndarray, max_len: int | None = None) -> "Corpus":
        lengths = self.lengths[rows].clip(max=max_len) if max_len else self.lengths[rows]
        tokens = self.tokens[spans(self.offsets[rows], lengths)]
        return Corpus(self.words, tokens, offsets_of(lengths))

    def followed_by(self, other: "Corpus") -> "Corpus":
        lengths = np.concatenate([self.lengths, other.lengths])
        return Corpus(self.words, np.concatenate([self.tokens, other.tokens]), offsets_of(lengths))

    def texts(self) -> list[str]:
        """Written out again, spaced as people mostly do."""
        spelt = np.split(np.array(self.words, object)[self.tokens], self.offsets[1:])[:-1]
        needless = re.compile(rf" (?=n't\b|'\w|[.,;:?!](?: |$))|(?<=[{UNSPACED}]) (?=[{UNSPACED}])")
        return [needless.sub("", " ".join(words)) for words in spelt]

    def renumbered(self) -> tuple[np.ndarray, "Corpus"]:
        """The ids that occur, and the texts with those numbered from 0. Like `np.unique`, but with no sort."""
        occurs = np.bincount(self.tokens) > 0
        return np.flatnonzero(occurs), Corpus([], (occurs.cumsum(dtype=np.int32) - 1)[self.tokens], self.offsets)


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges `start, ..., start + length - 1`, end to end."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


@functools.cache
def token_pattern(level: str) -> re.Pattern[str]:
    # Python's \w leaves out combining marks, which would tear Hindi or Arabic words apart.
    marks = "".join(c for c in map(chr, range(0x300, 0xFE30)) if unicodedata.category(c)[0] == "M")
    symbol = rf"\S[{marks}{SKIN_TONES}]*"
    character = rf"[{FLAG_HALVES}]{{2}}|{symbol}(?:\u200d{symbol})*"  # a joined emoji is one
    if level == "char":
        return re.compile(character)
    # English clitics are split as GloVe spells them: "don't" is "do", "n't".
    letter = rf"[^\W_{UNSPACED}]"
    clitic = r"(?i:n't|(?<=\w)'(?:s|m|d|re|ve|ll))\b"
    word = rf"(?:(?![nN]'[tT]\b){letter}[{marks}\u200c]*)+"
    return re.compile(rf"{clitic}|\d+(?:[.,]\d+)+|{word}|{character}")


def normalise(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("\u2019", "'").replace("\u200b", " ")  # a space of no width


def tokenise(text: str, settings: TextSettings) -> list[str]:
    if settings.lowercase:
        text = text.lower()
    if settings.level == "word" and text.isascii() and text.isalnum():
        return [text]  # most of any English text
    return token_pattern(settings.level).findall(normalise(text))


def encode(texts: Sequence[str] | pa.ChunkedArray, settings: TextSettings) -> Corpus:
    """Tokenise texts and number their words, in order of first appearance.

    Arrow splits at spaces, so Python only tokenises each *distinct* piece between them.
    """
    if not isinstance(texts, pa.ChunkedArray):
        texts = pa.chunked_array([texts], pa.large_string())
    split = pc.ascii_split_whitespace(texts)
    pieces_per_text = pc.list_value_length(split).to_numpy()
    pieces = pc.dictionary_encode(pc.list_flatten(split))
    del split
    if not len(pieces):
        return Corpus(list(RESERVED), np.zeros(0, np.int32), np.zeros(1, np.int64))

    tokenised = [tokenise(piece, settings) for piece in pieces.chunk(0).dictionary.to_pylist()]
    flat = list(itertools.chain.from_iterable(tokenised))
    ids = {word: i for i, word in enumerate(dict.fromkeys(RESERVED + flat))}
    ids_of_piece = pa.LargeListArray.from_arrays(
        offsets_of(np.fromiter(map(len, tokenised), np.int64)),
        np.fromiter(map(ids.__getitem__, flat), np.int32),
    )
    # Chunk by chunk, since Arrow's `take` needs several times its result in scratch space.
    tokens = np.concatenate([ids_of_piece.take(chunk.indices).values.to_numpy() for chunk in pieces.chunks])
    sizes = ids_of_piece.value_lengths().to_numpy().astype(np.int32)
    sizes = np.concatenate([sizes[chunk.indices.to_numpy()] for chunk in pieces.chunks])
    first_pieces = offsets_of(pieces_per_text)[:-1]  # no text lacks one
    offsets = offsets_of(np.add.reduceat(sizes, first_pieces, dtype=np.int32))

    # An empty text gets one real token: there is no maximum over nothing, and cuDNN refuses it.
    empty = np.diff(offsets) == 0
    if empty.any():
        tokens = np.insert(tokens, offsets[:-1][empty], UNKNOWN)
        offsets = offsets + offsets_of(empty)
    return Corpus(list(ids), tokens, offsets)
