"""Networks and texts small enough to check against the oracles, shared by the tests of qiqc.models.nn."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import oracles

from qiqc.data.corpus import Corpus, offsets_of
from qiqc.models.architecture import Architecture, DcnnSizes, EncoderSizes, RcnnSizes
from qiqc.models.nn import batches, packing
from qiqc.models.nn.body import Body
from qiqc.models.nn.dcnn import Dcnn
from qiqc.models.nn.encoder import Encoder
from qiqc.models.nn.network import Network
from qiqc.models.nn.rcnn import Rcnn
from qiqc.models.nn.trainer import Examples, Trainer

DIM = 8
WORDS = 30
MAX_LEN = 24
OUTPUTS = 3
VECTORS = np.random.default_rng(0).normal(size=(WORDS, DIM)).astype(np.float32)
LENGTHS = np.array([1, 2, 18, 5, 24, 5, 9, 3, 11, 1])
CORPUS = Corpus([], np.random.default_rng(1).integers(1, WORDS, LENGTHS.sum(), np.int32), offsets_of(LENGTHS))
TEXTS = np.split(CORPUS.tokens, CORPUS.offsets[1:-1])
TARGETS = np.eye(OUTPUTS, dtype=np.float32)[np.arange(len(TEXTS)) % OUTPUTS]
ROW_WEIGHTS = np.linspace(0.5, 1.5, len(TEXTS), dtype=np.float32)


class Tiny(NamedTuple):
    body: type
    architecture: Architecture
    oracle: Callable | None


def tiny(body, sizes, oracle=None):
    return Tiny(body, Architecture(sizes=sizes, dim=DIM, outputs=OUTPUTS, max_len=MAX_LEN), oracle)


class RandomEncoder(Encoder):
    """With no checkpoint to start from, it draws its weights as the other networks do."""

    initializer = Body.initializer


NETWORKS = {
    "lstm": tiny(Rcnn, RcnnSizes(context=5, latent=7), oracles.rcnn),
    "gru": tiny(Rcnn, RcnnSizes(cell="gru", context=5, latent=7), oracles.rcnn),
    "plain": tiny(Rcnn, RcnnSizes(cell="plain", own_word=False, context=5, latent=7), oracles.rcnn),
    "towers": tiny(Dcnn, DcnnSizes(towers=((4, 3, 2), (1,)), channels=(6, 4), k_top=3), oracles.dcnn),
    "maximum": tiny(Dcnn, DcnnSizes(towers=((1,), (2, 2)), channels=(6, 4)), oracles.dcnn),
    "rowwise": tiny(
        Dcnn, DcnnSizes(towers=((7, 5),), channels=(3, 2), convolution="rowwise", fold="all", k_top=4), oracles.dcnn
    ),
    "encoder": tiny(RandomEncoder, EncoderSizes(layers=1, heads=2, inner=12, positions=MAX_LEN, epsilon=1e-12)),
}


@functools.cache
def random_weights(name):
    """Unlike the initial weights, these have biases, which a test could otherwise not see."""
    body, architecture, _ = NETWORKS[name]
    rng = np.random.default_rng(2)
    shapes = {key: weight.shape for key, weight in Network(body, architecture).weights.items()}
    return {key: rng.normal(0, 0.3, shape).astype(np.float32) for key, shape in shapes.items()}


def oracle_logits(name, weights, vectors=VECTORS):
    _, architecture, oracle = NETWORKS[name]
    features = np.array([oracle(vectors[text].astype(float), weights, architecture.sizes) for text in TEXTS])
    return features @ weights["output/kernel"] + weights["output/bias"]


def traced_gradients(name, loss="softmax", adversarial=0.0):
    """The loss over all of TEXTS at `random_weights`, and its gradient for each weight and for the vectors."""
    body, architecture, _ = NETWORKS[name]
    weights = random_weights(name)
    trainer = Trainer(body, architecture, loss, "float32", tune_vectors=True, shards=1, adversarial=adversarial)
    trainer.start_from(weights)
    rows = np.arange(len(TEXTS))
    if trainer.network.body.packed:
        (layout,) = packing.pack(rows, LENGTHS, 5, MAX_LEN, np.random.default_rng(0))
        row_count = 16
    else:
        (layout,) = batches.one_to_a_lane(rows, LENGTHS, len(rows), rows)
        row_count = len(rows)
    examples = Examples(
        batch=batches.fill(layout, CORPUS),
        targets=batches.pad_rows(TARGETS[layout.rows], row_count),
        row_weights=batches.pad_rows(ROW_WEIGHTS[layout.rows], row_count),
        vector_mask=np.ones(DIM, np.float32),
        feature_mask=np.ones((row_count, trainer.network.body.width), np.float32),
    )
    found = trainer.gradients(VECTORS, examples)
    gradients = {key: gradient.numpy() for key, gradient in zip(weights, found.weights, strict=True)}
    return float(found.loss), gradients | {"vectors": found.vectors.numpy()}


cpu_gradients = functools.cache(traced_gradients)
