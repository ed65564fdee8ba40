"""Start TensorFlow without its notices, but show them if it ends the process."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator

STDERR = 2

# After a fatal error, such as an unknown flag in XLA_FLAGS, TensorFlow exits without returning to Python, so only
# another process can show what it wrote. That process gets one byte if all went well, and end of file if not.
WATCHER = """
import os, sys
if not sys.stdin.buffer.read(1):
    with open(sys.argv[1], "rb") as notices:
        sys.stderr.buffer.write(b"TensorFlow stopped while it was starting. It wrote:\\n" + notices.read())
os.remove(sys.argv[1])
"""


def start_tensorflow() -> None:
    """Import TensorFlow and start its devices and its compiler."""
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    # XLA stops at 256-bit vectors unless asked. Processors without wider ones ignore this.
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_prefer_vector_width=512")

    # The first notices of TensorFlow and of XLA are written before they read the log level.
    with _stderr_in_a_file():
        import tensorflow as tf

        tf.get_logger().setLevel("ERROR")
        tf.function(tf.negative, jit_compile=True, autograph=False)(tf.zeros(1))


@contextlib.contextmanager
def _stderr_in_a_file() -> Iterator[None]:
    """Send standard error to a temporary file, which is shown only if the process dies within the block."""
    descriptor, name = tempfile.mkstemp(prefix="qiqc-tensorflow-")
    # In a session of its own, the watcher does not receive the user's Ctrl-C.
    watcher = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", WATCHER, name],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    )
    sys.stderr.flush()
    original = os.dup(STDERR)
    os.dup2(descriptor, STDERR)
    os.close(descriptor)
    try:
        yield
    finally:
        os.dup2(original, STDERR)
        os.close(original)
        watcher.communicate(b".")
