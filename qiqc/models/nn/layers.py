"""The dense layer that the networks share, with its products in either precision."""

import keras
import tensorflow as tf

from qiqc.models.nn.body import NamedWeights


def product(x: tf.Tensor, y: tf.Tensor, precision: str) -> tf.Tensor:
    """`x @ y`, multiplied in `precision` and returned in float32."""
    return tf.cast(tf.cast(x, precision) @ tf.cast(y, precision), tf.float32)


class Bfloat16Dense(keras.layers.Dense):
    """Multiplies in bfloat16. Keras's `mixed_bfloat16` policy would round the bias and the result too."""

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return tf.nn.bias_add(product(x, self.kernel, "bfloat16"), self.bias)


def dense(inputs: int, outputs: int, precision: str = "float32") -> keras.layers.Dense:
    """A built dense layer. Its kernel is zero until `network.initial_arrays` draws one."""
    layer_class = Bfloat16Dense if precision == "bfloat16" else keras.layers.Dense
    layer = layer_class(outputs, kernel_initializer="zeros")
    layer.build((None, inputs))
    return layer


def dense_weights(name: str, layer: keras.layers.Dense) -> NamedWeights:
    return {f"{name}/kernel": layer.kernel, f"{name}/bias": layer.bias}
