"""What `embed` writes: the prepared words' vectors, a checkpoint's pieces and weights, or its sentence vectors."""

from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np

from qiqc.core.records import Json, Record
from qiqc.data.corpus import Corpus
from qiqc.models.architecture import Architecture
from qiqc.models.checkpoint import Checkpoint
from qiqc.models.encoders import FROZEN
from qiqc.models.kind import Reads
from qiqc.models.pieces import PieceTokenizer
from qiqc.models.training import Arrays, SentenceVectors, Texts
from qiqc.stages.artifacts.prepared import Dataset

VECTORS = "vectors.npy"
ROWS = "rows.npy"
WEIGHTS = "weights.npz"
TOKENIZER = "tokenizer.json"
SENTENCES = "sentences.npz"


class EmbedSummary(Record):
    sources: list[str]  # none if the vectors are learned from scratch
    dim: int  # of the vectors as they were read
    width: int  # with the flags, and any dimensions trained on the texts
    joined_dims: tuple[int, ...] = ()  # of each source, if they are concatenated
    word_coverage: float | None = None
    token_coverage: float | None = None
    missing: list[tuple[str, int]] = []  # the commonest words without a vector, and their counts
    skipped_lines: int = 0
    notices: list[str] = []


class PiecesSummary(Record):
    checkpoint: str
    architecture: Json
    pieces: int = 0  # in its vocabulary
    unknown_share: float = 0.0  # of the texts' pieces
    cut: int = 0  # the texts with more pieces than the architecture's `max_len`

    def encoder(self) -> Architecture:
        architecture = FROZEN.architecture(self.architecture)
        assert architecture
        return architecture


class SentencesSummary(Record):
    rows: int


class Embedding(Protocol):
    """The way from the prepared texts to what one kind of model reads."""

    def texts(self) -> Texts:
        """Every row of the dataset."""

    def other_texts(self, corpus: Corpus, max_len: int) -> Texts:
        """More texts that are made of the dataset's words."""

    def pretrained(self) -> Arrays:
        """Weights to start from."""


class PlainWords:
    """No embedding: the words themselves, at their full length."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset

    def texts(self) -> Texts:
        return Texts(self.dataset.corpus)

    def other_texts(self, corpus: Corpus, max_len: int) -> Texts:
        return Texts(corpus)

    def pretrained(self) -> Arrays:
        return {}


class WordVectors:
    def __init__(self, dataset: Dataset, folder: Path) -> None:
        self.dataset = dataset
        self.vectors: np.ndarray = np.load(folder / VECTORS)  # float16 [rows, width]
        self.rows: np.ndarray = np.load(folder / ROWS)  # the row of each prepared word

    @staticmethod
    def save(folder: Path, vectors: np.ndarray, rows: np.ndarray) -> None:
        np.save(folder / VECTORS, vectors)
        np.save(folder / ROWS, rows)

    def texts(self) -> Texts:
        return self.other_texts(self.dataset.corpus, self.dataset.max_len)

    def other_texts(self, corpus: Corpus, max_len: int) -> Texts:
        corpus = corpus.fitted(max_len)
        return Texts(Corpus([], self.rows[corpus.tokens], corpus.offsets), self.vectors)

    def pretrained(self) -> Arrays:
        return {}


class PieceVectors:
    def __init__(self, dataset: Dataset, folder: Path) -> None:
        self.dataset = dataset
        self.folder = folder
        self.vectors: np.ndarray = np.load(folder / VECTORS)  # float32 [pieces, dim]
        self._tokenizers: dict[int, PieceTokenizer] = {}  # by max_len

    @staticmethod
    def save(folder: Path, checkpoint: Checkpoint, corpus: Corpus) -> None:
        corpus.save(folder)
        np.save(folder / VECTORS, checkpoint.vectors)
        np.savez(folder / WEIGHTS, allow_pickle=False, **checkpoint.arrays)
        (folder / TOKENIZER).write_text(checkpoint.tokenizer, encoding="utf-8")

    @cached_property
    def tokenizer_json(self) -> str:
        return (self.folder / TOKENIZER).read_text(encoding="utf-8")

    def texts(self) -> Texts:
        return Texts(Corpus.load(self.folder), self.vectors)

    def other_texts(self, corpus: Corpus, max_len: int) -> Texts:
        if max_len not in self._tokenizers:
            self._tokenizers[max_len] = PieceTokenizer(self.tokenizer_json, max_len, self.dataset.rules.fields)
        return Texts(self._tokenizers[max_len].encode(corpus.texts()), self.vectors)

    def pretrained(self) -> Arrays:
        return dict(np.load(self.folder / WEIGHTS))


def save_sentences(folder: Path, sentences: SentenceVectors) -> None:
    np.savez(folder / SENTENCES, **vars(sentences))


def load_sentences(folder: Path) -> SentenceVectors:
    return SentenceVectors(**np.load(folder / SENTENCES))


def open_embedding(reads: Reads, dataset: Dataset, folder: Path | None) -> Embedding:
    if folder is None:
        return PlainWords(dataset)
    return PieceVectors(dataset, folder) if reads == "pieces" else WordVectors(dataset, folder)
