"""One step of training: the gradients of a batch, and Adam (Kingma and Ba, ICLR 2015)."""

import functools

import numpy as np
import tensorflow as tf

from qiqc.models.architecture import Architecture
from qiqc.models.nn.batches import Batch
from qiqc.models.nn.network import BATCH, Network

MOMENTUM, VARIANCE, EPSILON = 0.9, 0.99, 1e-6


class Trainer:
    """A network's traced steps and their variables. Members take turns in it, so it is traced once."""

    def __init__(self, architecture: Architecture, precision: str, tune_vectors: bool, shards: int) -> None:
        self.network = network = Network(architecture, precision)
        named = {name: weight.value for name, weight in network.named_weights().items()}
        weights = list(named.values())
        self.state = {f"weights/{name}": weight for name, weight in named.items()}
        for part in "mean", "variance", "average":
            self.state |= {f"{part}/{name}": tf.Variable(tf.zeros_like(weight)) for name, weight in named.items()}

        def gradients(
            vectors: tf.Tensor, batch: Batch, targets: tf.Tensor, channels: tf.Tensor, features: tf.Tensor
        ) -> list[tf.Tensor]:
            """The summed loss, then its gradient for each weight and, if they are tuned, the vectors.

            `channels` [dim] and `features` [texts, width] are dropout's masks. A row of `targets` sums
            to the text's weight, which is 0 for the rows that only round up the shape.
            """
            vectors = tf.cast(vectors, tf.float32)  # [words, dim]
            with tf.GradientTape() as tape:
                if tune_vectors:
                    tape.watch(vectors)
                projected = network.body.project(vectors * channels)
                summary = network.body(projected, batch=batch, texts=tf.shape(targets)[0])
                loss = -tf.reduce_sum(targets * tf.nn.log_softmax(network.head(summary * features)))
            learnt = [*weights, vectors] if tune_vectors else weights
            return [loss, *map(tf.convert_to_tensor, tape.gradient(loss, learnt))]

        def update(by_shard: list[list[tf.Tensor]], numbers: tf.Tensor) -> None:
            rate, step, forgetting = tf.unstack(numbers)
            for name, parts in zip(named, zip(*by_shard, strict=True), strict=True):
                weight, mean, variance, average = (
                    self.state[f"{part}/{name}"] for part in ("weights", "mean", "variance", "average")
                )
                gradient = tf.add_n(parts)
                mean.assign_add((1 - MOMENTUM) * (gradient - mean))
                variance.assign_add((1 - VARIANCE) * (gradient * gradient - variance))
                spread = tf.sqrt(variance / (1 - VARIANCE**step)) + EPSILON
                weight.assign_sub(rate / (1 - MOMENTUM**step) * mean / spread)
                average.assign_add(forgetting * (weight - average))

        # The encoder's vectors are part of the checkpoint, and tuned ones need the finer steps.
        self.vector_type = np.float32 if tune_vectors or architecture.model == "encoder" else np.float16
        self.gradients = tf.function(gradients, jit_compile=network.packed, autograph=False).get_concrete_function(
            tf.TensorSpec([None, architecture.dim], self.vector_type),
            BATCH,
            tf.TensorSpec([None, architecture.classes]),
            tf.TensorSpec([architecture.dim]),
            tf.TensorSpec([None, network.body.width]),
        )
        self.update = tf.function(update, jit_compile=True, autograph=False).get_concrete_function(
            [[tf.TensorSpec(weight.shape) for weight in weights]] * shards, tf.TensorSpec([3])
        )

    def start_from(self, arrays: dict[str, np.ndarray]) -> None:
        """Take any of the state from `arrays`, and zero the rest."""
        for name, variable in self.state.items():
            variable.assign(arrays[name] if name in arrays else tf.zeros_like(variable))

    def arrays(self, part: str = "") -> dict[str, np.ndarray]:
        return {name.removeprefix(part): x.numpy() for name, x in self.state.items() if name.startswith(part)}


trainer_for = functools.lru_cache(maxsize=3)(Trainer)
