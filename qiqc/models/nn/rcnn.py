"""The recurrent convolutional network of Lai, Xu, Liu and Zhao (AAAI 2015)."""

import keras
import tensorflow as tf

from qiqc.core.settings import RcnnSettings
from qiqc.models.nn.batches import Batch
from qiqc.models.nn.layers import Linear, product
from qiqc.models.nn.recurrence import Context


class Rcnn(keras.Layer):
    """`y_i = tanh(W [left_i; e_i; right_i] + b)`, then the maximum over i."""

    def __init__(self, settings: RcnnSettings, dim: int, packed: bool, precision: str) -> None:
        super().__init__(name="rcnn")
        self.width, self.precision = settings.latent, precision
        self.left = Context(settings, dim, "left", packed, precision)
        self.right = Context(settings, dim, "right", packed, precision)
        # W in two parts, since the word's own share is the same wherever the word stands.
        self.word = Linear(dim, settings.latent, "word", precision)
        self.mix = self.add_weight((2 * settings.context, settings.latent), "zeros", name="mix")

    def project(self, vectors: tf.Tensor) -> list[tf.Tensor]:
        return [self.left.project(vectors), self.word(vectors), self.right.project(vectors)]

    def latent(self, projected: list[tf.Tensor], batch: Batch) -> tf.Tensor:
        """y before its tanh: [steps * lanes, latent]."""
        left, word, right = projected
        contexts = tf.concat([self.left(left, batch=batch), self.right(right, batch=batch)], axis=-1)
        contexts = tf.reshape(contexts, [-1, self.mix.shape[0]])  # [steps * lanes, 2 * context]
        return product(contexts, self.mix, self.precision) + tf.gather(word, _by_step(batch.tokens))

    def call(self, projected: list[tf.Tensor], batch: Batch, texts: tf.Tensor) -> tf.Tensor:
        # Padding has owner -1, which the maximum leaves out. tanh rises, so it can wait until after.
        peaks = tf.math.unsorted_segment_max(self.latent(projected, batch), _by_step(batch.owner), texts)
        return tf.tanh(peaks)  # [texts, latent]


def _by_step(x: tf.Tensor) -> tf.Tensor:
    return tf.reshape(tf.transpose(x), [-1])
