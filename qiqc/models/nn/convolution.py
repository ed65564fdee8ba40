"""A wide convolution of texts that lie end to end, by overlap-add.

One matrix product multiplies each position by every *tap* (column) of the filters. The product of position i and
tap j is then added to output position i + j of the same text. No work is done on padding, and for the first
layer the products are looked up in a table of the distinct words.
"""

import tensorflow as tf

from qiqc.models.nn.layers import product
from qiqc.models.nn.ragged import Sentences, Words, starts_of, text_and_place


def is_rowwise(filters: tf.Tensor) -> bool:
    """Row-wise filters are [taps, rows, maps in, maps out]. Full ones are [taps, inputs, outputs]."""
    return len(filters.shape) == 4


def tap_products(x: tf.Tensor, filters: tf.Tensor, precision: str) -> tf.Tensor:
    """Multiply each position by each tap: [positions, inputs] -> [positions * taps, channels]."""
    if is_rowwise(filters):
        _, rows, maps_in, maps_out = filters.shape
        products = tf.einsum("nri,trio->ntro", tf.reshape(x, [-1, rows, maps_in]), filters)
        return tf.reshape(products, [-1, rows * maps_out])
    _, inputs, outputs = filters.shape
    taps_side_by_side = tf.reshape(tf.transpose(filters, [1, 0, 2]), [inputs, -1])
    return tf.reshape(product(x, taps_side_by_side, precision), [-1, outputs])


def convolve(x: Sentences | Words, filters: tf.Tensor, output_lengths: tf.Tensor, precision: str) -> tf.Tensor:
    """The convolution of each text, followed by zeros up to its output length: [sum(output_lengths), channels]."""
    taps = filters.shape[0]
    if isinstance(x, Words):
        return _overlap_add_from_table(x, taps, output_lengths)
    return _overlap_add(tap_products(x.values, filters, precision), x.lengths, taps, output_lengths)


def _overlap_add(products: tf.Tensor, lengths: tf.Tensor, taps: int, output_lengths: tf.Tensor) -> tf.Tensor:
    """Send each product to its output position."""
    text, place = text_and_place(lengths)
    first_output = tf.gather(starts_of(output_lengths), text) + place  # [positions]
    outputs = first_output[:, None] + tf.range(taps, dtype=tf.int64)  # [positions, taps]
    return tf.math.unsorted_segment_sum(products, tf.reshape(outputs, [-1]), tf.reduce_sum(output_lengths))


def _overlap_add_from_table(words: Words, taps: int, output_lengths: tf.Tensor) -> tf.Tensor:
    """Have each output position fetch its products from the table, which saves copying them out first."""
    text, place = text_and_place(output_lengths)
    last_tap = taps - 1
    window = place[:, None] + tf.range(-last_tap, 1, dtype=tf.int64)  # [outputs, taps], the places that each reads
    within_text = (window >= 0) & (window < tf.gather(words.lengths, text)[:, None])
    window += tf.gather(starts_of(words.lengths), text)[:, None]

    terms = tf.where(within_text)  # [terms, 2], sorted by output
    output = terms[:, 0]
    tap = last_tap - terms[:, 1]
    word = tf.gather(words.tokens, tf.gather_nd(window, terms))
    return tf.sparse.segment_sum(words.table, word * taps + tap, output, num_segments=tf.reduce_sum(output_lengths))
