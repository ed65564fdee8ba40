"""One side's context in the RCNN: a recurrence over the words up to each word, or back to it.

A Keras layer owns the weights, and runs them on a GPU through cuDNN. On a CPU, `scan` runs the same weights over
packed lanes, which no Keras layer can do because the state must restart at each text.
"""

from typing import NamedTuple

import keras
import tensorflow as tf

from qiqc.models.architecture import RcnnSizes
from qiqc.models.nn import scan
from qiqc.models.nn.batches import NO_TEXT, Batch
from qiqc.models.nn.body import NamedWeights
from qiqc.models.nn.layers import affine


class Recurrence(NamedTuple):
    layer_class: type[keras.Layer]
    cell: scan.Cell  # the same equations as that layer's
    stored_name: str


RECURRENCES = {
    "lstm": Recurrence(keras.layers.LSTM, scan.lstm_cell, "rnn/lstm_cell"),
    "gru": Recurrence(keras.layers.GRU, scan.gru_cell, "rnn/gru_cell"),
    "plain": Recurrence(keras.layers.SimpleRNN, scan.plain_cell, "rnn/simple_rnn_cell"),
}


class Context(keras.Layer):
    def __init__(self, sizes: RcnnSizes, dim: int, backwards: bool, packed: bool, precision: str) -> None:
        super().__init__()
        self.cell_name = sizes.cell
        self.own_word = sizes.own_word
        self.backwards = backwards
        self.packed = packed
        self.precision = precision
        self.rnn = RECURRENCES[sizes.cell].layer_class(
            sizes.context, kernel_initializer="zeros", recurrent_initializer="zeros", return_sequences=True
        )
        self.rnn.supports_masking = True  # it obeys a mask either way, but otherwise warns that it drops it
        self.rnn.build((None, None, dim))

    def project(self, vectors: tf.Tensor) -> tf.Tensor:
        """The table that `run` needs: each word's input to the gates or, as cuDNN multiplies for itself, its vector."""
        if not self.packed:
            return vectors
        input_bias, _ = self._biases()
        return affine(vectors, self.rnn.cell.kernel, input_bias, self.precision)

    def run(self, table: tf.Tensor, batch: Batch) -> tf.Tensor:
        """The context of each word: [steps, lanes, units]."""
        return self._run_packed(table, batch) if self.packed else self._run_keras(table, batch)

    def named_weights(self, prefix: str) -> NamedWeights:
        name = f"{prefix}/{RECURRENCES[self.cell_name].stored_name}"
        return {
            f"{name}/kernel": self.rnn.cell.kernel,
            f"{name}/recurrent_kernel": self.rnn.cell.recurrent_kernel,
            f"{name}/bias": self.rnn.cell.bias,
        }

    def _biases(self) -> tuple[tf.Tensor, tf.Tensor]:
        """The input bias and the recurrent bias. Only Keras's GRU has the second."""
        bias = tf.convert_to_tensor(self.rnn.cell.bias)
        if bias.shape.rank == 2:
            return bias[0], bias[1]
        return bias, tf.zeros_like(bias)

    def _run_packed(self, word_gates: tf.Tensor, batch: Batch) -> tf.Tensor:
        direction = -1 if self.backwards else 1
        tokens = tf.transpose(batch.tokens)[::direction]  # [steps, lanes]
        text = tf.transpose(batch.text)[::direction]
        same_text = tf.cast(text[1:] == text[:-1], tf.float32)
        continues = tf.pad(same_text, [[1, 0], [0, 0]])[..., None]  # [steps, lanes, 1]
        kernel = tf.convert_to_tensor(self.rnn.cell.recurrent_kernel)
        _, recurrent_bias = self._biases()
        cell = RECURRENCES[self.cell_name].cell
        outputs = scan.scan(cell, word_gates, kernel, recurrent_bias, tokens, continues, self.precision)
        if not self.own_word:
            outputs = _one_step_late(outputs, time_axis=0) * continues
        return outputs[::direction]

    def _run_keras(self, vectors: tf.Tensor, batch: Batch) -> tf.Tensor:
        real = batch.text != NO_TEXT
        lengths = tf.reduce_sum(tf.cast(real, tf.int32), axis=1)

        def in_reading_order(x: tf.Tensor) -> tf.Tensor:
            # Each text is reversed within its own length, since cuDNN needs the padding on the right.
            return tf.reverse_sequence(x, lengths, seq_axis=1) if self.backwards else x

        inputs = tf.gather(vectors, in_reading_order(batch.tokens))  # [lanes, steps, dim]
        outputs = self.rnn(inputs, mask=real)
        if not self.own_word:
            outputs = _one_step_late(outputs, time_axis=1)
        return tf.transpose(in_reading_order(outputs), [1, 0, 2])


def time_major(grid: tf.Tensor) -> tf.Tensor:
    """[lanes, steps] -> [steps * lanes], the order in which a context's slots come."""
    return tf.reshape(tf.transpose(grid), [-1])


def _one_step_late(outputs: tf.Tensor, time_axis: int) -> tf.Tensor:
    """Give each word the output of the word before it, so that its context leaves the word itself out."""
    padding = [[0, 0], [0, 0], [0, 0]]
    padding[time_axis] = [1, 0]
    return tf.slice(tf.pad(outputs, padding), [0, 0, 0], tf.shape(outputs))
