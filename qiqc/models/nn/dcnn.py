"""The dynamic convolutional network of Kalchbrenner, Grefenstette and Blunsom (ACL 2014).

A sentence of s words is a matrix with one column for each word. Layer l of L applies, in this order:

    1. a wide convolution with filters of width m, which gives s + m - 1 columns
    2. folding, which sums every two rows
    3. dynamic k-max pooling, which keeps each row's k largest values in their order,
       where k = max(k_top, ceil((L - l) / L * s))
    4. a bias b and the non-linearity g = tanh

The paper's network is one such stack, a *tower*. Several towers may read the sentence side by side, and `network`
adds the fully connected output layer. How the steps are computed quickly is in `convolution` and `pooling`.
"""

import keras
import tensorflow as tf

from qiqc.core.errors import QiqcError
from qiqc.models.architecture import DcnnSizes
from qiqc.models.nn import convolution, pooling
from qiqc.models.nn.batches import Batch
from qiqc.models.nn.body import Body, NamedWeights
from qiqc.models.nn.ragged import Sentences, Words, without_padding


def wide_convolution(x: Sentences | Words, filters: tf.Tensor, k: tf.Tensor, precision: str) -> Sentences:
    """Step 1. A sentence that would still have fewer than k columns gains columns of zeros."""
    m = filters.shape[0]
    lengths = tf.maximum(x.lengths + m - 1, k)
    return Sentences(convolution.convolve(x, filters, lengths, precision), lengths)


def folding(filters: tf.Tensor) -> tf.Tensor:
    """Step 2. Convolution is linear, so this folds the filters, whose output then comes out folded."""
    if convolution.is_rowwise(filters):
        # Two neighbouring rows become one row with the feature maps of both, and a convolution sums over maps.
        m, rows, maps_in, maps_out = filters.shape
        return tf.reshape(filters, [m, rows // 2, 2 * maps_in, maps_out])
    return filters[..., 0::2] + filters[..., 1::2]


def dynamic_k(layer: int, depth: int, s: tf.Tensor, k_top: int) -> tf.Tensor:
    """The k of step 3 for each sentence length s. `layer` is the paper's l, from 1, and `depth` is its L."""
    rounded_up = ((depth - layer) * s + depth - 1) // depth
    return tf.maximum(rounded_up, k_top)


def k_max_pooling(x: Sentences, k: tf.Tensor, k_is_one: bool = False) -> Sentences:
    """Step 3. With k = 3, the row [3, 9, 1, 5] gives [3, 9, 5]."""
    return Sentences(pooling.largest_in_order(x.values, x.lengths, k, k_is_one), k)


def non_linearity(x: Sentences, b: tf.Tensor) -> Sentences:
    """Step 4."""
    return Sentences(tf.tanh(x.values + b), x.lengths)


class Tower(keras.Layer):
    """The paper's stack of layers, with one filter width in `widths` for each."""

    def __init__(self, sizes: DcnnSizes, widths: tuple[int, ...], dim: int, precision: str) -> None:
        super().__init__()
        self.k_top = sizes.k_top
        self.precision = precision
        self.layers: list[LayerWeights] = []
        rows = dim
        maps = 1
        for index, m in enumerate(widths):
            layer = LayerWeights(
                m,
                rows,
                maps,
                channels=sizes.channels[min(index, len(sizes.channels) - 1)],
                rowwise=sizes.convolution == "rowwise",
                folds=sizes.fold == "all" or index == len(widths) - 1,
            )
            self.layers.append(layer)
            rows = layer.rows
            maps = layer.maps
        self.width = self.k_top * rows * maps

    def read(self, words: Words) -> tf.Tensor:
        """The features of each sentence: [texts, width]."""
        depth = len(self.layers)
        x: Sentences | Words = words
        for number, layer in enumerate(self.layers, start=1):
            k = dynamic_k(number, depth, words.lengths, self.k_top)
            x = wide_convolution(x, layer.folded_filters(), k, self.precision)
            x = k_max_pooling(x, k, k_is_one=number == depth and self.k_top == 1)
            x = non_linearity(x, layer.bias)
        assert isinstance(x, Sentences)
        return tf.reshape(x.values, [-1, self.width])

    def project(self, vectors: tf.Tensor) -> tf.Tensor:
        return convolution.tap_products(vectors, self.layers[0].folded_filters(), self.precision)


class LayerWeights(keras.Layer):
    """The filters and the bias of one layer. Its `rows` and `maps` are those of its output.

    Args:
        m: The filters' width.
        rows: The number of rows in each feature map of the input.
        maps: The number of those feature maps.
        channels: The number of filters: for each row if `rowwise`, and otherwise in all.
        rowwise: Whether each row has its own filters, as in the paper. Otherwise each filter reads every row.
        folds: Whether the layer has step 2.
    """

    def __init__(self, m: int, rows: int, maps: int, channels: int, rowwise: bool, folds: bool) -> None:
        super().__init__()
        self.folds = folds
        self.rows = rows if rowwise else channels
        self.maps = channels if rowwise else 1
        if folds:
            if self.rows % 2:
                raise QiqcError(
                    f"The DCNN cannot fold {self.rows} rows in pairs. "
                    "Change dcnn.channels, dcnn.fold or the vectors' size."
                )
            self.rows //= 2
        self.filters = self.add_weight((m, rows, maps, channels) if rowwise else (m, rows, channels), "zeros")
        self.bias = self.add_weight((self.rows * self.maps,), "zeros")

    def folded_filters(self) -> tf.Tensor:
        """The filters, folded if this layer folds."""
        filters = tf.convert_to_tensor(self.filters)
        return folding(filters) if self.folds else filters


class Dcnn(Body):
    built_by_init = True
    frozen_vector_dtype = "float16"
    training_slots = 65_536

    def __init__(self, sizes: DcnnSizes, dim: int, precision: str) -> None:
        towers = [Tower(sizes, widths, dim, precision) for widths in sizes.towers]
        super().__init__(width=sum(tower.width for tower in towers))
        self.towers = towers

    def project(self, vectors: tf.Tensor) -> list[tf.Tensor]:
        return [tower.project(vectors) for tower in self.towers]

    def summarise(self, tables: list[tf.Tensor], batch: Batch, texts: tf.Tensor) -> tf.Tensor:
        tokens, s = without_padding(batch)
        features = [tower.read(Words(table, tokens, s)) for tower, table in zip(self.towers, tables, strict=True)]
        return tf.concat(features, axis=1)

    def named_weights(self) -> NamedWeights:
        weights = {}
        for tower_number, tower in enumerate(self.towers):
            for layer_number, layer in enumerate(tower.layers):
                name = f"dcnn/tower{tower_number}/layer{layer_number}"
                weights[f"{name}/kernel"] = layer.filters
                weights[f"{name}/bias"] = layer.bias
        return weights

    def initializer(self, name: str, shape: tuple[int, ...], seed: int) -> keras.Initializer | None:
        if name.endswith("bias"):
            return None
        fan_in = 2 * shape[0] * shape[-2]  # the filters' width times their inputs, doubled by folding
        return keras.initializers.RandomNormal(stddev=fan_in**-0.5, seed=seed)
