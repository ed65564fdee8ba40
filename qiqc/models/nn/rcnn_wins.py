"""Which words win the RCNN's max-pooling. The paper explains a prediction by them."""

import numpy as np
import tensorflow as tf

from qiqc.data.corpus import Corpus
from qiqc.models.architecture import Architecture
from qiqc.models.nn import batches
from qiqc.models.nn.network import Network
from qiqc.models.nn.rcnn import Rcnn, Tables
from qiqc.models.training import Arrays

BATCH_TEXTS = 300
BATCH_SLOTS = 65_536  # large, because the recurrences run step by step from Python here


def wins(architecture: Architecture, arrays: Arrays, vectors: np.ndarray, corpus: Corpus) -> np.ndarray:
    """For each token of the corpus, the number of features whose maximum it wins.

    Args:
        architecture: An RCNN's.
        arrays: Its weights.
        vectors: The word vectors, [words, dim].
        corpus: Texts whose tokens are rows of `vectors`.
    """
    network = Network(Rcnn, architecture)
    for name, weight in network.weights.items():
        weight.assign(arrays[name])
    words, corpus = corpus.renumbered()
    tables = Tables(*network.body.project(tf.cast(vectors[words], tf.float32)))
    lengths = np.minimum(corpus.lengths, architecture.max_len)
    counts = np.zeros(len(corpus.tokens), np.int64)
    for layout in batches.by_length(lengths, BATCH_TEXTS, BATCH_SLOTS):
        y2 = network.body.read_words(tables, batches.fill(layout, corpus)).numpy()
        y2 = y2.reshape(layout.steps, layout.lanes, -1)
        is_padding = np.arange(layout.steps)[:, None] >= layout.lengths
        y2[is_padding] = -np.inf
        winners = corpus.offsets[layout.rows][:, None] + y2.argmax(axis=0)  # [lanes, latent]
        np.add.at(counts, winners, 1)
    return counts
