"""Lay texts out as a batch: a grid of *lanes* (its rows) by *steps* (its columns), with one token in each *slot*.

Here a lane holds one text, padded on the right. `packing` puts several texts in a lane.
"""

import math
from typing import NamedTuple

import numpy as np

from qiqc.data.corpus import PAD, UNKNOWN, Corpus, spans

NO_TEXT = -1  # TensorFlow's segment reductions leave out a negative number


class Batch(NamedTuple):
    """What a network reads. Each part is int32 [lanes, steps]."""

    tokens: np.ndarray  # the word's number; PAD in padding
    position: np.ndarray  # the token's place within its text; 0 in padding
    text: np.ndarray  # the text's number within the batch; NO_TEXT in padding


class Layout(NamedTuple):
    """Where the texts of one batch go."""

    rows: np.ndarray  # [texts], their numbers in the corpus
    lengths: np.ndarray  # [texts], after cutting
    starts: np.ndarray  # [texts], the slot of each first token, as lane * steps + step
    lanes: int
    steps: int


def fill(layout: Layout, corpus: Corpus) -> Batch:
    """Copy the texts of a corpus into their slots."""
    slots = spans(layout.starts, layout.lengths)
    position = slots - np.repeat(layout.starts, layout.lengths)
    tokens = corpus.tokens[np.repeat(corpus.offsets[layout.rows], layout.lengths) + position]
    text = np.repeat(np.arange(len(layout.rows)), layout.lengths)

    def grid(values: np.ndarray, padding: int) -> np.ndarray:
        filled = np.full((layout.lanes, layout.steps), padding, np.int32)
        filled.put(slots, values)
        return filled

    return Batch(grid(tokens, PAD), grid(position, 0), grid(text, NO_TEXT))


def one_to_a_lane(rows: np.ndarray, lengths: np.ndarray, size: int, order: np.ndarray) -> list[Layout]:
    """Batches with one text in each lane.

    Args:
        rows: The texts' numbers in the corpus.
        lengths: Their lengths.
        size: The most texts in a batch.
        order: The order in which to take them, as indices into `rows`.
    """
    layouts = []
    for group in np.array_split(order, math.ceil(len(rows) / size)):
        # k-max pooling is faster when texts of equal length are neighbours.
        texts = group[np.argsort(lengths[group])]
        steps = int(lengths[texts[-1]])
        starts = np.arange(len(texts)) * steps
        layouts.append(Layout(rows[texts], lengths[texts], starts, len(texts), steps))
    return layouts


def by_length(lengths: np.ndarray, size: int, slots: int) -> list[Layout]:
    """Batches of texts of like length, one in each lane, with at most `size` texts and `slots` slots in a batch."""
    layouts = []
    for layout in one_to_a_lane(np.arange(len(lengths)), lengths, size, np.argsort(lengths)):
        if layout.lanes * layout.steps <= slots:
            layouts.append(layout)
        else:
            lanes = max(1, slots // layout.steps)
            layouts += one_to_a_lane(layout.rows, layout.lengths, lanes, np.arange(layout.lanes))
    return layouts


def split(batch: Batch, slots: int) -> list[tuple[np.ndarray, Batch]]:
    """Divide the lanes of a batch into parts of at most `slots` slots, though never less than a lane.

    Each part numbers its texts from 0, and comes with the numbers that they had in the whole batch.
    """
    lanes, steps = batch.tokens.shape
    count = math.ceil(lanes / max(1, slots // steps))
    if count == 1:
        return [(np.arange(batch.text.max() + 1), batch)]
    parts = []
    for chosen in np.array_split(np.arange(lanes), count):
        text = batch.text[chosen]
        real = text != NO_TEXT
        if real.any():
            texts, renumbered = np.unique(text[real], return_inverse=True)
            text[real] = renumbered
            parts.append((texts, Batch(batch.tokens[chosen], batch.position[chosen], text)))
    return parts


def drop_words(batch: Batch, rate: float, rng: np.random.Generator) -> Batch:
    """Word dropout: replace a share of the tokens by the unknown word."""
    dropped = (rng.random(batch.tokens.shape) < rate) & (batch.text != NO_TEXT)
    return batch._replace(tokens=np.where(dropped, UNKNOWN, batch.tokens))


def distinct_words(batch: Batch) -> tuple[np.ndarray, Batch]:
    """The batch's distinct words in rising order, and the batch with its tokens renumbered to match."""
    words, tokens = np.unique(batch.tokens, return_inverse=True)
    return words, batch._replace(tokens=tokens.astype(np.int32).reshape(batch.tokens.shape))


def round_up(count: float, multiple: int) -> int:
    return math.ceil(count / multiple) * multiple


def pad_rows(array: np.ndarray, multiple: int) -> np.ndarray:
    """Add rows of zeros up to a multiple of `multiple` rows, so that XLA rarely meets a new shape."""
    padded = np.zeros((round_up(len(array), multiple), *array.shape[1:]), array.dtype)
    padded[: len(array)] = array
    return padded
