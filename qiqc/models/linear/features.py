"""The linear model's features of a text, made from the TF-IDF of its fields."""

import itertools

import numpy as np
from scipy import sparse

from qiqc.models.linear.ngrams import Ngrams, Vocabulary

# A similarity is spread over the two nearest of these values, which lets a linear model learn any curve of it.
SIMILARITY_KNOTS = np.linspace(0, 1, 6, dtype=np.float32)


def features_of(ngrams: Ngrams, vocabulary: Vocabulary) -> sparse.csr_array:
    """The features [texts, features] that these `ngrams` give to a model with this `vocabulary`.

    A text of one field is its TF-IDF. A text of several has these blocks of columns: each field's TF-IDF, the
    n-grams that its fields share, those that they do not share, and the similarity of each pair of fields.
    """
    fields = ngrams.documents.fields
    tf_idf = ngrams.tf_idf(vocabulary)
    if fields == 1:
        return tf_idf
    by_field = _by_field(tf_idf, fields)
    # Rare words say most about whether two fields are alike, so this also counts those that the model does not know.
    pairs = itertools.combinations(_by_field(ngrams.tf_idf_of_all(vocabulary), fields), 2)
    similarities = [_spread_over_knots(first.multiply(second).sum(axis=1)) for first, second in pairs]
    return sparse.hstack([*by_field, *_shared_and_unshared(by_field), *similarities], format="csr")


def _by_field(documents: sparse.csr_array, fields: int) -> list[sparse.csr_array]:
    return [documents[np.arange(field, documents.shape[0], fields)] for field in range(fields)]


def _shared_and_unshared(by_field: list[sparse.csr_array]) -> tuple[sparse.csr_array, sparse.csr_array]:
    total = sum(by_field[1:], start=by_field[0])
    holders = sum(field.sign() for field in by_field)  # how many of a text's fields hold each n-gram
    shared = total.multiply(holders > 1)
    return shared, total - shared


def _spread_over_knots(similarity: np.ndarray) -> sparse.csr_array:
    distances = np.abs(similarity[:, None] - SIMILARITY_KNOTS)  # [texts, knots]
    return sparse.csr_array((1 - distances / SIMILARITY_KNOTS[1]).clip(min=0))
