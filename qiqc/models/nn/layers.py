"""The layers that the networks share. The dense layer multiplies in either precision."""

from collections.abc import Callable

import keras
import tensorflow as tf

from qiqc.models.nn.body import NamedWeights


def product(x: tf.Tensor, y: tf.Tensor, precision: str) -> tf.Tensor:
    """`x @ y`, multiplied in `precision` and returned in float32."""
    return tf.cast(tf.cast(x, precision) @ tf.cast(y, precision), tf.float32)


def kernel_gradient(inputs: tf.Tensor, d_outputs: tf.Tensor, precision: str) -> tuple[tf.Tensor, tf.Tensor]:
    """The gradients of the kernel and of the bias in `inputs @ kernel + bias`. Both arguments have a row for each slot.

    On a CPU, XLA folds a plain transpose into the product, and then multiplies in float32 at half the speed.
    The row of ones, which gives the bias's gradient, also keeps it from doing so.
    """
    transposed = tf.transpose(tf.cast(inputs, precision))
    both = product(tf.pad(transposed, [[0, 1], [0, 0]], constant_values=1), d_outputs, precision)
    return both[:-1], both[-1]


def affine(x: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, precision: str) -> tf.Tensor:
    """`x @ kernel + bias` for a matrix `x`, with the products of its gradient in `precision` too."""

    @tf.custom_gradient
    def run(x: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tuple[tf.Tensor, Callable[..., object]]:
        def gradient(d_y: tf.Tensor) -> tuple[tf.Tensor, ...]:
            d_y = tf.convert_to_tensor(d_y)  # The gradient of a look-up is sparse.
            return product(d_y, tf.transpose(kernel), precision), *kernel_gradient(x, d_y, precision)

        return product(x, kernel, precision) + bias, gradient

    return run(x, tf.convert_to_tensor(kernel), tf.convert_to_tensor(bias))


class Bfloat16Dense(keras.layers.Dense):
    """Multiplies in bfloat16. Keras's `mixed_bfloat16` policy would round the bias and the result too."""

    def call(self, x: tf.Tensor) -> tf.Tensor:
        y = product(x, self.kernel, "bfloat16")
        return tf.nn.bias_add(y, self.bias) if self.use_bias else y


def dense(inputs: int, outputs: int, precision: str = "float32", use_bias: bool = True) -> keras.layers.Dense:
    """A built dense layer. Its kernel is zero until `network.initial_arrays` draws one."""
    layer_class = Bfloat16Dense if precision == "bfloat16" else keras.layers.Dense
    layer = layer_class(outputs, use_bias=use_bias, kernel_initializer="zeros")
    layer.build((None, inputs))
    return layer


def dense_weights(name: str, layer: keras.layers.Dense) -> NamedWeights:
    return _present({f"{name}/kernel": layer.kernel, f"{name}/bias": layer.bias})


class LayerNorm(keras.Layer):
    """Layer normalisation over the last axis.

    Keras's layer is as fast, but rounds differently. The other networks magnify that when they learn from an
    encoder's vectors or labels, so a change of layer would change the model that each seed gives.
    """

    def __init__(self, dim: int, epsilon: float, use_bias: bool = True) -> None:
        super().__init__()
        self.epsilon = epsilon
        self.scale = self.add_weight((dim,), "ones")
        self.bias = self.add_weight((dim,), "zeros") if use_bias else None

    def call(self, x: tf.Tensor) -> tf.Tensor:
        centred = x - tf.reduce_mean(x, -1, keepdims=True)
        variance = tf.reduce_mean(centred * centred, -1, keepdims=True)
        scaled = centred * tf.math.rsqrt(variance + self.epsilon) * self.scale
        return scaled if self.bias is None else scaled + self.bias

    def named_weights(self, prefix: str) -> NamedWeights:
        return _present({f"{prefix}/scale": self.scale, f"{prefix}/bias": self.bias})


def _present(weights: dict[str, keras.Variable | None]) -> NamedWeights:
    return {name: weight for name, weight in weights.items() if weight is not None}
