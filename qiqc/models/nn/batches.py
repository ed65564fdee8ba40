"""Lay texts out in lanes, so that a network does no work on padding.

A *packed* lane holds several texts end to end, and every packed batch has the same shape, which
XLA compiles once. Otherwise a lane holds one text, and the network skips the padding by its length.
"""

import math
from typing import NamedTuple

import numpy as np

from qiqc.data.text import PAD, UNKNOWN, Corpus, offsets_of, spans


class Batch(NamedTuple):
    """What a network reads, each [lanes, steps]."""

    tokens: np.ndarray  # the row of the word's vector
    position: np.ndarray  # within its text; 0 in padding
    owner: np.ndarray  # the text's number in the batch; -1 in padding


class Layout(NamedTuple):
    """Where the texts of one batch go."""

    rows: np.ndarray  # [texts] in the corpus
    lengths: np.ndarray  # [texts] after cutting
    starts: np.ndarray  # [texts] lane * steps + step
    shape: tuple[int, int]


def fill(layout: Layout, corpus: Corpus) -> Batch:
    rows, lengths, starts, shape = layout
    slots = spans(starts, lengths)
    within = slots - np.repeat(starts, lengths)
    batch = Batch(*(np.full(shape, blank, np.int32) for blank in (PAD, 0, -1)))
    batch.tokens.put(slots, corpus.tokens[np.repeat(corpus.offsets[rows], lengths) + within])
    batch.position.put(slots, within)
    batch.owner.put(slots, np.repeat(np.arange(len(rows)), lengths))
    return batch


def drop_words(batch: Batch, rate: float, rng: np.random.Generator) -> Batch:
    dropped = (rng.random(batch.tokens.shape) < rate) & (batch.owner >= 0)
    return batch._replace(tokens=np.where(dropped, UNKNOWN, batch.tokens))


def distinct_words(batch: Batch) -> tuple[np.ndarray, Batch]:
    """The batch's distinct words, and the batch with its tokens renumbered to match."""
    words, tokens = np.unique(batch.tokens, return_inverse=True)
    return words, batch._replace(tokens=tokens.astype(np.int32).reshape(batch.tokens.shape))


def _fill_lanes(lengths: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """Bin packing by first fit, longest first: the lane and first step of each text.

    It works on the histogram of lengths, so a million texts cost a few hundred turns of the loop.
    """
    by_length = np.argsort(lengths.astype(np.int16), kind="stable")
    left = np.bincount(lengths)
    cursor = offsets_of(left)
    lane, step = np.empty((2, len(lengths)), np.int64)
    lanes = 0
    while left.any():
        pattern, room = {}, steps  # length -> how many of it one lane takes
        for length in np.flatnonzero(left)[::-1].tolist():
            if length <= room:
                pattern[length] = min(int(left[length]), room // length)
                room -= pattern[length] * length
        copies = min(left[length] // count for length, count in pattern.items())
        used = 0
        for length, count in pattern.items():
            texts = by_length[cursor[length] :][: copies * count].reshape(copies, count)
            lane[texts] = lanes + np.arange(copies)[:, None]
            step[texts] = used + length * np.arange(count)
            cursor[length] += texts.size
            left[length] -= texts.size
            used += length * count
        lanes += copies
    return lane, step


def packed(rows: np.ndarray, lengths: np.ndarray, lanes: int, steps: int, rng: np.random.Generator) -> list[Layout]:
    """Batches of `lanes` random full lanes: as mixed in length as plain random batches."""
    order = rng.permutation(len(rows))
    rows, lengths = rows[order], lengths[order]
    lane, step = _fill_lanes(lengths, steps)
    lane = rng.permutation(lane.max() + 1)[lane]
    count = math.ceil((lane.max() + 1) / lanes)
    batch, starts = lane % count, lane // count * steps + step
    groups = np.split(np.argsort(batch, kind="stable"), np.cumsum(np.bincount(batch))[:-1])
    return [Layout(rows[texts], lengths[texts], starts[texts], (lanes, steps)) for texts in groups]


def one_to_a_lane(rows: np.ndarray, lengths: np.ndarray, size: int, order: np.ndarray) -> list[Layout]:
    """Batches of at most `size` texts, taken in `order`."""
    layouts = []
    for group in np.array_split(order, math.ceil(len(rows) / size)):
        texts = group[np.argsort(lengths[group])]  # k-max pooling takes equal neighbours together
        steps = int(lengths[texts[-1]])
        layouts.append(Layout(rows[texts], lengths[texts], np.arange(len(texts)) * steps, (len(texts), steps)))
    return layouts


def pad_rows(array: np.ndarray, size: int) -> np.ndarray:
    """Zero rows added up to a multiple of `size`, so that XLA rarely meets a new shape."""
    padded = np.zeros((math.ceil(len(array) / size) * size, *array.shape[1:]), array.dtype)
    padded[: len(array)] = array
    return padded
