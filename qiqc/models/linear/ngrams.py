"""Count the word and character n-grams of texts, and weigh them by TF-IDF.

An n-gram is known by a 64-bit hash, so a model is plain arrays and needs no list of strings.
"""

import zlib
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from qiqc.data.corpus import Corpus, offsets_of, spans

Unit = Literal["word", "char"]
UNITS: tuple[Unit, ...] = ("word", "char")
CHAR_SIZES = range(2, 6)
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# A hash can be reversed by trying words, so a stored n-gram that only one text holds would give that text away.
MIN_TEXTS = 2


class Vocabulary(NamedTuple):
    """The n-grams that a model knows."""

    keys: np.ndarray  # uint64 [n-grams], their hashes in rising order
    idf: np.ndarray  # float32 [n-grams]
    # Any other n-gram counts this much towards a text's length. Otherwise a text of rare words would put all its
    # weight on its few common ones.
    unknown_idf: float


@dataclass(frozen=True)
class Documents:
    """Texts in lower case, as documents. Field f of text i is document `i * fields + f`, and may be empty."""

    words: list[str]  # only those that occur
    tokens: np.ndarray  # [all tokens]
    lengths: np.ndarray  # [texts * fields]
    fields: int

    @classmethod
    def of(cls, corpus: Corpus, fields: int) -> "Documents":
        used, renumbered = corpus.renumbered()
        words = [corpus.words[word].lower() for word in used.tolist()]
        if fields == 1:
            return cls(words, renumbered.tokens, corpus.lengths, fields)
        starts, lengths = corpus.field_spans(fields)
        return cls(words, renumbered.tokens[spans(starts.ravel(), lengths.ravel())], lengths.ravel(), fields)

    def word_hashes(self) -> np.ndarray:
        return np.array([zlib.crc32(word.encode()) for word in self.words], np.uint64)

    def fingerprints(self) -> np.ndarray:
        """A hash of each document, which repeats of it share even if they differ in case or punctuation."""
        is_word = np.array([any(map(str.isalnum, word)) for word in self.words], bool)
        scrambled = self.word_hashes() * HASH_MULTIPLIER
        scrambled ^= scrambled >> np.uint64(32)
        running_sums = np.concatenate([np.zeros(1, np.uint64), (scrambled * is_word)[self.tokens].cumsum()])
        return np.diff(running_sums[offsets_of(self.lengths)])


