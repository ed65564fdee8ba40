"""Small pieces that the networks share."""

import keras
import tensorflow as tf


def product(x: tf.Tensor, y: tf.Tensor, precision: str) -> tf.Tensor:
    """`x @ y` in float32, multiplied in `precision`: only the large products gain from bfloat16."""
    return tf.cast(tf.cast(x, precision) @ tf.cast(y, precision), tf.float32)


class Linear(keras.Layer):
    def __init__(self, inputs: int, outputs: int, name: str, precision: str = "float32") -> None:
        super().__init__(name=name)
        self.precision = precision
        self.kernel = self.add_weight((inputs, outputs), "zeros", name="kernel")
        self.bias = self.add_weight((outputs,), "zeros", name="bias")

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return tf.nn.bias_add(product(x, self.kernel, self.precision), self.bias)
