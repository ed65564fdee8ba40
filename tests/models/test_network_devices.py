"""Starting TensorFlow, naming the device, and the code that a GPU would run, traced or run here on the CPU."""

import logging
import os
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from tiny_networks import CORPUS, NETWORKS, VECTORS, cpu_gradients, oracle_logits, random_weights, traced_gradients

from qiqc.core import machine
from qiqc.core.errors import QiqcError
from qiqc.core.progress import log
from qiqc.models.nn import devices, pooling, rcnn
from qiqc.models.nn.score import Scorer
from qiqc.models.nn.trainer import Trainer

pytestmark = pytest.mark.skipif(bool(tf.config.list_logical_devices("GPU")), reason="these pretend to have a GPU")


@pytest.mark.parametrize("name", ["lstm", "gru", "plain", "towers", "maximum"])
def test_the_gpu_path_agrees_with_the_cpu_path(name, monkeypatch):
    """This also holds the hand-written recurrences and their gradient to Keras's LSTM, GRU and SimpleRNN."""
    body, architecture, _ = NETWORKS[name]
    _, expected = cpu_gradients(name, "softmax")
    # Keras itself still sees no GPU, so its layers run without cuDNN.
    monkeypatch.setattr(rcnn, "on_gpu", lambda: True)
    monkeypatch.setattr(pooling, "on_gpu", lambda: True)
    scorer = Scorer(body, architecture)
    assert not scorer.network.body.packed
    logits = scorer.logits(scorer.tensors(random_weights(name)), VECTORS, CORPUS)
    np.testing.assert_allclose(logits, oracle_logits(name, random_weights(name)), atol=2e-5)
    _, found = traced_gradients(name)
    for key, gradient in found.items():
        np.testing.assert_allclose(gradient, expected[key], atol=1e-4, err_msg=key)


@pytest.fixture
def listed_gpu(monkeypatch):
    """Both qiqc and Keras decide by this one question. With it forced, graphs can be traced but not run."""
    monkeypatch.setattr(tf.config, "list_logical_devices", lambda kind: [tf.config.LogicalDevice("/GPU:0", "GPU")])


def training_operations(name):
    body, architecture, _ = NETWORKS[name]
    trainer = Trainer(body, architecture, "softmax", "float32", tune_vectors=True, shards=1)
    return trainer._traced_gradients.graph.get_operations()


@pytest.mark.parametrize("name", ["lstm", "gru"])
def test_on_a_gpu_both_recurrences_train_and_score_in_cudnn(name, listed_gpu):
    training = [operation.type for operation in training_operations(name)]
    assert training.count("CudnnRNNV3") == 2
    assert training.count("CudnnRNNBackpropV3") == 2
    assert not any("While" in kind for kind in training)

    body, architecture, _ = NETWORKS[name]
    scoring = [operation.type for operation in Scorer(body, architecture)._traced_read.graph.get_operations()]
    assert scoring.count("CudnnRNNV3") == 2


def test_on_a_gpu_the_dcnn_takes_a_maximum_where_k_is_1(listed_gpu):
    """Of this network's three layers, only the first of the deeper tower has a larger k."""
    kinds = [operation.type for operation in training_operations("maximum")]
    assert kinds.count("UnsortedSegmentMax") == 2
    assert kinds.count("TopKV2") == 2  # one picks that layer's values, and one sorts their places
    assert not any("PyFunc" in kind for kind in kinds)


@pytest.mark.parametrize("name", ["towers", "maximum"])
def test_on_a_gpu_the_dcnns_indices_stay_on_the_device(name, listed_gpu):
    """TensorFlow keeps most int32 tensors on the host. Only shapes, whose size is fixed, may be computed in it."""

    def is_int32_data(x):
        is_list_of_axes = x.op.type == "BroadcastGradientArgs"
        return x.dtype == tf.int32 and not x.shape.is_fully_defined() and not is_list_of_axes

    readers = {operation.type for operation in training_operations(name) if any(map(is_int32_data, operation.inputs))}
    assert readers == {"Cast"}


def test_an_unknown_xla_flag_is_named_and_a_normal_start_is_quiet(tmp_path):
    def start(**variables):
        environment = os.environ | {"TMPDIR": str(tmp_path)} | variables
        command = [sys.executable, "-c", "import qiqc.models.nn"]
        return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)

    with start() as normal, start(XLA_FLAGS="--xla_no_such_flag=1") as mistaken:
        assert normal.communicate()[1] == ""
        message = mistaken.communicate()[1]
    assert normal.returncode == 0
    assert mistaken.returncode != 0
    assert "XLA_FLAGS" in message and "--xla_no_such_flag" in message
    assert not list(tmp_path.glob("qiqc-*"))


@pytest.fixture
def announced(monkeypatch):
    """Call this to get the lines that two trainings in a new process would log about their device."""
    lines = []
    monkeypatch.setattr(log, "isEnabledFor", lambda level: level >= logging.INFO)
    monkeypatch.setattr(log, "handle", lambda record: lines.append(record.getMessage()))

    def announce():
        devices.announce_device.cache_clear()
        devices.announce_device()
        devices.announce_device()
        return lines

    return announce


def test_training_names_the_cpu_once(announced, monkeypatch):
    monkeypatch.setattr(machine, "gpus", list)
    assert announced() == ["train on the CPU"]
    assert devices.describe_devices("float32") == devices.Devices([], None, "float32", None)


def test_training_names_the_gpu(announced, listed_gpu, monkeypatch):
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [tf.config.PhysicalDevice("/GPU:0", "GPU")])
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda gpu: {"device_name": "Tesla T4"})
    assert announced() == ["train on the GPU (Tesla T4)"]
    assert devices.describe_devices("auto").precision == "float32"


@pytest.mark.parametrize(
    ("has_cuda", "hidden", "cause"),
    [
        (False, [], "no CUDA support"),
        (True, ["a GPU"], "set_visible_devices"),
        (True, [], "could not load CUDA's libraries"),
    ],
)
def test_training_says_why_a_listed_gpu_is_not_used(has_cuda, hidden, cause, announced, monkeypatch):
    monkeypatch.setattr(machine, "gpus", lambda: ["GPU-1234"])
    monkeypatch.setattr(tf.test, "is_built_with_cuda", lambda: has_cuda)
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: hidden)
    (line,) = announced()
    assert line.startswith("train on the CPU: nvidia-smi lists a GPU")
    assert cause in line


def test_the_doctors_step_passes_here():
    devices.take_one_step()


def test_the_doctors_step_fails_where_cudnn_cannot_run(listed_gpu):
    with pytest.raises(QiqcError, match=r"(?s)could not take a training step.*CudnnRNN.*CUDA_VISIBLE_DEVICES"):
        devices.take_one_step()
