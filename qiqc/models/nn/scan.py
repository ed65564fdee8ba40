"""Run a recurrent cell along packed lanes, with backpropagation through time written by hand.

TensorFlow's own gradient of a loop stores every intermediate value of the cell. This one stores only the cell's
inputs and runs the cell again, which is a quarter faster. The cells follow Keras's layers, with the same gate order.
"""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from qiqc.models.nn.layers import kernel_gradient, product

# A cell takes the word's input to the gates, the previous output's input to the gates, and its memory.
# It returns its output and its new memory.
type Cell = Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tuple[tf.Tensor, tf.Tensor]]
# The loops wait mostly for memory. So where products are rounded anyway, the gates' inputs are kept at half the size.
STORAGE = {"float32": "float32", "bfloat16": "float16"}


def lstm_cell(from_word: tf.Tensor, from_past: tf.Tensor, memory: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    input_gate, forget_gate, candidate, output_gate = tf.split(from_word + from_past, 4, axis=-1)
    memory = tf.sigmoid(forget_gate) * memory + tf.sigmoid(input_gate) * tf.tanh(candidate)
    return tf.sigmoid(output_gate) * tf.tanh(memory), memory


def gru_cell(from_word: tf.Tensor, from_past: tf.Tensor, memory: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    update_gate, reset_gate, _ = tf.split(tf.sigmoid(from_word + from_past), 3, axis=-1)
    _, _, word_candidate = tf.split(from_word, 3, axis=-1)
    _, _, past_candidate = tf.split(from_past, 3, axis=-1)
    candidate = tf.tanh(word_candidate + reset_gate * past_candidate)
    output = update_gate * memory + (1 - update_gate) * candidate
    return output, output


def plain_cell(from_word: tf.Tensor, from_past: tf.Tensor, memory: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    return tf.tanh(from_word + from_past), memory


class Forward(NamedTuple):
    """What the forward loop carries: the cell's state, and a record of each step for the backward loop."""

    output: tf.Tensor  # [lanes, units]
    memory: tf.Tensor  # [lanes, units]
    outputs: tf.TensorArray
    from_pasts: tf.TensorArray
    memories: tf.TensorArray  # as each step received it


class Backward(NamedTuple):
    """What the backward loop carries: the gradients of the cell's state, and running totals for the weights."""

    d_output: tf.Tensor
    d_memory: tf.Tensor
    d_word_gates: tf.Tensor
    d_kernel: tf.Tensor
    d_bias: tf.Tensor


def scan(
    cell: Cell,
    word_gates: tf.Tensor,
    kernel: tf.Tensor,
    bias: tf.Tensor,
    tokens: tf.Tensor,
    continues: tf.Tensor,
    precision: str,
) -> tf.Tensor:
    """The cell's output at each step, [steps, lanes, units].

    Args:
        cell: The recurrence.
        word_gates: Each distinct word's input to the gates, [words, gates].
        kernel: The recurrent kernel, [units, gates].
        bias: The recurrent bias, [gates].
        tokens: Rows of `word_gates`, [steps, lanes].
        continues: 0 where a text starts and 1 elsewhere, [steps, lanes, 1]. It multiplies the state.
        precision: The type of the products, "float32" or "bfloat16".
    """
    steps = tf.shape(tokens)[0]
    zeros = tf.zeros([tf.shape(tokens)[1], kernel.shape[0]])
    storage = STORAGE[precision]

    @tf.custom_gradient
    def run(word_gates: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tuple[tf.Tensor, Callable[..., object]]:
        rounded_kernel = tf.cast(kernel, precision)
        stored_word_gates = tf.cast(word_gates, storage)

        def from_word(t: tf.Tensor) -> tf.Tensor:
            return tf.cast(tf.gather(stored_word_gates, tokens[t]), tf.float32)

        def forward_step(t: tf.Tensor, state: Forward) -> Forward:
            previous_output = state.output * continues[t]
            previous_memory = state.memory * continues[t]
            from_past = product(previous_output, rounded_kernel, precision) + bias
            output, memory = cell(from_word(t), from_past, previous_memory)
            return Forward(
                output,
                memory,
                state.outputs.write(t, output),
                state.from_pasts.write(t, tf.cast(from_past, storage)),
                state.memories.write(t, previous_memory),
            )

        empty_records = [tf.TensorArray(dtype, steps) for dtype in ("float32", storage, "float32")]
        record = _loop(steps, forward_step, Forward(zeros, zeros, *empty_records))
        outputs = record.outputs.stack()
        from_pasts = record.from_pasts.stack()
        memories = record.memories.stack()

        def gradient(d_outputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
            transposed_kernel = tf.transpose(rounded_kernel)

            def backward_step(steps_done: tf.Tensor, state: Backward) -> Backward:
                t = steps - 1 - steps_done
                inputs = [from_word(t), tf.cast(from_pasts[t], tf.float32), memories[t]]
                with tf.GradientTape() as tape:
                    tape.watch(inputs)
                    results = cell(*inputs)
                d_results = (state.d_output + d_outputs[t], state.d_memory)
                d_from_word, d_from_past, d_memory = tape.gradient(results, inputs, d_results)
                previous_output = outputs[tf.maximum(t - 1, 0)] * continues[t]
                d_kernel, d_bias = kernel_gradient(previous_output, d_from_past, precision)
                return Backward(
                    d_output=product(d_from_past, transposed_kernel, precision) * continues[t],
                    d_memory=d_memory * continues[t],
                    d_word_gates=tf.tensor_scatter_nd_add(state.d_word_gates, tokens[t][:, None], d_from_word),
                    d_kernel=state.d_kernel + d_kernel,
                    d_bias=state.d_bias + d_bias,
                )

            start = Backward(zeros, zeros, tf.zeros_like(word_gates), tf.zeros_like(kernel), tf.zeros_like(bias))
            totals = _loop(steps, backward_step, start)
            return totals.d_word_gates, totals.d_kernel, totals.d_bias

        return outputs, gradient

    return run(word_gates, kernel, bias)


def _loop[State](steps: tf.Tensor, take_step: Callable[[tf.Tensor, State], State], state: State) -> State:
    """`for t in range(steps): state = take_step(t, state)`, as a loop in the graph."""
    _, state = tf.while_loop(
        cond=lambda t, state: t < steps,
        body=lambda t, state: (t + 1, take_step(t, state)),
        loop_vars=(0, state),
        maximum_iterations=steps,
    )
    return state
