"""The two traced halves of a training step: the gradients of a batch, and the update of the weights."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from qiqc.models.architecture import Architecture
from qiqc.models.nn.batches import Batch
from qiqc.models.nn.body import Body
from qiqc.models.nn.losses import LOSSES
from qiqc.models.nn.network import BATCH_SPEC, Network
from qiqc.models.nn.optimisers import Adam
from qiqc.models.training import Arrays

LEAST_SQUARED_LENGTH = 1e-20  # of a gradient; a padding row has none, and must stay where it is


class Examples(NamedTuple):
    """A batch with its targets and its dropout masks. Rows may follow its last text, to round up the shapes."""

    batch: Batch
    targets: np.ndarray  # [rows, outputs]
    row_weights: np.ndarray  # [rows]; 0 after the last text
    vector_mask: np.ndarray  # [dim]; one mask serves every word, so that each distinct word is projected once
    feature_mask: np.ndarray  # [rows, width]
    seed: np.ndarray = np.zeros((), np.int32)  # for any dropout inside the body


class Gradients(NamedTuple):
    loss: tf.Tensor  # the weighted sum over the rows
    weights: list[tf.Tensor]  # in the order of `Network.weights`
    vectors: tf.Tensor | None  # [words, dim], if they are tuned


class Trainer:
    """A network in training, with Adam's moments and an exponential moving average (EMA) of its weights.

    Tracing and compiling take seconds, so the members of an ensemble take turns in one Trainer.

    Args:
        body: The class of the network's body.
        architecture: Its sizes.
        loss: A key of `LOSSES`.
        precision: The type of its large products, "float32" or "bfloat16".
        tune_vectors: Whether the word vectors get a gradient too.
        shards: The number of gradients that one update sums.
        adversarial: How far each word's vector is moved against the network, as a share of its length.
    """

    def __init__(
        self,
        body: type[Body],
        architecture: Architecture,
        loss: str,
        precision: str,
        tune_vectors: bool,
        shards: int,
        adversarial: float = 0.0,
    ) -> None:
        self.network = Network(body, architecture, precision)
        self.loss = LOSSES[loss]
        self.tune_vectors = tune_vectors
        self.shards = shards
        self.adversarial = adversarial
        # Small updates to a tuned vector would be lost in float16.
        self.vector_dtype = "float32" if tune_vectors else self.network.body.frozen_vector_dtype
        self.weights = {name: weight.value for name, weight in self.network.weights.items()}
        self.optimisers = {name: Adam(weight) for name, weight in self.weights.items()}
        self.averages = {name: tf.Variable(tf.zeros_like(weight)) for name, weight in self.weights.items()}

        vectors_spec = tf.TensorSpec([None, architecture.dim], self.vector_dtype)
        examples_spec = Examples(
            batch=BATCH_SPEC,
            targets=tf.TensorSpec([None, architecture.outputs]),
            row_weights=tf.TensorSpec([None]),
            vector_mask=tf.TensorSpec([architecture.dim]),
            feature_mask=tf.TensorSpec([None, self.network.body.width]),
            seed=tf.TensorSpec([], tf.int32),
        )
        # Without packing, the shapes follow the texts' lengths, and XLA would compile again for each.
        gradients = tf.function(self._gradients, jit_compile=self.network.body.packed, autograph=False)
        self._traced_gradients = gradients.get_concrete_function(vectors_spec, examples_spec)

        weights_spec = [tf.TensorSpec(weight.shape) for weight in self.weights.values()]
        scalars_spec = tf.TensorSpec([2 + len(self.weights)])
        update = tf.function(self._update, jit_compile=True, autograph=False)
        self._traced_update = update.get_concrete_function([weights_spec] * shards, scalars_spec)

    def gradients(self, vectors: np.ndarray, examples: Examples) -> Gradients:
        """The loss and its gradients. The batch's tokens are rows of `vectors`, which is [words, dim]."""
        return self._traced_gradients(vectors, examples)

    def update(self, by_shard: list[Gradients], learning_rates: np.ndarray, step: int, ema_rate: float) -> None:
        """Take Adam's step number `step`, and move the average a share `ema_rate` of the way to the new weights.

        There is one of the `learning_rates` for each weight.
        """
        scalars = np.array([step, ema_rate, *learning_rates], np.float32)  # one tensor is quicker to pass than three
        self._traced_update([gradients.weights for gradients in by_shard], scalars)

    def start_from(self, weights: Arrays) -> None:
        """Begin a new training from these weights."""
        for variable in self._state().values():
            variable.assign(tf.zeros_like(variable))
        for name, weight in self.weights.items():
            weight.assign(weights[name])

    def averaged_weights(self) -> Arrays:
        return {name: average.numpy() for name, average in self.averages.items()}

    def snapshot(self) -> Arrays:
        """Everything that `restore` needs to go on from this step."""
        return {name: variable.numpy() for name, variable in self._state().items()}

    def restore(self, snapshot: Arrays) -> None:
        for name, variable in self._state().items():
            variable.assign(snapshot[name])

    def _state(self) -> dict[str, tf.Variable]:
        state = {}
        for name, weight in self.weights.items():
            state[f"weights/{name}"] = weight
            state[f"first_moment/{name}"] = self.optimisers[name].first_moment
            state[f"second_moment/{name}"] = self.optimisers[name].second_moment
            state[f"average/{name}"] = self.averages[name]
        return state

    def _gradients(self, vectors: tf.Tensor, examples: Examples) -> Gradients:
        vectors = tf.cast(vectors, tf.float32)
        if self.adversarial:
            vectors += self._worst_shift(vectors, examples)
        with tf.GradientTape() as tape:
            if self.tune_vectors:
                tape.watch(vectors)
            loss = self._loss(vectors, examples)
        tuned = [vectors] if self.tune_vectors else []
        of_weights, of_tuned = tape.gradient(loss, (list(self.weights.values()), tuned), unconnected_gradients="zero")
        # The gradient of a look-up is sparse, and is made dense here.
        return Gradients(
            loss=loss,
            weights=[tf.convert_to_tensor(gradient) for gradient in of_weights],
            vectors=tf.convert_to_tensor(of_tuned[0]) if self.tune_vectors else None,
        )

    def _worst_shift(self, vectors: tf.Tensor, examples: Examples) -> tf.Tensor:
        """Adversarial training (Miyato, Dai and Goodfellow, ICLR 2017): each word's small step uphill in the loss."""
        with tf.GradientTape() as tape:
            tape.watch(vectors)
            loss = self._loss(vectors, examples)
        uphill = tf.convert_to_tensor(tape.gradient(loss, vectors))  # [words, dim]
        direction = tf.math.l2_normalize(uphill, axis=1, epsilon=LEAST_SQUARED_LENGTH)
        return self.adversarial * tf.norm(vectors, axis=1, keepdims=True) * direction

    def _loss(self, vectors: tf.Tensor, examples: Examples) -> tf.Tensor:
        """The weighted sum over the rows."""
        body = self.network.body
        tables = body.project(vectors * examples.vector_mask)
        features = body.summarise_in_training(tables, examples.batch, tf.shape(examples.targets)[0], examples.seed)
        # A row without a text may hold anything, such as the maximum of nothing, which would overflow.
        features = tf.where(examples.row_weights[:, None] > 0, features, 0.0)
        if body.self_supervised:
            return tf.reduce_sum(examples.row_weights * features[:, 0])
        logits = self.network.output(features * examples.feature_mask)
        return tf.reduce_sum(examples.row_weights * self.loss(examples.targets, logits))

    def _update(self, by_shard: list[list[tf.Tensor]], scalars: tf.Tensor) -> None:
        step, ema_rate, *learning_rates = tf.unstack(scalars)
        for index, (name, weight) in enumerate(self.weights.items()):
            gradient = tf.add_n([shard[index] for shard in by_shard])
            self.optimisers[name].apply(gradient, learning_rates[index], step)
            average = self.averages[name]
            average.assign_add(ema_rate * (weight - average))


trainer_for: Callable[..., Trainer] = functools.lru_cache(maxsize=3)(Trainer)
