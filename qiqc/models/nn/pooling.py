"""Dynamic k-max pooling over texts that lie end to end."""

import itertools

import numpy as np
import tensorflow as tf

from qiqc.data.text import offsets_of
from qiqc.models.nn import GPUS


def dynamic_k(lengths: tf.Tensor, layer: int, depth: int, k_top: int) -> tf.Tensor:
    """`max(k_top, ceil((L - l) / L * s))` for layer l of L, counted from 1, in integers."""
    return tf.maximum(k_top, ((depth - layer) * lengths + depth - 1) // depth)


def k_max(x: tf.Tensor, lengths: tf.Tensor, k: tf.Tensor) -> tf.Tensor:
    """Each text's k largest values in each channel, in their original order; the earlier of a tie.

    x is [sum(lengths), channels] and the result [sum(k), channels]. No k exceeds its length.
    """
    inputs = [tf.stop_gradient(x), lengths, k]
    # On a CPU, NumPy's vectorised sort is several times faster than tf.math.top_k.
    picks = pick_on_device(*inputs) if GPUS else tf.numpy_function(pick_in_numpy, inputs, tf.int32, stateful=False)
    return tf.gather(tf.reshape(x, [-1]), tf.ensure_shape(picks, [None, x.shape[1]]))


def pick_on_device(x: tf.Tensor, lengths: tf.Tensor, k: tf.Tensor) -> tf.Tensor:
    """Where the kept values stand in the flattened x: [sum(k), channels]."""
    channels, longest = x.shape[1], tf.reduce_max(lengths)
    place = tf.cumsum(lengths, exclusive=True)[:, None] + tf.range(longest)  # [texts, longest]
    real = tf.sequence_mask(lengths)
    padded = tf.where(real[..., None], tf.gather(x, tf.where(real, place, 0)), -np.inf)
    best = tf.math.top_k(tf.transpose(padded, [0, 2, 1]), tf.reduce_max(k)).indices  # [texts, channels, k]
    wanted = tf.sequence_mask(k)
    in_order = tf.sort(tf.where(wanted[:, None], best, longest)) + place[:, :1, None]
    return tf.boolean_mask(tf.transpose(in_order, [0, 2, 1]), wanted) * channels + tf.range(channels)


def pick_in_numpy(x: np.ndarray, lengths: np.ndarray, k: np.ndarray) -> np.ndarray:
    """As `pick_on_device`, taking neighbours of one length and k together."""
    channels = x.shape[1]
    starts = offsets_of(lengths)
    edges = [0, *(np.flatnonzero(np.diff(lengths) | np.diff(k)) + 1), len(k)]
    picks = []
    for first, last in itertools.pairwise(edges):
        texts, n = last - first, lengths[first]
        places = _best_places(x[starts[first] : starts[last]].reshape(texts, n, channels), k[first])
        picks.append((places + starts[first:last, None, None].astype(np.int32)).reshape(-1, channels))
    return np.concatenate(picks) * channels + np.arange(channels, dtype=np.int32)


def _best_places(x: np.ndarray, k: int) -> np.ndarray:
    """[texts, n, channels] -> the k best positions in rising order, [texts, k, channels]."""
    texts, n, channels = x.shape
    places = np.arange(n, dtype=np.int32)
    if k == n:
        return np.broadcast_to(places[:, None], x.shape)
    if k == 1:  # whole rows at a time, which is far faster than argmax along a short axis
        beaten = x < x.max(axis=1, keepdims=True)
        return (beaten * np.int16(n) + places[:, None].astype(np.int16)).min(axis=1, keepdims=True)
    values = np.ascontiguousarray(x.transpose(0, 2, 1)).reshape(-1, n)  # [texts * channels, n]
    ranked = np.sort(values)
    kept = values >= ranked[:, n - k, None]
    # A stable sort settles the few rows with a tie at the cut, or a NaN.
    unsure = np.flatnonzero((ranked[:, n - k] == ranked[:, n - k - 1]) | np.isnan(ranked[:, -1]))
    kept[unsure] = np.argsort(np.argsort(-values[unsure], kind="stable")) < k
    row_starts = np.int32(n) * np.arange(len(values), dtype=np.int32)
    chosen = np.flatnonzero(kept).astype(np.int32).reshape(-1, k) - row_starts[:, None]
    return chosen.reshape(texts, channels, k).transpose(0, 2, 1)
