"""Tokenised texts, held as one flat array of word ids."""

import functools
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

PAD = 0
UNKNOWN = 1
RESERVED = ["<pad>", "<unk>"]  # The first words of every vocabulary. No text yields them.

# A row with several text columns is one text with several fields. This character stands between them.
FIELD_SEPARATOR = "\x1e"
# In a corpus of such texts, and in no other, the separator is the word that follows the reserved ones.
SEPARATOR_WORD = "<sep>"
SEPARATOR = len(RESERVED)

# These scripts are written without spaces between words.
UNSPACED_ALPHABETS = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Myanmar and Khmer
KANA_AND_HAN = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
UNSPACED = UNSPACED_ALPHABETS + KANA_AND_HAN


@dataclass(frozen=True)
class Corpus:
    """Texts as word ids, end to end. Text i is `tokens[offsets[i]:offsets[i + 1]]`, and is never empty."""

    FILES: ClassVar[tuple[str, str, str]] = ("words.json", "tokens.npy", "offsets.npy")

    words: list[str]  # the spelling of each id; empty if the ids are word pieces or rows of a table of vectors
    tokens: np.ndarray  # int32 [all tokens]
    offsets: np.ndarray  # int64 [texts + 1]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @functools.cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def has_fields(self) -> bool:
        """Whether the texts have several fields. A corpus without `words` cannot tell, and says no."""
        return len(self.words) > SEPARATOR and self.words[SEPARATOR] == SEPARATOR_WORD

    def save(self, folder: Path) -> None:
        words_file, tokens_file, offsets_file = self.FILES
        (folder / words_file).write_text(json.dumps(self.words))
        np.save(folder / tokens_file, self.tokens)
        np.save(folder / offsets_file, self.offsets)

    @classmethod
    def load(cls, folder: Path) -> "Corpus":
        words_file, tokens_file, offsets_file = cls.FILES
        words = json.loads((folder / words_file).read_text())
        return cls(words, np.load(folder / tokens_file), np.load(folder / offsets_file))

    def take(self, rows: np.ndarray, max_len: int | None = None) -> "Corpus":
        """The texts at `rows`, each cut to its first `max_len` tokens if that is given."""
        lengths = self.lengths[rows]
        if max_len:
            lengths = lengths.clip(max=max_len)
        tokens = self.tokens[spans(self.offsets[rows], lengths)]
        return Corpus(self.words, tokens, offsets_of(lengths))

    def followed_by(self, other: "Corpus") -> "Corpus":
        """These texts and then those of `other`, which must number its words in the same way."""
        tokens = np.concatenate([self.tokens, other.tokens])
        lengths = np.concatenate([self.lengths, other.lengths])
        return Corpus(self.words, tokens, offsets_of(lengths))

    def separator_counts(self) -> np.ndarray:
        """How many separators each text holds. Spliced texts may hold more or fewer than real ones."""
        if not self.has_fields:
            return np.zeros(len(self), np.int64)
        places = np.flatnonzero(self.tokens == SEPARATOR)
        return np.diff(np.searchsorted(places, self.offsets))

    def field_spans(self, fields: int) -> tuple[np.ndarray, np.ndarray]:
        """Where each of a text's `fields` fields starts in `tokens`, and its length. Both are [texts, fields].

        A text with too few separators ends in empty fields. With too many, its last field holds the rest.
        """
        counts = self.separator_counts()
        places = np.flatnonzero(self.tokens == SEPARATOR)
        first_place = offsets_of(counts)[:-1]
        text_ends = self.offsets[1:]
        ends = np.repeat(text_ends[:, None], fields, axis=1)
        for field in range(fields - 1):
            separated = counts > field
            ends[separated, field] = places[first_place[separated] + field]
        starts = np.column_stack([self.offsets[:-1], ends[:, :-1] + 1])
        starts = np.minimum(starts, text_ends[:, None])
        return starts, ends - starts

    def fitted(self, max_len: int) -> "Corpus":
        """Texts of several fields, cut to `max_len` tokens so that a long field never pushes out a short one.

        Texts of one field are returned as they are, because a network cuts those from the end by itself.
        """
        if not self.has_fields or self.lengths.max(initial=0) <= max_len:
            return self
        separators = self.separator_counts()
        starts, lengths = self.field_spans(separators.max() + 1)
        kept = cut_longest_first(lengths, (max_len - separators).clip(min=0))
        dropped = spans((starts + kept).ravel(), (lengths - kept).ravel())
        cut = Corpus(self.words, np.delete(self.tokens, dropped), offsets_of(kept.sum(axis=1) + separators))
        return cut.take(np.arange(len(cut)), max_len)  # The separators alone may outnumber `max_len`.

    def caseless(self) -> np.ndarray:
        """A number for each word, which spellings that differ only in case share."""
        numbers: dict[str, int] = {}
        return np.array([numbers.setdefault(word.lower(), len(numbers)) for word in self.words], np.int32)

    def renumbered(self) -> tuple[np.ndarray, "Corpus"]:
        """The ids that occur, and the texts with those ids numbered from 0. Unlike `np.unique`, it needs no sort."""
        occurs = np.bincount(self.tokens) > 0
        new_ids = occurs.cumsum(dtype=np.int32) - 1
        return np.flatnonzero(occurs), Corpus([], new_ids[self.tokens], self.offsets)

    def texts(self) -> list[str]:
        """The texts written out again, with spaces where people usually put them."""
        before_clitic_or_stop = r" (?=n't\b|'\w|[.,;:?!](?: |$))"
        inside_unspaced_script = f"(?<=[{UNSPACED}]) (?=[{UNSPACED}])"
        needless_space = re.compile(f"{before_clitic_or_stop}|{inside_unspaced_script}")
        spellings = np.array(self.words, object)[self.tokens]
        texts = [needless_space.sub("", " ".join(words)) for words in np.split(spellings, self.offsets[1:])[:-1]]
        if not self.has_fields:
            return texts
        separator = re.compile(rf" ?(?<!\S){SEPARATOR_WORD} ?")
        return [separator.sub(FIELD_SEPARATOR, text) for text in texts]


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """Where sequences of these `lengths` start when they lie end to end, followed by where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges `start, ..., start + length - 1` for each of `starts` and `lengths`, end to end."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def cut_longest_first(lengths: np.ndarray, room: np.ndarray | int) -> np.ndarray:
    """The `lengths` [texts, fields] that remain when each text's longest fields are cut until it fits in `room`."""
    texts, fields = lengths.shape
    every_text = np.arange(texts)
    shortest_first = np.argsort(lengths, axis=1, kind="stable")
    kept = np.zeros_like(lengths)
    for rank in range(fields):
        # Each field may take an equal share of what the shorter fields have left.
        field = shortest_first[:, rank]
        share = (room - kept.sum(axis=1)) // (fields - rank)
        kept[every_text, field] = np.minimum(lengths[every_text, field], share)
    return kept
