"""Find each text's k largest values in each channel, in their original order. Of equal values the earlier wins.

Throughout, x is [sum(lengths), channels] with the texts end to end, and k is [texts], at most each length.
"""

import itertools

import numpy as np
import tensorflow as tf

from qiqc.data.corpus import offsets_of
from qiqc.models.nn.hardware import on_gpu
from qiqc.models.nn.ragged import starts_of, text_and_place


def largest_in_order(x: tf.Tensor, lengths: tf.Tensor, k: tf.Tensor, k_is_one: bool) -> tf.Tensor:
    """The kept values, [sum(k), channels]. `k_is_one` says that every k is known to be 1."""
    if on_gpu() and k_is_one:
        # On a GPU, top_k sorts each short row in full, even to find one value.
        text, _ = text_and_place(lengths)
        return tf.math.unsorted_segment_max(x, text, tf.size(lengths))
    inputs = [tf.stop_gradient(x), lengths, k]
    if on_gpu():
        indices = indices_by_top_k(*inputs)
    else:
        # On a CPU, NumPy's vectorised sort is several times faster than top_k.
        indices = tf.numpy_function(indices_by_numpy, inputs, tf.int32, stateful=False)
    return tf.gather(tf.reshape(x, [-1]), tf.ensure_shape(indices, [None, x.shape[1]]))


def indices_by_top_k(x: tf.Tensor, lengths: tf.Tensor, k: tf.Tensor) -> tf.Tensor:
    """Where the kept values stand in the flattened x: int64 [sum(k), channels]."""
    channels = x.shape[1]
    longest = tf.reduce_max(lengths)
    starts = starts_of(lengths)
    real = tf.sequence_mask(lengths)  # [texts, longest]
    positions = (starts[:, None] + tf.range(longest)) * tf.cast(real, tf.int64)
    padded = tf.where(real[..., None], tf.gather(x, positions), -np.inf)  # [texts, longest, channels]

    largest_k = tf.cast(tf.reduce_max(k), tf.int32)
    best = tf.math.top_k(tf.transpose(padded, [0, 2, 1]), largest_k).indices
    best = tf.cast(best, tf.int64)  # [texts, channels, largest_k]

    # Where a text's own k is smaller, its surplus places are sorted to the end and then dropped.
    wanted = tf.sequence_mask(k)  # [texts, largest_k]
    in_order = tf.sort(tf.where(wanted[:, None], best, longest)) + starts[:, None, None]
    kept = tf.boolean_mask(tf.transpose(in_order, [0, 2, 1]), wanted)
    return kept * channels + tf.range(channels, dtype=tf.int64)


def indices_by_numpy(x: np.ndarray, lengths: np.ndarray, k: np.ndarray) -> np.ndarray:
    """As `indices_by_top_k`, in int32. Neighbouring texts with the same length and k are taken together."""
    channels = x.shape[1]
    starts = offsets_of(lengths)
    changes = np.flatnonzero((np.diff(lengths) != 0) | (np.diff(k) != 0)) + 1
    positions = []
    for first, last in itertools.pairwise([0, *changes, len(k)]):
        group = x[starts[first] : starts[last]].reshape(last - first, lengths[first], channels)
        places = _best_places(group, int(k[first]))
        group_starts = starts[first:last, None, None].astype(np.int32)
        positions.append((places + group_starts).reshape(-1, channels))
    return np.concatenate(positions) * channels + np.arange(channels, dtype=np.int32)


def _best_places(x: np.ndarray, k: int) -> np.ndarray:
    """[texts, length, channels] -> the places of the k largest values in rising order, [texts, k, channels]."""
    texts, length, channels = x.shape
    if k == length:
        return np.broadcast_to(np.arange(length, dtype=np.int32)[:, None], x.shape)
    if k == 1:
        # This is argmax along the middle axis, but far faster, since it works on whole rows of channels.
        is_smaller = x < x.max(axis=1, keepdims=True)
        penalised_places = is_smaller * np.int16(length) + np.arange(length, dtype=np.int16)[:, None]
        return penalised_places.min(axis=1, keepdims=True)

    values = np.ascontiguousarray(x.transpose(0, 2, 1)).reshape(-1, length)  # [texts * channels, length]
    ascending = np.sort(values)
    kth_largest = ascending[:, length - k]
    kept = values >= kth_largest[:, None]

    # That keeps a wrong number of values if there is a tie at the cut, or a NaN. A stable sort settles those rows.
    tied = kth_largest == ascending[:, length - k - 1]
    unsettled = np.flatnonzero(tied | np.isnan(ascending[:, -1]))
    ranks = np.argsort(np.argsort(-values[unsettled], kind="stable"))
    kept[unsettled] = ranks < k

    row_starts = np.int32(length) * np.arange(len(values), dtype=np.int32)
    places = np.flatnonzero(kept).astype(np.int32).reshape(-1, k) - row_starts[:, None]
    return places.reshape(texts, channels, k).transpose(0, 2, 1)
