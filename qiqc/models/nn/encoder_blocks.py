"""The encoder's Transformer blocks. Throughout, x is [lanes * steps, dim]."""

from collections.abc import Callable
from typing import NamedTuple

import keras
import tensorflow as tf

from qiqc.models.architecture import EncoderSizes
from qiqc.models.encoder_positions import rotary_frequencies
from qiqc.models.nn.body import NamedWeights
from qiqc.models.nn.layers import LayerNorm, dense, dense_weights

MASKED = -1e9  # added to an attention score, this makes its weight zero

type Transform = Callable[[tf.Tensor], tf.Tensor]


class Context(NamedTuple):
    """What every block needs to know of a batch."""

    attention_mask: tf.Tensor  # [lanes, 1 or heads, steps, steps], added to the attention scores
    position: tf.Tensor  # [lanes, steps], within the text
    dropout: Transform


def key_offsets(steps: tf.Tensor) -> tf.Tensor:
    """Each key's place less each query's, [steps, steps]. A text is unbroken in its lane, so all lanes share them."""
    step = tf.range(steps)
    return step[None, :] - step[:, None]


def unchanged(x: tf.Tensor) -> tf.Tensor:
    return x


class Block(keras.Layer):
    """The attention that every kind of block has."""

    def __init__(self, sizes: EncoderSizes, dim: int, precision: str, use_bias: bool) -> None:
        super().__init__()
        self.heads = sizes.heads
        self.head_dim = dim // sizes.heads
        self.query = dense(dim, dim, precision, use_bias)
        self.key = dense(dim, dim, precision, use_bias)
        self.value = dense(dim, dim, precision, use_bias)
        self.attended = dense(dim, dim, precision, use_bias)

    def transform(self, x: tf.Tensor, context: Context) -> tf.Tensor:
        raise NotImplementedError

    def self_attention(self, x: tf.Tensor, attention_mask: tf.Tensor, rotate: Transform = unchanged) -> tf.Tensor:
        """Scaled dot-product attention with several heads. `rotate` is applied to the queries and the keys."""
        lanes = tf.shape(attention_mask)[0]
        steps = tf.shape(attention_mask)[2]

        def split_heads(y: tf.Tensor) -> tf.Tensor:
            y = tf.reshape(y, [lanes, steps, self.heads, self.head_dim])
            return tf.transpose(y, [0, 2, 1, 3])  # [lanes, heads, steps, head_dim]

        query = rotate(split_heads(self.query(x) * self.head_dim**-0.5))
        key = rotate(split_heads(self.key(x)))
        value = split_heads(self.value(x))
        attention = tf.nn.softmax(tf.matmul(query, key, transpose_b=True) + attention_mask)
        joined_heads = tf.reshape(tf.transpose(attention @ value, [0, 2, 1, 3]), [-1, x.shape[1]])
        return self.attended(joined_heads)

    def named_weights(self, prefix: str) -> NamedWeights:
        return {
            **dense_weights(f"{prefix}/query", self.query),
            **dense_weights(f"{prefix}/key", self.key),
            **dense_weights(f"{prefix}/value", self.value),
            **dense_weights(f"{prefix}/attended", self.attended),
        }


class TransformerBlock(Block):
    """BERT's block: self-attention, then a feed-forward network. Each is added to its input, and then normalised."""

    def __init__(self, sizes: EncoderSizes, dim: int, precision: str) -> None:
        super().__init__(sizes, dim, precision, use_bias=True)
        self.attended_norm = LayerNorm(dim, sizes.epsilon)
        self.up = dense(dim, sizes.inner, precision)
        self.down = dense(sizes.inner, dim, precision)
        self.down_norm = LayerNorm(dim, sizes.epsilon)

    def transform(self, x: tf.Tensor, context: Context) -> tf.Tensor:
        x = self.attended_norm(x + context.dropout(self.self_attention(x, context.attention_mask)))
        return self.down_norm(x + context.dropout(self.down(tf.nn.gelu(self.up(x)))))

    def named_weights(self, prefix: str) -> NamedWeights:
        return {
            **super().named_weights(prefix),
            **self.attended_norm.named_weights(f"{prefix}/attended_norm"),
            **dense_weights(f"{prefix}/up", self.up),
            **dense_weights(f"{prefix}/down", self.down),
            **self.down_norm.named_weights(f"{prefix}/down_norm"),
        }


class ModernBlock(Block):
    """ModernBERT's block number `number`.

    It has no biases, normalises before each half, rotates queries and keys by their positions, and gates its
    feed-forward network (GeGLU). Most blocks attend only to nearby pieces.
    """

    def __init__(self, sizes: EncoderSizes, dim: int, precision: str, number: int) -> None:
        super().__init__(sizes, dim, precision, use_bias=False)
        self.rotary = sizes.rotary[number]
        # The first block's input is already normalised, and the last block normalises its output.
        self.attention_norm = LayerNorm(dim, sizes.epsilon, use_bias=False) if number > 0 else None
        self.up_norm = LayerNorm(dim, sizes.epsilon, use_bias=False)
        self.up = dense(dim, sizes.inner, precision, use_bias=False)
        self.gate = dense(dim, sizes.inner, precision, use_bias=False)
        self.down = dense(sizes.inner, dim, precision, use_bias=False)
        self.final_norm = LayerNorm(dim, sizes.epsilon, use_bias=False) if number == sizes.layers - 1 else None

    def transform(self, x: tf.Tensor, context: Context) -> tf.Tensor:
        normalised = self.attention_norm(x) if self.attention_norm else x
        attended = self.self_attention(normalised, self._mask(context), self._rotation(context.position))
        x = x + context.dropout(attended)
        normalised = self.up_norm(x)
        x = x + context.dropout(self.down(tf.nn.gelu(self.up(normalised)) * self.gate(normalised)))
        return self.final_norm(x) if self.final_norm else x

    def _mask(self, context: Context) -> tf.Tensor:
        if self.rotary.reach is None:
            return context.attention_mask
        distances = tf.abs(key_offsets(tf.shape(context.position)[1]))
        return context.attention_mask + tf.where(distances <= self.rotary.reach, 0.0, MASKED)

    def _rotation(self, position: tf.Tensor) -> Transform:
        frequencies = rotary_frequencies(self.rotary.base, self.head_dim)
        angles = tf.cast(position, tf.float32)[:, None, :, None] * frequencies  # [lanes, 1, steps, head_dim]
        cosines = tf.cos(angles)
        sines = tf.sin(angles)

        def rotate(y: tf.Tensor) -> tf.Tensor:
            first_half, second_half = tf.split(y, 2, axis=-1)
            return y * cosines + tf.concat([-second_half, first_half], axis=-1) * sines

        return rotate

    def named_weights(self, prefix: str) -> NamedWeights:
        weights = {
            **super().named_weights(prefix),
            **self.up_norm.named_weights(f"{prefix}/up_norm"),
            **dense_weights(f"{prefix}/up", self.up),
            **dense_weights(f"{prefix}/gate", self.gate),
            **dense_weights(f"{prefix}/down", self.down),
        }
        if self.attention_norm:
            weights |= self.attention_norm.named_weights(f"{prefix}/attention_norm")
        if self.final_norm:
            weights |= self.final_norm.named_weights(f"{prefix}/final_norm")
        return weights
