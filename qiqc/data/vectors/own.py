"""Vectors trained on the texts themselves, without their labels, from which words occur in the same text.

They are the SVD of the words' positive pointwise mutual information (PMI). That is what word2vec approximates
(Levy and Goldberg, NIPS 2014), and it needs no epochs.
"""

from typing import TYPE_CHECKING

import numpy as np

from qiqc.data.corpus import Corpus

if TYPE_CHECKING:
    from scipy import sparse

CONTEXTS = 8000  # A word is described by how often it meets each of this many commonest words.
MIN_TEXTS = 3  # A word in fewer texts gets zeros.
FIRST_WORDS = 64  # Only these are read, because a text's pairs of words grow with the square of its length.
CONTEXT_SMOOTHING = 0.75  # As in word2vec, this power keeps rare contexts from having the largest PMI.
PMI_SHIFT = 0.5
SVD_ITERATIONS = 3


def own_vectors(corpus: Corpus, dim: int) -> np.ndarray:
    """A vector of `dim` numbers for each word of `corpus`. Spellings that differ only in case share one."""
    from sklearn.utils.extmath import randomized_svd

    caseless = corpus.caseless()
    occurrences = _occurrences(corpus, caseless)  # [texts, caseless words]
    texts_with_word = occurrences.sum(axis=0)
    contexts = np.argsort(-texts_with_word, kind="stable")[:CONTEXTS]
    pmi = _positive_pmi(occurrences.T @ occurrences[:, contexts])  # [caseless words, contexts]

    rank = min(dim, *pmi.shape)
    directions, singular_values, _ = randomized_svd(pmi, rank, n_iter=SVD_ITERATIONS, random_state=0)
    vectors = directions * np.sqrt(singular_values)
    vectors[texts_with_word < MIN_TEXTS] = 0
    return np.pad(vectors, [(0, 0), (0, dim - rank)])[caseless]


def _occurrences(corpus: Corpus, caseless: np.ndarray) -> "sparse.csr_array":
    """A 1 for each word that a text holds."""
    from scipy import sparse

    starts = corpus.take(np.arange(len(corpus)), FIRST_WORDS)
    entries = (np.ones(len(starts.tokens), bool), caseless[starts.tokens], starts.offsets)
    occurrences = sparse.csr_array(entries, (len(starts), caseless.max() + 1))
    occurrences.sum_duplicates()
    return occurrences.astype(np.float32)


def _positive_pmi(counts: "sparse.csr_array") -> "sparse.csr_array":
    pairs = counts.tocoo()
    of_word = pairs.sum(axis=1)
    of_context = pairs.sum(axis=0) ** CONTEXT_SMOOTHING
    pmi = np.log(pairs.data * of_context.sum() / of_word[pairs.row] / of_context[pairs.col])
    pairs.data = np.maximum(0, pmi - PMI_SHIFT).astype(np.float32)
    return pairs.tocsr()
