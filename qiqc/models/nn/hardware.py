"""The facts about this machine that choose how a network is computed."""

import tensorflow as tf

from qiqc.core.machine import has_bfloat16


def on_gpu() -> bool:
    """Whether networks run on a GPU. Keras asks TensorFlow the same question before it uses cuDNN."""
    return bool(tf.config.list_logical_devices("GPU"))


def product_precision(setting: str) -> str:
    """The type of the large matrix products, for a value of `train.precision`."""
    if setting != "auto":
        return setting
    return "bfloat16" if has_bfloat16() and not on_gpu() else "float32"


def shard_count() -> int:
    """The number of parts of a training batch that are computed side by side.

    On a CPU each half gets its own thread, because a step's products are too small to share among cores well.
    The count does not follow the number of cores, since it changes the result.
    """
    return 1 if on_gpu() else 2
