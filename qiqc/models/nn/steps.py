"""Feed a Trainer: divide an epoch into batches, add the dropout, and take one step at a time."""

import functools
import math
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from qiqc.models.nn import batches, packing
from qiqc.models.nn.batches import Batch, Layout
from qiqc.models.nn.optimisers import RowwiseAdagrad
from qiqc.models.nn.trainer import Examples, Gradients, Trainer
from qiqc.models.plan import Plan
from qiqc.models.training import TrainingData

AVERAGED_EPOCHS = 0.5  # the span of the weights' moving average
NOISE_STREAM = 1  # keeps the dropout's random numbers apart from those that shuffle an epoch

# XLA compiles for each shape, so a packed batch's words and texts are padded to counts that few batches exceed.
# Those are the largest counts in a sample of batches, plus a margin, rounded up.
SAMPLED_BATCHES = 200
WORD_MARGIN = 1.02
SPARE_WORDS = 8
TEXT_MARGIN = 1.25
SHAPE_MULTIPLE = 64


class ShardResult(NamedTuple):
    words: np.ndarray  # the distinct words of the shard; the first rows of the vectors' gradient are theirs
    gradients: Gradients


class Stepper:
    """One member's way through its training steps.

    All randomness comes from the seed and from the number of the epoch or step, so a resumed run repeats an
    unbroken one.

    Args:
        trainer: Holds the weights.
        plan: The batch size, the learning rate and the dropout rates.
        data: What to learn from.
        max_len: The most tokens to read of a text.
        seed: The member's.
    """

    def __init__(self, trainer: Trainer, plan: Plan, data: TrainingData, max_len: int, seed: int) -> None:
        assert data.texts.vectors is not None, "a network reads vectors"
        self.trainer = trainer
        self.body = trainer.network.body
        self.plan = plan
        self.data = data
        self.max_len = max_len
        self.seed = seed
        self.lengths = np.minimum(data.texts.corpus.lengths[data.rows], max_len)
        self.given_vector_dtype = data.texts.vectors.dtype
        self.vectors = data.texts.vectors.astype(trainer.vector_dtype, copy=plan.tune_vectors)
        self.vector_optimiser = RowwiseAdagrad(self.vectors)
        factors = [data.rate_factors.get(name, 1.0) for name in trainer.weights]
        self.learning_rates = plan.learning_rate * np.array(factors)
        self.steps_taken = 0
        self.word_multiple, self.text_multiple = self._padded_counts() if self.body.packed else (1, 1)

    def steps_of(self, epoch: int) -> list[list[Layout]]:
        """The steps of an epoch, each with one batch for each shard."""
        shards = self.trainer.shards
        layouts = self._layouts(epoch)
        missing = -len(layouts) % shards
        layouts += layouts[:missing]
        return [layouts[first : first + shards] for first in range(0, len(layouts), shards)]

    def take_step(self, shards: list[Layout], rate_factor: float, epoch_steps: int, pool: Executor) -> list[tf.Tensor]:
        """Update the weights once, and return each shard's loss.

        Args:
            shards: One item of `steps_of`.
            rate_factor: The schedule's multiplier of the learning rates.
            epoch_steps: The number of steps in an epoch.
            pool: Computes the shards side by side.
        """
        self.steps_taken += 1
        results = list(pool.map(self._shard_gradients, shards, range(len(shards))))
        # At first the moving average is a plain mean of the steps so far, so it holds nothing of the random start.
        averaged_steps = max(1, min(self.steps_taken, epoch_steps * AVERAGED_EPOCHS))
        self.trainer.update(
            [result.gradients for result in results],
            learning_rates=self.learning_rates * rate_factor,
            step=self.steps_taken,
            ema_rate=1 / averaged_steps,
        )
        for words, gradients in results:
            if gradients.vectors is not None:
                self.vector_optimiser.apply(words, gradients.vectors.numpy()[: len(words)], rate_factor)
        return [result.gradients.loss for result in results]

    def _layouts(self, epoch: int) -> list[Layout]:
        rng = np.random.default_rng([self.seed, epoch])
        rows = self.data.rows
        shard_size = math.ceil(self.plan.batch_size / self.trainer.shards)
        if self.body.packed:
            lanes = max(1, round(shard_size * float(self.lengths.mean()) / self.max_len))
            return packing.pack(rows, self.lengths, lanes, self.max_len, rng)
        return batches.one_to_a_lane(rows, self.lengths, shard_size, rng.permutation(len(rows)))

    def _padded_counts(self) -> tuple[int, int]:
        """The numbers of words and of texts that packed batches are padded to."""
        most_words = 0
        most_texts = 0
        for layout in self._layouts(epoch=0)[:SAMPLED_BATCHES]:
            batch = batches.fill(layout, self.data.texts.corpus)
            for texts, part in batches.split(batch, self.body.training_slots):
                most_words = max(most_words, len(np.unique(part.tokens)))
                most_texts = max(most_texts, len(texts))
        words = batches.round_up(most_words * WORD_MARGIN + SPARE_WORDS, SHAPE_MULTIPLE)
        return words, batches.round_up(most_texts * TEXT_MARGIN, SHAPE_MULTIPLE)

    def _shard_gradients(self, layout: Layout, shard: int) -> ShardResult:
        """A batch of long texts is taken in parts whose gradients are summed, so that memory stays bounded."""
        rng = np.random.default_rng([self.seed, self.steps_taken, shard, NOISE_STREAM])
        batch = batches.fill(layout, self.data.texts.corpus)
        batch = batches.drop_words(batch, self.plan.word_dropout, rng)
        vector_mask = _dropout_mask(self.plan.vector_dropout, (self.vectors.shape[1],), rng)
        feature_mask = _dropout_mask(self.plan.dropout, (len(layout.rows), self.body.width), rng)

        results = (
            self._gradients(part, layout.rows[texts], vector_mask, feature_mask[texts], rng)
            for texts, part in batches.split(batch, self.body.training_slots)
        )
        return functools.reduce(_add, results)

    def _gradients(
        self,
        batch: Batch,
        rows: np.ndarray,
        vector_mask: np.ndarray,
        feature_mask: np.ndarray,
        rng: np.random.Generator,
    ) -> ShardResult:
        words, batch = batches.distinct_words(batch)
        vectors = self.vectors[batches.pad_rows(words, self.word_multiple)]
        examples = Examples(
            batch=batch,
            targets=batches.pad_rows(self.data.targets[rows], self.text_multiple),
            row_weights=batches.pad_rows(self.data.weights[rows], self.text_multiple),
            vector_mask=vector_mask,
            feature_mask=batches.pad_rows(feature_mask, self.text_multiple),
            seed=np.asarray(rng.integers(2**31), np.int32),
        )
        return ShardResult(words, self.trainer.gradients(vectors, examples))


def _dropout_mask(rate: float, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    kept = rng.random(shape, np.float32) >= rate
    return kept * np.float32(1 / (1 - rate))


def _add(first: ShardResult, second: ShardResult) -> ShardResult:
    """The gradients of two parts of a batch together."""
    words = np.union1d(first.words, second.words)
    weights = [a + b for a, b in zip(first.gradients.weights, second.gradients.weights, strict=True)]
    vectors = None
    if first.gradients.vectors is not None and second.gradients.vectors is not None:
        stacked = tf.concat(
            [first.gradients.vectors[: len(first.words)], second.gradients.vectors[: len(second.words)]], axis=0
        )
        places = np.searchsorted(words, np.concatenate([first.words, second.words]))
        vectors = tf.math.unsorted_segment_sum(stacked, places, len(words))
    return ShardResult(words, Gradients(first.gradients.loss + second.gradients.loss, weights, vectors))
