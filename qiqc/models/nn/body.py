"""What a network must provide so that qiqc can train it and score with it.

A *body* turns the word vectors of each text into one vector of features. qiqc adds the dropout, the output
layer, the loss and the optimiser. This is a whole body, which takes the mean of a text's word vectors:

    class MeanOfVectors(Body):
        def __init__(self, sizes, dim, precision):
            super().__init__(width=32)
            self.hidden = keras.layers.Dense(32, activation="tanh")

        def summarise(self, tables, batch, texts):
            words = tf.gather(tables[0], batch.tokens)  # [lanes, steps, dim]
            mean = tf.math.unsorted_segment_mean(words, batch.text, texts)  # [texts, dim]
            return self.hidden(mean)

Give the class to `fit.fit_network` to train it, and to `score.network_logits` to score with it.
"""

import keras
import tensorflow as tf

from qiqc.models.nn.batches import Batch

type NamedWeights = dict[str, keras.Variable]


class Body(keras.Layer):
    """The base of every network. A subclass is built as `body(sizes, dim, precision)`.

    `sizes` is its own section of the settings, `dim` is the length of a word's vector, and `precision` is the
    type in which it may do its large matrix products, "float32" or "bfloat16". It creates its layers in
    `__init__` and defines `summarise`. Everything else has a default.

    Attributes:
        width: The number of features that it gives for each text.
        built_by_init: Whether `__init__` creates all its weights, so that `create_weights` can be skipped.
        packed: Whether a lane may hold several texts end to end. Every batch then has the same shape, and XLA
            compiles the network. Otherwise lane i holds text i alone, padded on the right.
        self_supervised: Whether its one feature is the text's loss. The targets and the output layer are then unused.
        frozen_vector_dtype: The type in which word vectors are kept during training, unless they are tuned.
        training_slots: The most `lanes * steps` to differentiate at once. A larger batch is taken in parts.
        scoring_slots: The most `lanes * steps` to score at once.
    """

    built_by_init: bool = False
    packed: bool = False
    self_supervised: bool = False
    frozen_vector_dtype: str = "float32"
    training_slots: int = 131_072
    scoring_slots: int = 16_384

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def project(self, vectors: tf.Tensor) -> list[tf.Tensor]:
        """Do the work that depends on a word alone, once for each distinct word.

        Args:
            vectors: The distinct words' vectors, [words, dim].

        Returns:
            The look-up tables that `summarise` gets. By default the vectors are the only table.
        """
        return [vectors]

    def summarise(self, tables: list[tf.Tensor], batch: Batch, texts: tf.Tensor) -> tf.Tensor:
        """Give the features of each text, [texts, width]. They must not depend on padding or on other texts.

        Args:
            tables: What `project` returned.
            batch: The texts. Its tokens are the words' numbers in the tables.
            texts: The number of rows to return. With packed lanes, those beyond the last text are ignored.
        """
        raise NotImplementedError

    def summarise_in_training(
        self, tables: list[tf.Tensor], batch: Batch, texts: tf.Tensor, seed: tf.Tensor
    ) -> tf.Tensor:
        """As `summarise`, for a body with dropout of its own. `seed` is an int32 scalar, new for each batch."""
        return self.summarise(tables, batch, texts)

    def create_weights(self, dim: int) -> None:
        """Read one word, whose vector has `dim` numbers, so that Keras's layers create their weights."""
        first = tf.zeros([1, 1], tf.int32)
        tables = self.project(tf.zeros([1, dim]))
        self.summarise(tables, Batch(tokens=first, position=first, text=first), tf.constant(1))

    def named_weights(self) -> NamedWeights:
        """The weights, under the names that they are stored by. By default they are numbered in Keras's order."""
        return {f"body/{number}/{weight.name}": weight for number, weight in enumerate(self.trainable_weights)}

    def initializer(self, name: str, shape: tuple[int, ...], seed: int) -> keras.Initializer | None:
        """How a weight is drawn before training, or None if it keeps the value that its layer gave it.

        Args:
            name: Its key in `named_weights`.
            shape: Its shape.
            seed: The seed to draw it with.
        """
        return default_initializer(name, shape, seed)


def default_initializer(name: str, shape: tuple[int, ...], seed: int) -> keras.Initializer | None:
    """Glorot's for a kernel. Biases and scales keep their values."""
    is_kernel = len(shape) > 1 and not name.endswith("bias")
    return keras.initializers.GlorotUniform(seed) if is_kernel else None
