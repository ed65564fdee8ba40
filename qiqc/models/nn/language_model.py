"""The RCNN's two contexts as language models: each learns to predict the word that it is about to read.

The candidates for a word are the distinct words of its batch, and each is scored through its own vector. So every
word of the vocabulary is predicted, at a fraction of the cost of a softmax over even the commonest few thousand.
"""

import tensorflow as tf

from qiqc.models.architecture import RcnnSizes
from qiqc.models.nn.batches import NO_TEXT, Batch
from qiqc.models.nn.body import NamedWeights
from qiqc.models.nn.context import time_major
from qiqc.models.nn.layers import affine, dense, dense_weights
from qiqc.models.nn.rcnn import Rcnn

NEVER = -1e4  # the logit of a row of the tables that is only padding


class RcnnLanguageModel(Rcnn):
    self_supervised = True
    training_slots = 2048  # The logits are [slots, distinct words], which grows with the square of this.

    def __init__(self, sizes: RcnnSizes, dim: int, precision: str) -> None:
        # As in the paper, a word is left out of its own contexts. The same weights serve when it is let in.
        super().__init__(sizes.replace(own_word=False), dim, precision)
        self.width = 1
        self.candidates = dense(dim, 2 * (sizes.context + 1))  # for each side, a word's output vector and its bias

    def project(self, vectors: tf.Tensor) -> list[tf.Tensor]:
        candidates = affine(vectors, self.candidates.kernel, self.candidates.bias, self.precision)
        return [self.left.project(vectors), self.right.project(vectors), *tf.split(candidates, 2, axis=1)]

    def summarise(self, tables: list[tf.Tensor], batch: Batch, texts: tf.Tensor) -> tf.Tensor:
        """Each text's cross-entropy, summed over its words and both sides: [texts, 1]."""
        left_table, right_table, left_candidates, right_candidates = tables
        losses = self._word_losses(self.left.run(left_table, batch), left_candidates, batch)
        losses += self._word_losses(self.right.run(right_table, batch), right_candidates, batch)
        return tf.math.unsorted_segment_sum(losses, time_major(batch.text), texts)[:, None]

    def _word_losses(self, contexts: tf.Tensor, candidates: tf.Tensor, batch: Batch) -> tf.Tensor:
        """[slots], from one side's `contexts` [steps, lanes, context] and `candidates` [words, context + 1]."""
        tokens = time_major(batch.tokens)
        is_real = tf.cast(time_major(batch.text) != NO_TEXT, tf.float32)
        occurs = tf.math.unsorted_segment_sum(is_real, tokens, tf.shape(candidates)[0]) > 0  # [words]
        bias = tf.where(occurs, candidates[:, -1], NEVER)
        contexts = tf.reshape(contexts, [-1, contexts.shape[-1]])
        logits = affine(contexts, tf.transpose(candidates[:, :-1]), bias, self.precision)  # [slots, words]
        return tf.nn.sparse_softmax_cross_entropy_with_logits(tokens, logits)

    def named_weights(self) -> NamedWeights:
        return {
            **self.left.named_weights("rcnn/left"),
            **self.right.named_weights("rcnn/right"),
            **dense_weights("candidates", self.candidates),
        }
