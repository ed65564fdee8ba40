"""The linear model: TF-IDF of word and character n-grams, under a linear SVM from scikit-learn.

An n-gram is known by a 64-bit hash, so the model is plain arrays and needs no list of strings.
"""

import math
import time
import warnings
import zlib

import numpy as np
from scipy import sparse

from qiqc.data.text import Corpus

SHARD_TOKENS = 2_000_000  # more is fitted in shards whose weights are averaged, in bounded memory
MAX_WEIGHTS = 20_000_000  # features times classes
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
KINDS = ("word", "char")
Arrays = dict[str, np.ndarray]


def _ngrams(symbols: np.ndarray, lengths: np.ndarray, sizes: range) -> tuple[np.ndarray, np.ndarray]:
    """The hashes of the n-grams within sequences that lie end to end, and the sequence of each."""
    owner = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    hashes, owners, rolling = [], [], symbols
    for n in range(1, sizes.stop):
        if n > 1:
            rolling = rolling[:-1] * MULTIPLIER + symbols[n - 1 :]
        if n in sizes:
            inside = owner[: len(rolling)] == owner[n - 1 :]
            hashes.append(rolling[inside])
            owners.append(owner[n - 1 :][inside])
    return np.concatenate(hashes), np.concatenate(owners)


def _matrix(hashes: np.ndarray, owners: np.ndarray, rows: int) -> tuple[sparse.csr_array, np.ndarray]:
    """Counts [rows, distinct hashes], and those hashes in rising order."""
    distinct, columns = np.unique(hashes, return_inverse=True)
    ones = np.ones(len(owners), np.float32)
    return sparse.csr_array((ones, (owners, columns.astype(np.int32))), (rows, len(distinct))), distinct


class Grams:
    """The n-grams of one kind in some texts, counted once for any number of models."""

    def __init__(self, corpus: Corpus, kind: str, order: int) -> None:
        used, renumbered = corpus.renumbered()
        tokens, words = renumbered.tokens, [corpus.words[i].lower() for i in used.tolist()]
        if kind == "word":
            symbols = np.array([zlib.crc32(word.encode()) for word in words], np.uint64)
            counts, hashes = _matrix(*_ngrams(symbols[tokens], corpus.lengths, range(1, order + 1)), len(corpus))
        else:
            # A word's character n-grams are the same wherever it stands: [texts, words] @ [words, n-grams].
            letters = np.frombuffer("".join(f" {word} " for word in words).encode("utf-32-le"), "<u4")
            lengths = np.array([len(word) + 2 for word in words])
            of_word, hashes = _matrix(*_ngrams(letters.astype(np.uint64), lengths, range(2, 6)), len(words))
            parts = np.ones(len(tokens), np.float32), tokens.astype(np.int32), corpus.offsets.astype(np.int32)
            counts = sparse.csr_array(parts, (len(corpus), len(words))) @ of_word
        counts.data = 1 + np.log(counts.data)
        self.kind, self.hashes, self.frequencies = kind, hashes, counts

    def vocabulary(self, size: int) -> Arrays:
        """The `size` commonest, each with its smoothed inverse document frequency."""
        texts_with = np.bincount(self.frequencies.indices, minlength=len(self.hashes))
        kept = np.sort(np.argsort(-texts_with, kind="stable")[:size])
        idf = 1 + np.log((1 + self.frequencies.shape[0]) / (1 + texts_with[kept]))
        return {f"{self.kind}_keys": self.hashes[kept], f"{self.kind}_idf": idf.astype(np.float32)}

    def tf_idf(self, model: Arrays) -> sparse.csr_array:
        """[texts, the model's n-grams], each row of length 1. An n-gram that it lacks is an entry of 0."""
        keys, counts = model[f"{self.kind}_keys"], self.frequencies
        place = np.searchsorted(keys, self.hashes).clip(max=len(keys) - 1).astype(counts.indices.dtype)
        idf = model[f"{self.kind}_idf"][place] * (keys[place] == self.hashes)
        values = counts.data * idf[counts.indices]
        lengths = np.sqrt(np.add.reduceat(values * values, counts.indptr[:-1]))  # no text lacks an n-gram
        values /= np.repeat(lengths.clip(min=1), np.diff(counts.indptr))  # a length is 0, or at least 1
        return sparse.csr_array((values, place[counts.indices], counts.indptr), (counts.shape[0], len(keys)))


def _shards(corpus: Corpus, rows: np.ndarray) -> list[np.ndarray]:
    count = math.ceil(corpus.lengths[rows].sum() / SHARD_TOKENS)
    return [rows[i::count] for i in range(min(count, len(rows)))]


def fit_linear(
    corpus: Corpus, rows: np.ndarray, labels: np.ndarray, classes: int, c: float, order: int, deadline: float | None
) -> tuple[Arrays, float]:
    """The model's arrays, and the share of the rows that there was time for. `order` is the longest word n-gram."""
    from sklearn.svm import LinearSVC

    started = time.time()
    rows = rows[np.argsort(labels[rows], kind="stable")]  # so that the shards are stratified
    one_of_each = rows[np.unique(labels[rows], return_index=True)[1]]
    shards = [np.union1d(shard, one_of_each) for shard in _shards(corpus, rows)]
    weighting = "balanced" if classes > 2 else None
    svm = LinearSVC(C=c, class_weight=weighting, dual=True, tol=0.05, max_iter=100, random_state=0)
    model = {"order": np.array(order)}

    def features(texts: Corpus, kind: str) -> sparse.csr_array:
        grams = Grams(texts, kind, order)
        if f"{kind}_keys" not in model:  # the first shard chooses the n-grams
            model.update(grams.vocabulary(MAX_WEIGHTS // classes // len(KINDS)))
        return grams.tf_idf(model)

    total = np.zeros((1, 1), np.float32)
    for done, shard in enumerate(shards, 1):
        texts = corpus.take(shard)
        with warnings.catch_warnings(action="ignore"):  # an unconverged fit still ranks well
            svm.fit(sparse.hstack([features(texts, kind) for kind in KINDS], "csr"), labels[shard])
        total = total + np.vstack([svm.coef_.T, svm.intercept_], dtype=np.float32)  # [n-grams + 1, classes]
        if deadline and time.time() + 3 * (time.time() - started) / done > deadline:
            break
    mean = np.pad(total / done, [(0, 0), (classes - total.shape[1], 0)])  # of two classes, it scores only the second
    *weights, bias = np.split(np.ascontiguousarray(mean), np.cumsum([len(model[f"{kind}_keys"]) for kind in KINDS]))
    model |= {f"{kind}_weights": part for kind, part in zip(KINDS, weights, strict=True)}
    return model | {"bias": bias[0]}, done / len(shards)


def linear_logits(models: list[Arrays], corpus: Corpus) -> np.ndarray:
    """The mean of the models' logits."""
    logits = np.tile(sum(model["bias"] for model in models), (len(corpus), 1))
    for rows in _shards(corpus, np.arange(len(corpus))):
        texts = corpus.take(rows)
        for kind in KINDS:
            grams = Grams(texts, kind, int(models[0]["order"]))
            logits[rows] += sum(grams.tf_idf(model) @ model[f"{kind}_weights"] for model in models)
    return logits / len(models)
