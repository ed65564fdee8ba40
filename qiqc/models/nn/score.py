"""Score texts with a network's weights, in memory that does not grow with the number or length of the texts.

The corpus is taken in *blocks*. For each, the first layer is folded into look-up tables of the block's distinct
words (`Body.project`), and then its texts are read in batches of a bounded number of slots.
"""

import functools
import math
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from qiqc.core.errors import QiqcError
from qiqc.core.machine import cores
from qiqc.data.corpus import Corpus
from qiqc.models.architecture import Architecture
from qiqc.models.nn import batches, packing
from qiqc.models.nn.batches import Batch, Layout
from qiqc.models.nn.body import Body
from qiqc.models.nn.hardware import product_precision
from qiqc.models.nn.network import BATCH_SPEC, Network
from qiqc.models.threads import in_threads
from qiqc.models.training import TUNED_VECTORS, Arrays

TABLE_BUDGET = 600_000_000  # the most that a block's tokens, times the tables' numbers for one word, may come to
BLOCKS_AT_ONCE = 2  # one block is laid out while the other is scored
BATCHES_PER_CORE = 2  # spare batches fill the gaps that XLA leaves
UNPACKED_BATCH_TEXTS = 256

# XLA compiles for each shape, so packed batches come in three sizes: one lane, medium, and the body's largest.
FEW_LANES = 8  # up to this much text is read a lane at a time, which answers soonest
MANY_TOKENS = 100_000  # from here on the largest batches repay their compiling
MEDIUM_SLOTS = 2048
SLOTS_PER_TEXT = 8  # a batch has output rows for texts as short as this on average, or more if needed

# A table is padded to a size that is already compiled, if that is at most this much larger.
TABLE_REUSE_FACTOR = 1.3
TABLE_REUSE_WORDS = 4096
TABLE_HEADROOM = 1 / 16  # a new size leaves this share spare, so that the next block may fit it


