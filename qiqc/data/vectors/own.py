"""Vectors trained on the texts themselves, without their labels: which words share a text.

This is the SVD of positive pointwise mutual information, which word2vec approximates
(Levy and Goldberg, NIPS 2014), and it needs no epochs.
"""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from qiqc.data.text import Corpus

CONTEXTS = 8000  # the commonest words
MIN_TEXTS = 3
FIRST_WORDS = 64  # of each text, since its pairs grow with the square of its length


def own_vectors(corpus: Corpus, dim: int) -> np.ndarray:
    """[words, dim]. Spellings that differ in case share a vector, and rare words get zeros."""
    lower = corpus.caseless()
    corpus = corpus.take(np.arange(len(corpus)), FIRST_WORDS)
    holds = sparse.csr_array(
        (np.ones(len(corpus.tokens), bool), lower[corpus.tokens], corpus.offsets), (len(corpus), lower.max() + 1)
    )
    holds.sum_duplicates()
    holds = holds.astype(np.float32)  # [texts, words]
    texts = holds.sum(axis=0)
    pairs = (holds.T @ holds[:, np.argsort(-texts, kind="stable")[:CONTEXTS]]).tocoo()  # [words, contexts]
    of_word, of_context = pairs.sum(axis=1), pairs.sum(axis=0) ** 0.75  # the power keeps rare contexts from ruling
    information = np.log(pairs.data * of_context.sum() / of_word[pairs.row] / of_context[pairs.col])
    pairs.data = np.maximum(0, information - 0.5).astype(np.float32)
    directions, strengths, _ = randomized_svd(pairs.tocsr(), min(dim, *pairs.shape), n_iter=3, random_state=0)
    vectors = directions * np.sqrt(strengths) * (texts >= MIN_TEXTS)[:, None]
    return np.pad(vectors, [(0, 0), (0, dim - vectors.shape[1])])[lower]
