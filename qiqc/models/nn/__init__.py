"""The only importer of TensorFlow and Keras. Importing it starts them, quietly."""

import contextlib
import os
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def _native_stderr_closed() -> Iterator[None]:
    """TensorFlow's start-up notices are written before it reads its own log level."""
    sys.stderr.flush()
    saved = os.dup(2)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
# XLA stops at 256-bit vectors unless asked; processors without wider ones ignore this.
os.environ.setdefault("XLA_FLAGS", "--xla_cpu_prefer_vector_width=512")

with _native_stderr_closed():
    import tensorflow as tf

    tf.get_logger().setLevel("ERROR")
    GPUS = tf.config.list_physical_devices("GPU")
    # XLA announces its first compilation in the same way.
    tf.function(tf.negative, jit_compile=True, autograph=False)(tf.zeros(1))
