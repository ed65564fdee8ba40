"""A BERT-family encoder (Devlin, Chang, Lee and Toutanova, NAACL 2019).

Each word piece's vector is added to its position's, normalised, and passed through Transformer blocks. A text's
features are the mean of its last states, which is what sentence encoders are trained to give.
"""

import keras
import tensorflow as tf

from qiqc.models.architecture import EncoderSizes
from qiqc.models.nn.batches import Batch
from qiqc.models.nn.body import Body, NamedWeights
from qiqc.models.nn.layers import dense, dense_weights

MASKED = -1e9  # added to an attention score, this makes its weight zero


class Encoder(Body):
    built_by_init = True
    packed = True
    # A token's states take far more memory here than in the other networks, and scoring is fastest while
    # they stay in the processor's cache.
    training_slots = 4096
    scoring_slots = 2048

    def __init__(self, sizes: EncoderSizes, dim: int, precision: str) -> None:
        super().__init__(width=dim)
        self.positions = self.add_weight((sizes.positions, dim), "zeros")
        self.norm = LayerNorm(dim, sizes.epsilon)
        self.blocks = [TransformerBlock(sizes, dim, precision) for _ in range(sizes.layers)]

    def summarise(self, tables: list[tf.Tensor], batch: Batch, texts: tf.Tensor) -> tf.Tensor:
        (vectors,) = tables
        tokens = tf.reshape(batch.tokens, [-1])
        position = tf.reshape(batch.position, [-1])
        x = self.norm(tf.gather(vectors, tokens) + tf.gather(self.positions, position))  # [slots, dim]

        # A token attends only to its own text, whatever else shares the lane.
        same_text = batch.text[:, None, :, None] == batch.text[:, None, None, :]
        attention_mask = tf.where(same_text, 0.0, MASKED)  # [lanes, 1, steps, steps]
        for block in self.blocks:
            x = block(x, attention_mask)
        return tf.math.unsorted_segment_mean(x, tf.reshape(batch.text, [-1]), texts)

    def named_weights(self) -> NamedWeights:
        weights = {"encoder/positions": self.positions, **self.norm.named_weights("encoder/norm")}
        for number, block in enumerate(self.blocks):
            weights |= block.named_weights(f"encoder/block{number}")
        return weights


class TransformerBlock(keras.Layer):
    """Self-attention, then a feed-forward network. Each has a residual connection and a layer normalisation."""

    def __init__(self, sizes: EncoderSizes, dim: int, precision: str) -> None:
        super().__init__()
        self.heads = sizes.heads
        self.head_dim = dim // sizes.heads
        self.query = dense(dim, dim, precision)
        self.key = dense(dim, dim, precision)
        self.value = dense(dim, dim, precision)
        self.attended = dense(dim, dim, precision)
        self.attended_norm = LayerNorm(dim, sizes.epsilon)
        self.up = dense(dim, sizes.inner, precision)
        self.down = dense(sizes.inner, dim, precision)
        self.down_norm = LayerNorm(dim, sizes.epsilon)

    def call(self, x: tf.Tensor, attention_mask: tf.Tensor) -> tf.Tensor:
        x = self.attended_norm(x + self.self_attention(x, attention_mask))
        return self.down_norm(x + self.feed_forward(x))

    def self_attention(self, x: tf.Tensor, attention_mask: tf.Tensor) -> tf.Tensor:
        """Scaled dot-product attention with several heads. x is [lanes * steps, dim], and so is the result."""
        lanes = tf.shape(attention_mask)[0]
        steps = tf.shape(attention_mask)[2]

        def split_heads(y: tf.Tensor) -> tf.Tensor:
            y = tf.reshape(y, [lanes, steps, self.heads, self.head_dim])
            return tf.transpose(y, [0, 2, 1, 3])  # [lanes, heads, steps, head_dim]

        query = split_heads(self.query(x) * self.head_dim**-0.5)
        key = split_heads(self.key(x))
        value = split_heads(self.value(x))
        attention = tf.nn.softmax(tf.matmul(query, key, transpose_b=True) + attention_mask)
        joined_heads = tf.reshape(tf.transpose(attention @ value, [0, 2, 1, 3]), [-1, x.shape[1]])
        return self.attended(joined_heads)

    def feed_forward(self, x: tf.Tensor) -> tf.Tensor:
        return self.down(tf.nn.gelu(self.up(x)))

    def named_weights(self, prefix: str) -> NamedWeights:
        return {
            **dense_weights(f"{prefix}/query", self.query),
            **dense_weights(f"{prefix}/key", self.key),
            **dense_weights(f"{prefix}/value", self.value),
            **dense_weights(f"{prefix}/attended", self.attended),
            **self.attended_norm.named_weights(f"{prefix}/attended_norm"),
            **dense_weights(f"{prefix}/up", self.up),
            **dense_weights(f"{prefix}/down", self.down),
            **self.down_norm.named_weights(f"{prefix}/down_norm"),
        }


class LayerNorm(keras.Layer):
    """Layer normalisation over the last axis.

    Keras's layer is as fast, but rounds differently. The other networks magnify that when they learn from an
    encoder's vectors or labels, so with it a seed would give another model than in earlier versions of qiqc.
    """

    def __init__(self, dim: int, epsilon: float) -> None:
        super().__init__()
        self.epsilon = epsilon
        self.scale = self.add_weight((dim,), "ones")
        self.bias = self.add_weight((dim,), "zeros")

    def call(self, x: tf.Tensor) -> tf.Tensor:
        centred = x - tf.reduce_mean(x, -1, keepdims=True)
        variance = tf.reduce_mean(centred * centred, -1, keepdims=True)
        return centred * tf.math.rsqrt(variance + self.epsilon) * self.scale + self.bias

    def named_weights(self, prefix: str) -> NamedWeights:
        return {f"{prefix}/scale": self.scale, f"{prefix}/bias": self.bias}
