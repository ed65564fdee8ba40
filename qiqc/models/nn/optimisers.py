"""Adam for a network's weights, and AdaGrad for its word vectors."""

import numpy as np
import tensorflow as tf

from qiqc.models.training import Arrays

BETA_1 = 0.9
BETA_2 = 0.99
EPSILON = 1e-6

VECTOR_LEARNING_RATE = 0.1
INITIAL_ACCUMULATOR = 1e-3


class Adam:
    """Algorithm 1 of Kingma and Ba (ICLR 2015), for one weight.

    `keras.optimizers.Adam` has one learning rate for all its weights, and an encoder's layers each need their own.
    """

    def __init__(self, weight: tf.Variable) -> None:
        self.weight = weight
        self.first_moment = tf.Variable(tf.zeros_like(weight))
        self.second_moment = tf.Variable(tf.zeros_like(weight))

    def apply(self, gradient: tf.Tensor, learning_rate: tf.Tensor, step: tf.Tensor) -> None:
        """Move the weight. `step` counts from 1."""
        self.first_moment.assign_add((1 - BETA_1) * (gradient - self.first_moment))
        self.second_moment.assign_add((1 - BETA_2) * (gradient * gradient - self.second_moment))
        step_size = learning_rate / (1 - BETA_1**step)
        root_mean_square = tf.sqrt(self.second_moment / (1 - BETA_2**step))
        self.weight.assign_sub(step_size * self.first_moment / (root_mean_square + EPSILON))


class RowwiseAdagrad:
    """AdaGrad with one accumulator for each word. Unlike Adam, it touches only the words of the batch."""

    def __init__(self, vectors: np.ndarray) -> None:
        self.vectors = vectors
        self.accumulators = np.full(len(vectors), INITIAL_ACCUMULATOR, np.float32)

    def apply(self, words: np.ndarray, gradient: np.ndarray, rate_factor: float) -> None:
        """Move the vectors of distinct `words` in place. `gradient` is [words, dim]."""
        self.accumulators[words] += np.einsum("ij,ij->i", gradient, gradient) / gradient.shape[1]
        step_sizes = VECTOR_LEARNING_RATE * rate_factor / np.sqrt(self.accumulators[words])
        self.vectors[words] -= gradient * step_sizes[:, None]

    def snapshot(self) -> Arrays:
        return {"vectors": self.vectors, "accumulators": self.accumulators}

    def restore(self, snapshot: Arrays) -> None:
        self.vectors[:] = snapshot["vectors"]
        self.accumulators[:] = snapshot["accumulators"]