class Scorer:
    """The traced graphs of one architecture. The weights are their arguments, so an ensemble shares them.

    Args:
        body: The class of the network's body.
        architecture: Its sizes.
        precision: The type of its large products, "float32" or "bfloat16".
    """

    def __init__(self, body: type[Body], architecture: Architecture, precision: str = "float32") -> None:
        self.architecture = architecture
        self.network = Network(body, architecture, precision)
        self.table_sizes: frozenset[int] = frozenset()  # replaced and never changed, since threads read it

        weights_spec = [tf.TensorSpec(weight.shape) for weight in self.network.weights.values()]
        project = tf.function(self._project, autograph=False)
        self._traced_project = project.get_concrete_function(weights_spec, tf.TensorSpec([None, architecture.dim]))

        tables_spec = [tf.TensorSpec(table.shape) for table in self._traced_project.structured_outputs]
        read = tf.function(self._read, jit_compile=self.network.body.packed, autograph=False)
        rows_spec = tf.TensorSpec([None], tf.int32)
        self._traced_read = read.get_concrete_function(weights_spec, tables_spec, BATCH_SPEC, rows_spec)

        zero_weights = [tf.zeros(spec.shape) for spec in weights_spec]
        tables_of_one_word = self._traced_project(zero_weights, tf.zeros([1, architecture.dim]))
        self.block_tokens = TABLE_BUDGET // sum(table.shape.num_elements() for table in tables_of_one_word)

    def tensors(self, arrays: Arrays) -> list[tf.Tensor]:
        """A member's weights in the form that `logits` takes. Keep the result to score with it again."""
        return [tf.constant(arrays[name], tf.float32) for name in self.network.weights]

    def logits(self, weights: list[tf.Tensor], vectors: np.ndarray, corpus: Corpus) -> np.ndarray:
        """The logits of each text, float32 [texts, outputs].

        Args:
            weights: From `tensors`.
            vectors: The word vectors, [words, dim].
            corpus: Texts whose tokens are rows of `vectors`. Each is read up to the architecture's `max_len`.
        """
        if not len(corpus):
            return np.zeros((0, self.architecture.outputs), np.float32)

        def score_block(rows: np.ndarray) -> np.ndarray:
            return self._score_block(weights, vectors, corpus.take(rows, self.architecture.max_len))

        blocks = self._blocks(corpus)
        try:
            return np.concatenate(in_threads(score_block, blocks, BLOCKS_AT_ONCE))
        except tf.errors.ResourceExhaustedError:
            raise QiqcError(
                "Scoring ran out of memory. Stop any other program that uses the GPU, or set "
                "CUDA_VISIBLE_DEVICES=-1 to score on the CPU. During training, lower train.batch_size."
            ) from None

    def _blocks(self, corpus: Corpus) -> list[np.ndarray]:
        """Divide the rows into runs with about equal numbers of tokens, each about `block_tokens` at most."""
        ends = np.cumsum(np.minimum(corpus.lengths, self.architecture.max_len))
        count = math.ceil(ends[-1] / self.block_tokens)
        cuts = np.searchsorted(ends, ends[-1] * np.arange(1, count) / count, side="right")
        return [rows for rows in np.split(np.arange(len(corpus)), cuts) if len(rows)]

    def _score_block(self, weights: list[tf.Tensor], vectors: np.ndarray, corpus: Corpus) -> np.ndarray:
        words, corpus = corpus.renumbered()
        vectors = vectors[words]
        if self.network.body.packed:
            layouts = self._packed_layouts(corpus)
            slots = layouts[0].lanes * layouts[0].steps
            vectors = batches.pad_rows(vectors, self._table_size(max(len(words), slots)))
            most_texts = max(len(layout.rows) for layout in layouts)
            row_multiple = _power_of_two_from(max(most_texts, slots // SLOTS_PER_TEXT))
        else:
            layouts = batches.by_length(corpus.lengths, UNPACKED_BATCH_TEXTS, self.network.body.scoring_slots)
            row_multiple = 1
        tables = self._traced_project(weights, tf.cast(vectors, tf.float32))
        logits = np.empty((len(corpus), self.architecture.outputs), np.float32)

        def score_batch(layout: Layout) -> None:
            rows = np.zeros(batches.round_up(len(layout.rows), row_multiple), np.int32)
            scored = self._traced_read(weights, tables, batches.fill(layout, corpus), rows)
            logits[layout.rows] = scored.numpy()[: len(layout.rows)]

        in_threads(score_batch, layouts, BATCHES_PER_CORE * cores())
        return logits

    def _packed_layouts(self, corpus: Corpus) -> list[Layout]:
        steps = self.architecture.max_len
        tokens = len(corpus.tokens)
        if tokens <= FEW_LANES * steps:
            slots = steps
        elif tokens <= MANY_TOKENS:
            slots = min(MEDIUM_SLOTS, self.network.body.scoring_slots)
        else:
            slots = self.network.body.scoring_slots
        lanes = max(1, slots // steps)
        return packing.pack(np.arange(len(corpus)), corpus.lengths, lanes, steps, np.random.default_rng(0))

    def _table_size(self, words: int) -> int:
        """The number of rows to pad a table to. Some empty rows cost less than compiling for a new size."""
        largest = TABLE_REUSE_FACTOR * words + TABLE_REUSE_WORDS
        reusable = [size for size in self.table_sizes if words <= size <= largest]
        size = min(reusable, default=words + int(words * TABLE_HEADROOM))
        self.table_sizes |= {size}
        return size

    def _using(self, weights: list[tf.Tensor]) -> keras.StatelessScope:
        """A scope in which the network's layers read these tensors in place of their own variables."""
        return keras.StatelessScope(list(zip(self.network.weights.values(), weights, strict=True)))

    def _project(self, weights: list[tf.Tensor], vectors: tf.Tensor) -> list[tf.Tensor]:
        with self._using(weights):
            return self.network.body.project(vectors)

    def _read(self, weights: list[tf.Tensor], tables: list[tf.Tensor], batch: Batch, rows: tf.Tensor) -> tf.Tensor:
        """Only the length of `rows` is used. It carries the number of output rows, which XLA needs as a shape."""
        with self._using(weights):
            return self.network.output(self.network.body.summarise(tables, batch, tf.size(rows)))


_cached_scorer: Callable[..., Scorer] = functools.lru_cache(maxsize=8)(Scorer)


def scorer_for(body: type[Body], architecture: Architecture, precision: str = "float32") -> Scorer:
    """A Scorer that is traced once for each process. `precision` may be any value of `train.precision`."""
    return _cached_scorer(body, architecture, product_precision(precision))


def network_logits(
    body: type[Body],
    architecture: Architecture,
    arrays: Arrays,
    vectors: np.ndarray,
    corpus: Corpus,
    precision: str = "float32",
) -> np.ndarray:
    """Score a corpus once: float32 [texts, outputs].

    Args:
        body: The class of the network's body.
        architecture: Its sizes.
        arrays: A member's weights. If it tuned its word vectors they are among these, and replace `vectors`.
        vectors: The word vectors, [words, dim].
        corpus: Texts whose tokens are rows of the vectors.
        precision: Any value of `train.precision`.
    """
    scorer = scorer_for(body, architecture, precision)
    return scorer.logits(scorer.tensors(arrays), arrays.get(TUNED_VECTORS, vectors), corpus)


def _power_of_two_from(count: int) -> int:
    """The least power of two that is at least `count`."""
    return 1 << (count - 1).bit_length()