class Ngrams:
    """The n-grams of one `unit` in some `documents`, counted once for any number of models.

    Word n-grams are up to `order` words long. Character n-grams lie within a word and the spaces around it.
    """

    def __init__(self, documents: Documents, unit: Unit, order: int) -> None:
        self.documents = documents
        if unit == "word":
            symbols = documents.word_hashes()[documents.tokens]
            counts, self.hashes = _count(symbols, documents.lengths, range(1, order + 1))
        else:
            counts, self.hashes = _count_characters(documents)
        counts.data = 1 + np.log(counts.data)
        self.frequencies = counts  # [documents, n-grams], on a logarithmic scale

    def vocabulary(self) -> Vocabulary:
        """The n-grams that several texts hold, each with its smoothed inverse document frequency."""
        kept = self._holders() >= MIN_TEXTS
        idf = self._idf(self._documents_with(self.frequencies)[kept])
        return Vocabulary(self.hashes[kept], idf, unknown_idf=float(self._idf(np.array(1))))

    def _idf(self, documents_with: np.ndarray) -> np.ndarray:
        return (1 + np.log((1 + self.frequencies.shape[0]) / (1 + documents_with))).astype(np.float32)

    def tf_idf(self, vocabulary: Vocabulary) -> sparse.csr_array:
        """The matrix [documents, n-grams of `vocabulary`]. With its unknown n-grams, a row would have length 1."""
        places, known = self._look_up(vocabulary)
        weighted = self._weighted(_idf_at(vocabulary, places, known, vocabulary.unknown_idf))
        weighted.data *= known[weighted.indices]
        weighted.eliminate_zeros()
        shape = (weighted.shape[0], len(vocabulary.keys))
        return sparse.csr_array((weighted.data, places[weighted.indices], weighted.indptr), shape)

    def tf_idf_of_all(self, vocabulary: Vocabulary) -> sparse.csr_array:
        """Like `tf_idf`, with a column for each n-gram here. One that `vocabulary` lacks counts as its rarest."""
        places, known = self._look_up(vocabulary)
        return self._weighted(_idf_at(vocabulary, places, known, vocabulary.idf.max(initial=1)))

    def _look_up(self, vocabulary: Vocabulary) -> tuple[np.ndarray, np.ndarray]:
        """The place in the vocabulary of each n-gram here, and whether it is there at all."""
        places = np.searchsorted(vocabulary.keys, self.hashes).astype(self.frequencies.indices.dtype)
        known = places < len(vocabulary.keys)
        known[known] = vocabulary.keys[places[known]] == self.hashes[known]
        return places, known

    def _weighted(self, idf: np.ndarray) -> sparse.csr_array:
        weighted = self.frequencies.copy()
        weighted.data *= idf[weighted.indices]
        squares = sparse.csr_array((weighted.data**2, weighted.indices, weighted.indptr), weighted.shape)
        lengths = np.sqrt(squares.sum(axis=1)).clip(min=1)  # A length is either 0 or at least 1.
        weighted.data /= np.repeat(lengths, np.diff(weighted.indptr))
        return weighted

    def _holders(self) -> np.ndarray:
        """How many texts hold each n-gram. Repeats of a text count once, and so do repeats of a field."""
        fields = self.documents.fields
        fingerprints = self.documents.fingerprints()
        distinct_documents = np.unique(fingerprints, return_index=True)[1]
        holders = self._documents_with(self.frequencies[distinct_documents])
        if fields == 1:
            return holders
        distinct_texts = np.unique(fingerprints.reshape(-1, fields).sum(axis=1), return_index=True)[1]
        whole_texts = sum(self.frequencies[distinct_texts * fields + field] for field in range(fields))
        return np.minimum(holders, self._documents_with(whole_texts))

    def _documents_with(self, frequencies: sparse.csr_array) -> np.ndarray:
        return np.bincount(frequencies.indices, minlength=len(self.hashes))


def _idf_at(vocabulary: Vocabulary, places: np.ndarray, known: np.ndarray, unknown_idf: float) -> np.ndarray:
    idf = np.full(len(places), unknown_idf, np.float32)
    idf[known] = vocabulary.idf[places[known]]
    return idf


def _count_characters(documents: Documents) -> tuple[sparse.csr_array, np.ndarray]:
    """A word's character n-grams are the same wherever it stands, so each word is only taken apart once."""
    padded = [f" {word} " for word in documents.words]
    characters = np.frombuffer("".join(padded).encode("utf-32-le"), "<u4").astype(np.uint64)
    ngrams_of_word, hashes = _count(characters, np.array([len(word) for word in padded]), CHAR_SIZES)
    ones = np.ones(len(documents.tokens), np.float32)
    entries = (ones, documents.tokens.astype(np.int32), offsets_of(documents.lengths).astype(np.int32))
    words_of_document = sparse.csr_array(entries, (len(documents.lengths), len(padded)))
    return words_of_document @ ngrams_of_word, hashes


def _count(symbols: np.ndarray, lengths: np.ndarray, sizes: range) -> tuple[sparse.csr_array, np.ndarray]:
    """Count the n-grams of these `sizes` in sequences of `symbols` that lie end to end and have these `lengths`.

    It returns the counts [sequences, distinct n-grams], and those n-grams' hashes in rising order.
    """
    sequence_of = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)  # [symbols]
    hashes = []
    sequences = []
    rolling = symbols  # At step n, element i is the hash of the n symbols that start at i.
    for n in range(1, sizes.stop):
        if n > 1:
            rolling = rolling[:-1] * HASH_MULTIPLIER + symbols[n - 1 :]
        if n in sizes:
            sequence_of_last = sequence_of[n - 1 :]
            within_one = sequence_of[: len(rolling)] == sequence_of_last
            hashes.append(rolling[within_one])
            sequences.append(sequence_of_last[within_one])
    distinct, columns = np.unique(np.concatenate(hashes), return_inverse=True)
    ones = np.ones(len(columns), np.float32)
    places = (np.concatenate(sequences), columns.astype(np.int32))
    return sparse.csr_array((ones, places), (len(lengths), len(distinct))), distinct
