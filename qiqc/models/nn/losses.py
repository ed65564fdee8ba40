"""The loss of each text, by the name that a task gives it. Logits and targets are [texts, outputs]."""

import tensorflow as tf


def softmax_cross_entropy(targets: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """A class whose target is 0 adds nothing, however unlikely it is found."""
    log_probabilities = tf.where(targets > 0, tf.nn.log_softmax(logits), 0.0)
    return -tf.reduce_sum(targets * log_probabilities, axis=1)


def sigmoid_cross_entropy(targets: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """Summed over the labels, so that each label's gradient is as large as it would be alone."""
    return tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(targets, logits), axis=1)


def squared_error(targets: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.square(logits - targets), axis=1)


LOSSES = {"softmax": softmax_cross_entropy, "sigmoid": sigmoid_cross_entropy, "squared": squared_error}
