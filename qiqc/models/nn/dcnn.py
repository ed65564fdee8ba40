"""The dynamic convolutional network of Kalchbrenner, Grefenstette and Blunsom (ACL 2014).

Texts lie end to end, [positions, channels], so no layer ever sees padding.
"""

import keras
import tensorflow as tf

from qiqc.core.settings import DcnnSettings
from qiqc.core.errors import QiqcError
from qiqc.models.nn.batches import Batch
from qiqc.models.nn.layers import product
from qiqc.models.nn.pooling import dynamic_k, k_max


class Convolution(keras.Layer):
    """What each input position adds to the `taps` output positions that it reaches, folded.

    Folding sums neighbouring rows, which is linear, so it is done inside the product.
    """

    def __init__(
        self, rows: int, maps_in: int, maps: int, taps: int, rowwise: bool, fold: bool, precision: str, name: str
    ) -> None:
        super().__init__(name=name)
        self.taps, self.rowwise, self.pair, self.precision = taps, rowwise, 2 if fold else 1, precision
        # Row-wise, every row has its own `maps` filters. In full, `maps` filters read all the rows.
        shape = (taps, rows, maps_in, maps) if rowwise else (taps, rows, maps)
        unfolded, self.maps = (rows, maps) if rowwise else (maps, 1)
        if unfolded % self.pair:
            raise QiqcError(
                f"The DCNN cannot fold {unfolded} rows in pairs. Change dcnn.channels, dcnn.fold or the vectors' size."
            )
        self.rows = unfolded // self.pair
        self.channels = self.rows * self.maps
        self.kernel = self.add_weight(shape, "zeros", name="kernel")
        self.bias = self.add_weight((self.channels,), "zeros", name="bias")

    def call(self, x: tf.Tensor) -> tf.Tensor:
        """[positions, inputs] -> [positions * taps, channels]"""
        if self.rowwise:
            kernel = tf.reshape(self.kernel, [self.taps, self.rows, -1, self.maps])
            y = tf.einsum("nri,trio->ntro", tf.reshape(x, [-1, self.rows, kernel.shape[2]]), kernel)
        else:
            kernel = tf.add_n([self.kernel[..., i :: self.pair] for i in range(self.pair)])
            y = product(x, tf.reshape(tf.transpose(kernel, [1, 0, 2]), [x.shape[1], -1]), self.precision)
        return tf.reshape(y, [-1, self.channels])


def overlap_add(
    shares: tf.Tensor, sources: tf.Tensor | None, taps: int, lengths: tf.Tensor, widened: tf.Tensor
) -> tf.Tensor:
    """Finish a wide convolution: tap j of position i lands on position i + j of the same text.

    shares [n * taps, channels] come from `Convolution`, for the positions themselves or for the
    words that `sources` picks from. The result is [sum(widened), channels].
    """
    shift = tf.repeat(tf.cumsum(widened - lengths, exclusive=True), lengths)
    targets = (tf.range(tf.size(shift)) + shift)[:, None] + tf.range(taps)  # [positions, taps]
    targets, total = tf.reshape(targets, [-1]), tf.reduce_sum(widened)
    if sources is None:
        return tf.math.unsorted_segment_sum(shares, targets, total)
    order = tf.argsort(targets, stable=True)
    picks = tf.reshape(sources[:, None] * taps + tf.range(taps), [-1])
    return tf.sparse.segment_sum(shares, tf.gather(picks, order), tf.gather(targets, order), num_segments=total)


class Tower(keras.Layer):
    def __init__(self, settings: DcnnSettings, widths: tuple[int, ...], dim: int, precision: str, name: str) -> None:
        super().__init__(name=name)
        self.k_top = settings.k_top
        self.convolutions = []
        rows, maps = dim, 1
        for i, taps in enumerate(widths):
            channels = settings.channels[min(i, len(settings.channels) - 1)]
            fold = settings.fold == "all" or i == len(widths) - 1
            rowwise = settings.convolution == "rowwise"
            layer = Convolution(rows, maps, channels, taps, rowwise, fold, precision, f"layer{i}")
            self.convolutions.append(layer)
            rows, maps = layer.rows, layer.maps
        self.width = self.k_top * rows * maps

    def call(self, x: tf.Tensor, tokens: tf.Tensor, sentence: tf.Tensor) -> tf.Tensor:
        """x is the first convolution of the distinct words; `sentence` holds each text's length."""
        lengths = sentence
        for i, layer in enumerate(self.convolutions):
            k = dynamic_k(sentence, i + 1, len(self.convolutions), self.k_top)
            widened = tf.maximum(lengths + layer.taps - 1, k)  # a very short text gains zeros, up to k
            shares, sources = (layer(x), None) if i else (x, tokens)
            x = overlap_add(shares, sources, layer.taps, lengths, widened)
            x, lengths = tf.tanh(k_max(x, widened, k) + layer.bias), k  # [sum(k), channels]
        return tf.reshape(x, [-1, self.width])


class Dcnn(keras.Layer):
    def __init__(self, settings: DcnnSettings, dim: int, packed: bool, precision: str) -> None:
        super().__init__(name="dcnn")
        self.towers = [Tower(settings, widths, dim, precision, f"tower{i}") for i, widths in enumerate(settings.towers)]
        self.width = sum(tower.width for tower in self.towers)

    def project(self, vectors: tf.Tensor) -> list[tf.Tensor]:
        return [tower.convolutions[0](vectors) for tower in self.towers]

    def call(self, projected: list[tf.Tensor], batch: Batch, texts: tf.Tensor) -> tf.Tensor:
        real = batch.owner >= 0
        tokens = tf.boolean_mask(batch.tokens, real)
        lengths = tf.reduce_sum(tf.cast(real, tf.int32), axis=1)
        pooled = [tower(x, tokens, lengths) for tower, x in zip(self.towers, projected, strict=True)]
        return tf.concat(pooled, axis=1)  # [texts, width]
