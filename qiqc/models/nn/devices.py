"""Tell the user which device trains the networks, and check that it works."""

import functools
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from qiqc.core import machine
from qiqc.core.errors import QiqcError
from qiqc.core.progress import log
from qiqc.data.corpus import Corpus
from qiqc.models.architecture import Architecture, RcnnSizes
from qiqc.models.nn import batches
from qiqc.models.nn.hardware import on_gpu, product_precision
from qiqc.models.nn.network import initial_arrays
from qiqc.models.nn.rcnn import Rcnn
from qiqc.models.nn.trainer import Examples, Trainer


@dataclass(frozen=True)
class Devices:
    gpus: list[str]  # the names of those that TensorFlow uses
    cudnn: str | None  # its version, if a GPU is used
    precision: str  # of the large products in training
    why_no_gpu: str | None  # a cause and a remedy, if the machine has a GPU that TensorFlow does not use


def describe_devices(precision: str) -> Devices:
    """What networks run on here. `precision` is the value of `train.precision`."""
    if not on_gpu():
        return Devices(gpus=[], cudnn=None, precision=product_precision(precision), why_no_gpu=_why_no_gpu())
    return Devices(
        gpus=[_name_of(gpu) for gpu in tf.config.get_visible_devices("GPU")],
        cudnn=tf.sysconfig.get_build_info().get("cudnn_version"),
        precision=product_precision(precision),
        why_no_gpu=None,
    )


def _name_of(gpu: tf.config.PhysicalDevice) -> str:
    return tf.config.experimental.get_device_details(gpu).get("device_name", gpu.name)


def _why_no_gpu() -> str | None:
    if not machine.gpus():
        return None
    if not tf.test.is_built_with_cuda():
        cause = (
            "this build of TensorFlow has no CUDA support. On Linux or WSL2, run: pip install 'tensorflow[and-cuda]'"
        )
    elif tf.config.list_physical_devices("GPU"):
        cause = "this program hid it with tf.config.set_visible_devices. Remove that call."
    else:
        cause = (
            "TensorFlow could not load CUDA's libraries or start its driver. Run: pip install 'tensorflow[and-cuda]'. "
            "To see what fails, run: python -c 'import tensorflow as tf; tf.config.list_logical_devices()'"
        )
    return f"nvidia-smi lists a GPU, but {cause}"


@functools.cache
def announce_device() -> None:
    """Log where training runs, once in each process."""
    devices = describe_devices("auto")
    if devices.gpus:
        log.info("train on the GPU (%s)", devices.gpus[0])
    elif devices.why_no_gpu:
        log.warning("train on the CPU: %s", devices.why_no_gpu)
    else:
        log.info("train on the CPU")


def take_one_step() -> None:
    """Train a tiny RCNN for one step, as a real run would on this machine. Raises QiqcError if that fails."""
    architecture = Architecture(sizes=RcnnSizes(context=4, latent=4), dim=4, outputs=2, max_len=4)
    corpus = Corpus([], np.arange(4, dtype=np.int32), np.array([0, 4]))
    (layout,) = batches.one_to_a_lane(np.arange(1), corpus.lengths, 1, np.arange(1))
    try:
        trainer = Trainer(Rcnn, architecture, "softmax", product_precision("auto"), tune_vectors=False, shards=1)
        before = initial_arrays(Rcnn, architecture, seed=0)
        trainer.start_from(before)
        examples = Examples(
            batch=batches.fill(layout, corpus),
            targets=np.array([[0, 1]], np.float32),
            row_weights=np.ones(1, np.float32),
            vector_mask=np.ones(architecture.dim, np.float32),
            feature_mask=np.ones((1, trainer.network.body.width), np.float32),
        )
        gradients = trainer.gradients(np.eye(4, dtype=trainer.vector_dtype), examples)
        trainer.update([gradients], learning_rates=np.full(len(trainer.weights), 0.01), step=1, ema_rate=1)
        after = trainer.averaged_weights()
    except tf.errors.OpError as error:
        raise QiqcError(
            f"TensorFlow could not take a training step: {error.message.strip()}\n"
            "On a GPU, check the driver and CUDA's libraries, or set CUDA_VISIBLE_DEVICES=-1 to use the CPU."
        ) from None
    movement = sum(np.abs(after[name] - before[name]).sum() for name in before)
    if not 0 < movement < np.inf:
        raise QiqcError("A training step gave wrong weights. Reinstall TensorFlow, and check XLA_FLAGS.")
