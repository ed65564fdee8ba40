"""Which words win the RCNN's maximum."""

import numpy as np
import tensorflow as tf

from qiqc.data.text import Corpus
from qiqc.models.architecture import Architecture
from qiqc.models.nn import batches
from qiqc.models.nn.network import Network


def wins(architecture: Architecture, arrays: dict[str, np.ndarray], vectors: np.ndarray, corpus: Corpus) -> np.ndarray:
    """For each token of the corpus, the number of features whose maximum it wins."""
    network = Network(architecture)
    for name, weight in network.named_weights().items():
        weight.assign(arrays[name])
    projected = network.body.project(tf.cast(vectors, tf.float32))
    rows, lengths = np.arange(len(corpus)), np.minimum(corpus.lengths, architecture.max_len)
    counts = np.zeros(len(corpus.tokens), np.int64)
    for layout in batches.one_to_a_lane(rows, lengths, 300, np.argsort(lengths)):
        lanes, steps = layout.shape
        latent = network.body.latent(projected, batches.fill(layout, corpus)).numpy().reshape(steps, lanes, -1)
        latent[np.arange(steps)[:, None] >= layout.lengths] = -np.inf
        np.add.at(counts, corpus.offsets[layout.rows][:, None] + latent.argmax(axis=0), 1)
    return counts
