"""The linear model: TF-IDF of word and character n-grams, under a linear SVM from scikit-learn.

An n-gram is known by a 64-bit hash, so the model is plain arrays and needs no list of strings.
"""

import math
import time
import warnings
import zlib

import numpy as np
from scipy import sparse

from qiqc.text import Corpus

SHARD_TOKENS = 2_000_000  # more is fitted in shards whose weights are averaged, in bounded memory
MAX_WEIGHTS = 20_000_000  # features times classes
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
KINDS = ("word", "char")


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


def _matrix(
    hashes: np.ndarray, owners: np.ndarray, rows: int, keys: np.ndarray | None
) -> tuple[sparse.csr_array, np.ndarray]:
    """Counts [rows, keys] of the hashes that are among `keys`, which default to all of them."""
    distinct, columns = np.unique(hashes, return_inverse=True)
    if keys is None:
        keys = distinct
    else:
        place = np.minimum(np.searchsorted(keys, distinct), len(keys) - 1)
        known = (keys[place] == distinct)[columns]
        owners, columns = owners[known], place[columns[known]]
    ones = np.ones(len(owners), np.float32)
    return sparse.csr_array((ones, (owners, columns.astype(np.int32))), (rows, len(keys))), keys


def _counts(corpus: Corpus, kind: str, order: int, keys: np.ndarray | None) -> tuple[sparse.csr_array, np.ndarray]:
    used, renumbered = corpus.renumbered()
    tokens = renumbered.tokens
    words = [corpus.words[i].lower() for i in used.tolist()]
    if kind == "word":
        symbols = np.array([zlib.crc32(word.encode()) for word in words], np.uint64)
        return _matrix(*_ngrams(symbols[tokens], corpus.lengths, range(1, order + 1)), len(corpus), keys)
    # A word's character n-grams are the same wherever it stands: [texts, words] @ [words, n-grams].
    letters = np.frombuffer("".join(f" {word} " for word in words).encode("utf-32-le"), "<u4").astype(np.uint64)
    lengths = np.array([len(word) + 2 for word in words])
    of_word, keys = _matrix(*_ngrams(letters, lengths, range(2, 6)), len(words), keys)
    parts = np.ones(len(tokens), np.float32), tokens.astype(np.int32), corpus.offsets.astype(np.int32)
    return sparse.csr_array(parts, (len(corpus), len(words))) @ of_word, keys


def _tf_idf(counts: sparse.csr_array, idf: np.ndarray) -> sparse.csr_array:
    """Sublinear counts times idf, each row scaled to length 1. Works in place."""
    counts.data = (1 + np.log(counts.data)) * idf[counts.indices]
    sizes = np.diff(counts.indptr)
    squares = np.add.reduceat(np.append(counts.data**2, np.float32(0)), counts.indptr[:-1])
    counts.data /= np.repeat(np.sqrt(squares), sizes)
    return counts


def _features(arrays: dict[str, np.ndarray], corpus: Corpus, kind: str) -> sparse.csr_array:
    counts = _counts(corpus, kind, int(arrays["order"]), arrays[f"{kind}_keys"])[0]
    return _tf_idf(counts, arrays[f"{kind}_idf"])


def _shards(corpus: Corpus, rows: np.ndarray) -> list[np.ndarray]:
    count = math.ceil(corpus.lengths[rows].sum() / SHARD_TOKENS)
    return [rows[i::count] for i in range(min(count, len(rows)))]


def fit_linear(
    corpus: Corpus, rows: np.ndarray, labels: np.ndarray, classes: int, c: float, order: int, deadline: float | None
) -> tuple[dict[str, np.ndarray], float]:
    """The model's arrays, and the share of the rows that there was time for. `order` is the longest word n-gram."""
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.svm import LinearSVC

    started = time.time()
    rows = rows[np.argsort(labels[rows], kind="stable")]  # so that the shards are stratified
    shards = _shards(corpus, rows)
    one_of_each = rows[np.unique(labels[rows], return_index=True)[1]]
    arrays, first, blocks = {"order": np.array(order)}, corpus.take(np.union1d(shards[0], one_of_each)), []
    for kind in KINDS:
        counts, keys = _counts(first, kind, order, None)
        texts_with = np.bincount(counts.indices, minlength=len(keys))
        kept = np.sort(np.argsort(-texts_with, kind="stable")[: MAX_WEIGHTS // classes // 2])
        counts = counts[:, kept] if len(kept) < len(keys) else counts
        idf = TfidfTransformer().fit(counts).idf_.astype(np.float32)
        arrays |= {f"{kind}_keys": keys[kept], f"{kind}_idf": idf}
        blocks.append(_tf_idf(counts, idf))

    total, done = np.zeros((classes, sum(block.shape[1] for block in blocks) + 1), np.float32), 0
    for shard in (np.union1d(shard, one_of_each) for shard in shards):
        features = sparse.hstack(blocks or [_features(arrays, corpus.take(shard), kind) for kind in KINDS], "csr")
        blocks = []
        with warnings.catch_warnings(action="ignore"):  # an unconverged fit still ranks well
            svm = LinearSVC(
                C=c, class_weight="balanced" if classes > 2 else None, dual=True, tol=0.05, max_iter=100, random_state=0
            ).fit(features, labels[shard])
        total[-len(svm.coef_) :] += np.column_stack([svm.coef_, svm.intercept_])  # of two classes, the second's
        done += 1
        if deadline and time.time() + 3 * (time.time() - started) / done > deadline:
            break
    *weights, bias = np.split(total.T / done, np.cumsum([len(arrays[f"{kind}_keys"]) for kind in KINDS]))
    arrays |= {f"{kind}_weights": np.ascontiguousarray(w) for kind, w in zip(KINDS, weights, strict=True)}
    return arrays | {"bias": bias[0]}, done / len(shards)


def linear_logits(arrays: dict[str, np.ndarray], corpus: Corpus) -> np.ndarray:
    logits = np.tile(arrays["bias"], (len(corpus), 1))
    for rows in _shards(corpus, np.arange(len(corpus))):
        shard = corpus.take(rows)
        for kind in KINDS:
            logits[rows] += _features(arrays, shard, kind) @ arrays[f"{kind}_weights"]
    return logits
