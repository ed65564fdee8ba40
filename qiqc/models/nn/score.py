"""Score texts with a network's weights."""

import functools
import math
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import tensorflow as tf

from qiqc.core.machine import cores
from qiqc.data.text import Corpus
from qiqc.models.architecture import Architecture
from qiqc.models.nn import batches
from qiqc.models.nn.network import BATCH, Network, product_precision

TABLE_BUDGET = 600_000_000  # a block's tokens times its look-up tables' width
BUCKET = 256


class Scorer:
    """One traced graph for an architecture. The weights are arguments, so an ensemble shares it."""

    def __init__(self, architecture: Architecture, precision: str = "float32") -> None:
        self.architecture = architecture
        self.network = network = Network(architecture, precision)
        self.rooms: frozenset[int] = frozenset()
        self.variables = network.named_weights()
        weights = [tf.TensorSpec(weight.shape) for weight in self.variables.values()]

        def using(weights: list[tf.Tensor]) -> keras.StatelessScope:
            return keras.StatelessScope(list(zip(self.variables.values(), weights, strict=True)))

        def project(weights: list[tf.Tensor], vectors: tf.Tensor) -> list[tf.Tensor]:
            with using(weights):
                return network.body.project(vectors)

        def read(
            weights: list[tf.Tensor], tables: list[tf.Tensor], batch: batches.Batch, texts: tf.Tensor
        ) -> tf.Tensor:
            with using(weights):
                return network.head(network.body(tables, batch=batch, texts=tf.size(texts)))

        vectors = tf.TensorSpec([None, architecture.dim])
        self.project = tf.function(project, autograph=False).get_concrete_function(weights, vectors)
        tables = [tf.TensorSpec(table.shape) for table in self.project.structured_outputs]
        self.read = tf.function(read, jit_compile=network.packed, autograph=False).get_concrete_function(
            weights, tables, BATCH, tf.TensorSpec([None], tf.int32)
        )
        of_one_word = self.project([tf.zeros(spec.shape) for spec in weights], tf.zeros([1, architecture.dim]))
        self.block_tokens = TABLE_BUDGET // sum(table.shape.num_elements() for table in of_one_word)

    def tensors(self, arrays: dict[str, np.ndarray]) -> list[tf.Tensor]:
        return [tf.constant(arrays[name], tf.float32) for name in self.variables]

    def logits(self, weights: list[tf.Tensor], vectors: np.ndarray, corpus: Corpus) -> np.ndarray:
        """[texts, classes], for a corpus whose tokens are rows of `vectors`."""
        blocks = math.ceil(len(corpus.tokens) / self.block_tokens)
        if blocks == 1:
            return self._block(weights, vectors, corpus)
        parts = np.array_split(np.arange(len(corpus)), min(blocks, len(corpus))) if blocks else []
        with ThreadPoolExecutor(2) as pool:  # one block is laid out while the other is scored
            scored = pool.map(lambda rows: self._block(weights, vectors, corpus.take(rows)), parts)
            return np.concatenate([np.zeros((0, self.architecture.classes), np.float32), *scored])

    def lanes_for(self, tokens: int) -> int:
        """One of three shapes to compile: a single lane answers quickly, and many have the best throughput."""
        steps = self.architecture.max_len
        if tokens <= 8 * steps:
            return 1
        large = tokens > 100_000 and self.architecture.model == "rcnn"  # the encoder's states would leave the cache
        return max(1, (16_384 if large else 2048) // steps)

    def room_for(self, words: int) -> int:
        """The table size to round up to. One that XLA has already compiled for is worth some empty rows."""
        room = min((size for size in self.rooms if words <= size <= 1.3 * words + 4096), default=words + words // 16)
        self.rooms |= {room}
        return room

    def _block(self, weights: list[tf.Tensor], vectors: np.ndarray, corpus: Corpus) -> np.ndarray:
        # Fold the first layer's weights into look-up tables, once for the block's distinct words.
        words, corpus = corpus.renumbered()
        table = vectors[words]
        rows, rng = np.arange(len(corpus)), np.random.default_rng(0)
        steps = self.architecture.max_len
        lengths = np.minimum(corpus.lengths, steps)
        if self.network.packed:
            lanes = self.lanes_for(int(lengths.sum()))
            layouts = batches.packed(rows, lengths, lanes, steps, rng)
            table = batches.pad_rows(table, self.room_for(max(len(table), lanes * steps)))
            texts = _power_of_two(max(lanes * steps // 8, *(len(layout.rows) for layout in layouts)))
        else:
            layouts, texts = batches.one_to_a_lane(rows, lengths, BUCKET, np.argsort(lengths)), 0
        tables = self.project(weights, tf.cast(table, tf.float32))
        logits = np.empty((len(corpus), self.architecture.classes), np.float32)

        def score(layout: batches.Layout) -> None:
            slots = np.zeros(texts or len(layout.rows), np.int32)
            scored = self.read(weights, tables, batches.fill(layout, corpus), slots)
            logits[layout.rows] = scored.numpy()[: len(layout.rows)]

        if len(layouts) == 1:
            score(layouts[0])
        else:
            with ThreadPoolExecutor(2 * cores()) as pool:  # spare batches fill the gaps that XLA leaves
                list(pool.map(score, layouts))
        return logits


@functools.lru_cache(maxsize=8)
def scorer_for(architecture: Architecture, precision: str) -> Scorer:
    return Scorer(architecture, precision)


def network_logits(
    architecture: Architecture,
    arrays: dict[str, np.ndarray],
    vectors: np.ndarray,
    corpus: Corpus,
    precision: str = "float32",
) -> np.ndarray:
    """Score a corpus once. A member that tuned its vectors has them among its arrays."""
    scorer = scorer_for(architecture, product_precision(precision))
    return scorer.logits(scorer.tensors(arrays), arrays.get("vectors", vectors), corpus)


def _power_of_two(n: int) -> int:
    return 1 << (n - 1).bit_length()
