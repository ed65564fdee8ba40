"""One side's context: a recurrence over the words up to each word, or back to it.

A stock Keras layer owns the weights and runs them on a GPU, through cuDNN. On a CPU `scan` runs the
same weights over packed lanes, which no stock layer can do: the state must restart at each text.
"""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from qiqc.core.settings import RcnnSettings
from qiqc.models.nn.batches import Batch
from qiqc.models.nn.layers import product

# A cell maps the word's gates, the previous output's gates and its memory to (output, memory).
Cell = Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tuple[tf.Tensor, tf.Tensor]]


def lstm(word: tf.Tensor, past: tf.Tensor, memory: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    write, forget, candidate, read = tf.split(word + past, 4, axis=-1)
    memory = tf.sigmoid(forget) * memory + tf.sigmoid(write) * tf.tanh(candidate)
    return tf.sigmoid(read) * tf.tanh(memory), memory


def gru(word: tf.Tensor, past: tf.Tensor, memory: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    update, reset, _ = tf.split(tf.sigmoid(word + past), 3, axis=-1)
    candidate = tf.tanh(tf.split(word, 3, axis=-1)[2] + reset * tf.split(past, 3, axis=-1)[2])
    output = update * memory + (1 - update) * candidate
    return output, output


def plain(word: tf.Tensor, past: tf.Tensor, memory: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    return tf.tanh(word + past), memory


CELLS: dict[str, tuple[Cell, type[keras.Layer]]] = {
    "lstm": (lstm, keras.layers.LSTM),
    "gru": (gru, keras.layers.GRU),
    "plain": (plain, keras.layers.SimpleRNN),
}


def _repeat(steps: tf.Tensor, body: Callable[..., tuple[Any, ...]], *state: Any) -> Any:
    return tf.while_loop(
        lambda t, *_: t < steps, lambda t, *s: (t + 1, *body(t, *s)), (0, *state), maximum_iterations=steps
    )[1:]


def scan(
    cell: Cell, gates: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, tokens: tf.Tensor, carry: tf.Tensor
) -> tf.Tensor:
    """The output of each step, [steps, lanes, units].

    gates [words, G] are each word's share of the gates; kernel [units, G] and bias [G] give the past
    output's share. tokens [steps, lanes] pick the words. carry [steps, lanes, 1] is 0 where a text starts.

    The loop's gradient is spelt out because TensorFlow's stores every intermediate of the cell.
    This one stores the cell's inputs and runs it again, which is a quarter faster.
    """
    steps = tf.shape(tokens)[0]
    zeros = tf.zeros([tf.shape(tokens)[1], kernel.shape[0]])

    @tf.custom_gradient
    def run(gates: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tuple[tf.Tensor, Any]:
        def forward(t: tf.Tensor, output: tf.Tensor, memory: tf.Tensor, stores: list[Any]) -> Any:
            output, memory = output * carry[t], memory * carry[t]
            past = output @ kernel + bias
            output, remembered = cell(tf.gather(gates, tokens[t]), past, memory)
            return output, remembered, [s.write(t, x) for s, x in zip(stores, (output, past, memory), strict=True)]

        stores = [tf.TensorArray(tf.float32, steps) for _ in range(3)]
        outputs, pasts, memories = (s.stack() for s in _repeat(steps, forward, zeros, zeros, stores)[2])

        def gradient(d_outputs: tf.Tensor) -> tuple[tf.Tensor, ...]:
            transposed = tf.transpose(kernel)

            def backward(
                i: tf.Tensor, d_output: tf.Tensor, d_memory: tf.Tensor, d_gates: Any, d_kernel: Any, d_bias: Any
            ) -> Any:
                t = steps - 1 - i
                inputs = [tf.gather(gates, tokens[t]), pasts[t], memories[t]]
                with tf.GradientTape() as tape:
                    tape.watch(inputs)
                    results = cell(*inputs)
                d_word, d_past, d_memory = tape.gradient(results, inputs, (d_output + d_outputs[t], d_memory))
                return (
                    d_past @ transposed * carry[t],
                    d_memory * carry[t],
                    tf.tensor_scatter_nd_add(d_gates, tokens[t][:, None], d_word),
                    d_kernel + tf.matmul(outputs[tf.maximum(t - 1, 0)] * carry[t], d_past, transpose_a=True),
                    d_bias + tf.reduce_sum(d_past, axis=0),
                )

            totals = (tf.zeros_like(x) for x in (gates, kernel, bias))
            return tuple(_repeat(steps, backward, zeros, zeros, *totals)[2:])

        return outputs, gradient

    return run(gates, kernel, bias)


class Context(keras.Layer):
    def __init__(self, settings: RcnnSettings, dim: int, side: str, packed: bool, precision: str) -> None:
        super().__init__(name=side)
        self.backwards, self.packed, self.precision = side == "right", packed, precision
        self.cell, stock_layer = CELLS[settings.cell]
        self.own_word = settings.own_word
        self.rnn = stock_layer(
            settings.context,
            kernel_initializer="zeros",
            recurrent_initializer="zeros",
            return_sequences=True,
            name="rnn",
        )
        self.rnn.supports_masking = True  # it obeys a mask either way, but otherwise warns that it drops it
        self.rnn.build((None, None, dim))

    def project(self, vectors: tf.Tensor) -> tf.Tensor:
        if not self.packed:
            return vectors  # cuDNN does its own product
        return tf.nn.bias_add(product(vectors, self.rnn.cell.kernel, self.precision), self._biases()[0])

    def call(self, words: tf.Tensor, batch: Batch) -> tf.Tensor:
        """The context of each word: [steps, lanes, units]."""
        return self._scan(words, batch) if self.packed else self._stock(words, batch)

    def _biases(self) -> tuple[tf.Tensor, tf.Tensor]:
        """Only Keras's GRU has a second bias, for the past output's share of the gates."""
        bias = tf.convert_to_tensor(self.rnn.cell.bias)
        return (bias[0], bias[1]) if bias.shape.rank == 2 else (bias, tf.zeros_like(bias))

    def _scan(self, gates: tf.Tensor, batch: Batch) -> tf.Tensor:
        direction = -1 if self.backwards else 1
        tokens, owner = (tf.transpose(x)[::direction] for x in (batch.tokens, batch.owner))
        carry = tf.pad(tf.cast(owner[1:] == owner[:-1], tf.float32), [[1, 0], [0, 0]])[..., None]
        kernel = tf.convert_to_tensor(self.rnn.cell.recurrent_kernel)
        outputs = scan(self.cell, gates, kernel, self._biases()[1], tokens, carry)
        return (outputs if self.own_word else _delayed(outputs, axis=0) * carry)[::direction]

    def _stock(self, vectors: tf.Tensor, batch: Batch) -> tf.Tensor:
        real = batch.owner >= 0
        lengths = tf.reduce_sum(tf.cast(real, tf.int32), axis=1)

        def turn(x: tf.Tensor) -> tf.Tensor:  # within each text, since cuDNN wants padding on the right
            return tf.reverse_sequence(x, lengths, seq_axis=1) if self.backwards else x

        outputs = self.rnn(tf.gather(vectors, turn(batch.tokens)), mask=real)
        return tf.transpose(turn(outputs if self.own_word else _delayed(outputs, axis=1)), [1, 0, 2])


def _delayed(outputs: tf.Tensor, axis: int) -> tf.Tensor:
    """One step late, so that a word's context leaves the word itself out."""
    late = tf.pad(outputs, [[int(i == axis), 0] for i in range(3)])
    return tf.slice(late, [0, 0, 0], tf.shape(outputs))
