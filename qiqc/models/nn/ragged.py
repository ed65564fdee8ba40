"""Texts that lie end to end with no padding, as the DCNN's layers pass them on.

All indices are int64. TensorFlow's GPU kernels for int32 arithmetic run on the host, so int32 indices would be
copied off the device and back at each layer.
"""

from typing import NamedTuple

import tensorflow as tf

from qiqc.models.nn.batches import NO_TEXT, Batch


class Sentences(NamedTuple):
    """The paper's sentence matrices, transposed and joined."""

    values: tf.Tensor  # [sum(lengths), channels]
    lengths: tf.Tensor  # [texts]


class Words(NamedTuple):
    """The first layer's input. Its products with the filters have been made once for each distinct word."""

    table: tf.Tensor  # what `convolution.tap_products` gives for the distinct words
    tokens: tf.Tensor  # [sum(lengths)], the words' numbers
    lengths: tf.Tensor  # [texts]


def without_padding(batch: Batch) -> tuple[tf.Tensor, tf.Tensor]:
    """The tokens of a batch with one text in each lane, and the texts' lengths."""
    real = tf.cast(batch.text, tf.int64) != NO_TEXT
    tokens = tf.boolean_mask(tf.cast(batch.tokens, tf.int64), real)
    lengths = tf.reduce_sum(tf.cast(real, tf.int64), axis=1)
    return tokens, lengths


def starts_of(lengths: tf.Tensor) -> tf.Tensor:
    return tf.cumsum(lengths, exclusive=True)


def text_and_place(lengths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """For each of the `sum(lengths)` positions, the number of its text and its place within that text."""
    coordinates = tf.where(tf.sequence_mask(lengths))
    return coordinates[:, 0], coordinates[:, 1]
