"""A model's body with its output layer, and its weights as plain named arrays."""

from collections.abc import Iterator

import keras
import numpy as np
import tensorflow as tf

from qiqc.core.machine import has_bfloat16
from qiqc.models.architecture import Architecture
from qiqc.models.nn import GPUS
from qiqc.models.nn.batches import Batch
from qiqc.models.nn.dcnn import Dcnn
from qiqc.models.nn.encoder import Encoder
from qiqc.models.nn.layers import Linear
from qiqc.models.nn.rcnn import Rcnn

# A body has a `width` and two halves. `project(vectors)` does the work that depends on the word
# alone, once for each distinct word. Calling it gives a [texts, width] summary from the result.
BODIES = {"rcnn": Rcnn, "dcnn": Dcnn, "encoder": Encoder}
BATCH = Batch(*[tf.TensorSpec([None, None], tf.int32)] * 3)


class Network(keras.Layer):
    def __init__(self, architecture: Architecture, precision: str = "float32") -> None:
        super().__init__(name="network")
        # Packed lanes are for XLA. cuDNN cannot restart its state within a lane, and the DCNN's
        # shapes follow its texts' lengths, so XLA would compile it again and again.
        self.packed = {"rcnn": not GPUS, "dcnn": False, "encoder": True}[architecture.model]
        self.body = BODIES[architecture.model](architecture.sizes, architecture.dim, self.packed, precision)
        self.head = Linear(self.body.width, architecture.classes, "output")

    def named_weights(self) -> dict[str, keras.Variable]:
        return dict(_named(self, ""))


def initial_arrays(architecture: Architecture, seed: int) -> dict[str, np.ndarray]:
    """Weights to start from. The layers leave their kernels at zero, and they are drawn here, because
    Keras would seed them from Python's global generator, which any other thread can disturb."""
    rng, arrays = np.random.default_rng(seed), {}
    for name, weight in Network(architecture).named_weights().items():
        shape, own_seed = weight.shape, int(rng.integers(2**31 - 1))
        if name.endswith("recurrent_kernel"):
            weight = keras.initializers.Orthogonal(seed=own_seed)(shape)
        elif len(shape) > 2:  # a convolution's [taps, ..., inputs, outputs], which folding sums in pairs
            weight = keras.initializers.RandomNormal(stddev=(2 * shape[0] * shape[-2]) ** -0.5, seed=own_seed)(shape)
        elif len(shape) == 2 and not name.endswith("bias"):
            weight = keras.initializers.GlorotUniform(own_seed)(shape)
        arrays[name] = weight.numpy()
    return arrays


def _named(layer: keras.Layer, prefix: str) -> Iterator[tuple[str, keras.Variable]]:
    children = layer._flatten_layers(include_self=False, recursive=False)
    inherited = {id(weight) for child in children for weight in child.trainable_weights}
    yield from ((prefix + w.name, w) for w in layer.trainable_weights if id(w) not in inherited)
    for child in children:
        yield from _named(child, f"{prefix}{child.name}/")


def product_precision(setting: str) -> str:
    """What `train.precision` means on this machine."""
    if setting != "auto":
        return setting
    return "bfloat16" if has_bfloat16() and not GPUS else "float32"


def describe_devices(precision: str) -> dict[str, object]:
    return {
        "gpus": [tf.config.experimental.get_device_details(gpu).get("device_name", gpu.name) for gpu in GPUS],
        "cudnn": tf.sysconfig.get_build_info().get("cudnn_version") if GPUS else None,
        "precision": product_precision(precision),
    }
