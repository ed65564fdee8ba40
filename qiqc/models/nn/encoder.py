"""A BERT-family encoder (Devlin, Chang, Lee and Toutanova, NAACL 2019) in plain Keras."""

import keras
import tensorflow as tf

from qiqc.models.architecture import EncoderSizes
from qiqc.models.nn.batches import Batch
from qiqc.models.nn.layers import Linear


class Norm(keras.Layer):
    def __init__(self, dim: int, epsilon: float, name: str) -> None:
        super().__init__(name=name)
        self.epsilon = epsilon
        self.scale = self.add_weight((dim,), "ones", name="scale")
        self.bias = self.add_weight((dim,), "zeros", name="bias")

    def call(self, x: tf.Tensor) -> tf.Tensor:
        centred = x - tf.reduce_mean(x, -1, keepdims=True)
        variance = tf.reduce_mean(centred * centred, -1, keepdims=True)
        return centred * tf.math.rsqrt(variance + self.epsilon) * self.scale + self.bias


class Block(keras.Layer):
    def __init__(self, sizes: EncoderSizes, dim: int, precision: str, name: str) -> None:
        super().__init__(name=name)
        self.heads, self.head_dim = sizes.heads, dim // sizes.heads
        self.query = Linear(dim, dim, "query", precision)
        self.key = Linear(dim, dim, "key", precision)
        self.value = Linear(dim, dim, "value", precision)
        self.attended = Linear(dim, dim, "attended", precision)
        self.attended_norm = Norm(dim, sizes.epsilon, "attended_norm")
        self.up = Linear(dim, sizes.inner, "up", precision)
        self.down = Linear(sizes.inner, dim, "down", precision)
        self.down_norm = Norm(dim, sizes.epsilon, "down_norm")

    def call(self, x: tf.Tensor, barred: tf.Tensor) -> tf.Tensor:
        """x is [lanes * steps, dim], and `barred` [lanes, 1, steps, steps] is added to the attention."""
        lanes, steps = tf.shape(barred)[0], tf.shape(barred)[2]

        def by_head(y: tf.Tensor) -> tf.Tensor:  # [lanes, heads, steps, head_dim]
            return tf.transpose(tf.reshape(y, [lanes, steps, self.heads, self.head_dim]), [0, 2, 1, 3])

        query, key, value = by_head(self.query(x) * self.head_dim**-0.5), by_head(self.key(x)), by_head(self.value(x))
        attention = tf.nn.softmax(tf.matmul(query, key, transpose_b=True) + barred)
        mixed = tf.reshape(tf.transpose(attention @ value, [0, 2, 1, 3]), [-1, x.shape[1]])
        x = self.attended_norm(x + self.attended(mixed))
        return self.down_norm(x + self.down(tf.nn.gelu(self.up(x))))


class Encoder(keras.Layer):
    """The mean of the last layer's states, which is what sentence encoders are trained to give."""

    def __init__(self, sizes: EncoderSizes, dim: int, packed: bool, precision: str) -> None:
        super().__init__(name="encoder")
        self.width = dim
        self.positions = self.add_weight((sizes.positions, dim), "zeros", name="positions")
        self.norm = Norm(dim, sizes.epsilon, "norm")
        self.blocks = [Block(sizes, dim, precision, f"block{i}") for i in range(sizes.layers)]

    def project(self, vectors: tf.Tensor) -> list[tf.Tensor]:
        return [vectors]

    def call(self, projected: list[tf.Tensor], batch: Batch, texts: tf.Tensor) -> tf.Tensor:
        tokens, position, owner = (tf.reshape(part, [-1]) for part in batch)
        x = self.norm(tf.gather(projected[0], tokens) + tf.gather(self.positions, position))
        # A word attends to its own text alone, whatever else shares the lane.
        barred = tf.where(batch.owner[:, None, :, None] == batch.owner[:, None, None, :], 0.0, -1e9)
        for block in self.blocks:
            x = block(x, barred)
        return tf.math.unsorted_segment_mean(x, owner, texts)  # [texts, dim]
