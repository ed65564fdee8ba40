"""The recurrent convolutional network of Lai, Xu, Liu and Zhao (AAAI 2015).

For the words w_i of a text, with vectors e(w_i), the paper's equations are:

    (1) c_l(w_i) = f(W_l c_l(w_i-1) + W_sl e(w_i-1))    the left context
    (2) c_r(w_i) = f(W_r c_r(w_i+1) + W_sr e(w_i+1))    the right context
    (3) x_i = [c_l(w_i); e(w_i); c_r(w_i)]              the word's representation
    (4) y2_i = tanh(W2 x_i + b2)                        its latent semantic vector
    (5) y3 = max over i of y2_i                         max-pooling
    (6) y4 = W4 y3 + b4                                 the output layer, which `network` adds

By default the recurrence of (1) and (2) is an LSTM that also reads w_i itself. The settings `cell = "plain"` and
`own_word = false` give the paper's. How the recurrences are run quickly is in `context` and `scan`.
"""

from typing import NamedTuple

import keras
import tensorflow as tf

from qiqc.models.architecture import RcnnSizes
from qiqc.models.nn.batches import Batch
from qiqc.models.nn.body import Body, NamedWeights
from qiqc.models.nn.context import Context, time_major
from qiqc.models.nn.hardware import on_gpu
from qiqc.models.nn.layers import affine, dense, dense_weights


class Tables(NamedTuple):
    """e(w) enters three equations, each time through a matrix. These products are made once for each distinct word."""

    left: tf.Tensor  # for (1)
    word: tf.Tensor  # for (4): [words, latent], with b2 added
    right: tf.Tensor  # for (2)


class Representation(NamedTuple):
    """x_i for each slot of a batch, in two parts, because W2 has already been applied to e(w_i)."""

    contexts: tf.Tensor  # [slots, 2 * context]
    weighted_word: tf.Tensor  # [slots, latent]


class Rcnn(Body):
    built_by_init = True
    frozen_vector_dtype = "float16"

    def __init__(self, sizes: RcnnSizes, dim: int, precision: str) -> None:
        super().__init__(width=sizes.latent)
        self.precision = precision
        self.packed = not on_gpu()  # cuDNN cannot restart its state within a lane
        self.left = Context(sizes, dim, backwards=False, packed=self.packed, precision=precision)
        self.right = Context(sizes, dim, backwards=True, packed=self.packed, precision=precision)
        self.w2_contexts = self.add_weight((2 * sizes.context, sizes.latent), "zeros")
        self.w2_word = dense(dim, sizes.latent, precision)  # its bias is b2

    def summarise(self, tables: list[tf.Tensor], batch: Batch, texts: tf.Tensor) -> tf.Tensor:
        y2 = self.read_words(Tables(*tables), batch)
        return self.max_pooling(y2, batch, texts)

    def read_words(self, e: Tables, batch: Batch) -> tf.Tensor:
        """Equations (1) to (4): [slots, latent], with the slots in time-major order."""
        c_l = self.left_context(e, batch)
        c_r = self.right_context(e, batch)
        x = self.word_representation(c_l, e, c_r, batch)
        return self.latent_semantic_vector(x)

    def left_context(self, e: Tables, batch: Batch) -> tf.Tensor:
        """Equation (1), a recurrence from the start of each text: [steps, lanes, context]."""
        return self.left.run(e.left, batch)

    def right_context(self, e: Tables, batch: Batch) -> tf.Tensor:
        """Equation (2), a recurrence from the end of each text: [steps, lanes, context]."""
        return self.right.run(e.right, batch)

    def word_representation(self, c_l: tf.Tensor, e: Tables, c_r: tf.Tensor, batch: Batch) -> Representation:
        """Equation (3)."""
        contexts = tf.concat([c_l, c_r], axis=-1)
        contexts = tf.reshape(contexts, [-1, self.w2_contexts.shape[0]])
        return Representation(contexts, tf.gather(e.word, time_major(batch.tokens)))

    def latent_semantic_vector(self, x: Representation) -> tf.Tensor:
        """Equation (4) without its tanh, which `max_pooling` applies."""
        return affine(x.contexts, self.w2_contexts, tf.zeros(self.width), self.precision) + x.weighted_word

    def max_pooling(self, y2: tf.Tensor, batch: Batch, texts: tf.Tensor) -> tf.Tensor:
        """Equation (5): [texts, latent]. tanh is increasing, so it need only be applied to each maximum."""
        return tf.tanh(tf.math.unsorted_segment_max(y2, time_major(batch.text), texts))

    def project(self, vectors: tf.Tensor) -> list[tf.Tensor]:
        word = affine(vectors, self.w2_word.kernel, self.w2_word.bias, self.precision)
        return list(Tables(self.left.project(vectors), word, self.right.project(vectors)))

    def named_weights(self) -> NamedWeights:
        return {
            "rcnn/mix": self.w2_contexts,
            **self.left.named_weights("rcnn/left"),
            **self.right.named_weights("rcnn/right"),
            **dense_weights("rcnn/word", self.w2_word),
        }

    def initializer(self, name: str, shape: tuple[int, ...], seed: int) -> keras.Initializer | None:
        if name.endswith("recurrent_kernel"):
            return keras.initializers.Orthogonal(seed=seed)
        return super().initializer(name, shape, seed)
