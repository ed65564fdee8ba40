"""A body with its output layer, and the weights that it starts from."""

import contextlib
from collections.abc import Callable, Iterator

import keras
import numpy as np
import tensorflow as tf

from qiqc.models.architecture import Architecture
from qiqc.models.nn.batches import Batch
from qiqc.models.nn.body import Body, default_initializer
from qiqc.models.nn.layers import dense, dense_weights
from qiqc.models.training import Arrays

OUTPUT = "output"
GRID_SPEC = tf.TensorSpec([None, None], tf.int32)
BATCH_SPEC = Batch(tokens=GRID_SPEC, position=GRID_SPEC, text=GRID_SPEC)
SEED_LIMIT = 2**31 - 1


class Network:
    """A body, and a dense layer from its features to the logits.

    Args:
        body: The class of the body.
        architecture: Its sizes.
        precision: The type of its large products, "float32" or "bfloat16".
    """

    def __init__(self, body: type[Body], architecture: Architecture, precision: str = "float32") -> None:
        build_body: Callable[..., Body] = body  # a subclass takes other arguments than Body itself
        with _float32_layers():
            self.body = build_body(architecture.sizes, architecture.dim, precision)
            if not self.body.built_by_init:
                self.body.create_weights(architecture.dim)
            self.output = dense(self.body.width, architecture.outputs)
        self.weights = self.body.named_weights() | dense_weights(OUTPUT, self.output)


def initial_arrays(body: type[Body], architecture: Architecture, seed: int) -> Arrays:
    """Draw the weights to start from.

    They are drawn here and not by the layers, because Keras would seed them from Python's global generator,
    which any other thread can disturb.
    """
    network = Network(body, architecture)
    rng = np.random.default_rng(seed)
    arrays = {}
    for name, weight in network.weights.items():
        shape = tuple(weight.shape)
        weight_seed = int(rng.integers(SEED_LIMIT))
        if name.startswith(f"{OUTPUT}/"):
            initializer = default_initializer(name, shape, weight_seed)
        else:
            initializer = network.body.initializer(name, shape, weight_seed)
        value = weight if initializer is None else initializer(shape, "float32")
        arrays[name] = value.numpy()
    return arrays


@contextlib.contextmanager
def _float32_layers() -> Iterator[None]:
    """Set aside any global policy, such as a notebook's `mixed_float16`. Keras keeps one for each thread."""
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(policy)
