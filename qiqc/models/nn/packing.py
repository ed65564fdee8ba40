"""Pack several texts end to end in each lane, so that almost no work is done on padding.

Every packed batch has the same shape, so XLA compiles the network once.
"""

import math

import numpy as np

from qiqc.data.corpus import offsets_of
from qiqc.models.nn.batches import Layout


def pack(rows: np.ndarray, lengths: np.ndarray, lanes: int, steps: int, rng: np.random.Generator) -> list[Layout]:
    """Batches of full lanes drawn at random, which are as mixed in length as batches of random texts.

    Args:
        rows: The texts' numbers in the corpus.
        lengths: Their lengths, of which none exceeds `steps`.
        lanes: The number of lanes in a batch.
        steps: The length of a lane.
        rng: Shuffles the texts and the lanes.
    """
    order = rng.permutation(len(rows))
    rows = rows[order]
    lengths = lengths[order]
    lane, step = _first_fit_decreasing(lengths, steps)
    lane_count = lane.max() + 1
    lane = rng.permutation(lane_count)[lane]

    # The lanes are dealt out to the batches in turn.
    batch_count = math.ceil(lane_count / lanes)
    batch = lane % batch_count
    starts = lane // batch_count * steps + step
    ends = np.cumsum(np.bincount(batch))
    groups = np.split(np.argsort(batch, kind="stable"), ends[:-1])
    return [Layout(rows[texts], lengths[texts], starts[texts], lanes, steps) for texts in groups]


def _first_fit_decreasing(lengths: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """Bin packing: the lane and the first step of each text.

    It finds one way to fill a lane and repeats it as often as the remaining texts allow, so a million texts
    take only a few hundred turns of the loop.
    """
    shortest_first = np.argsort(lengths.astype(np.int16), kind="stable")  # for int16, this is a radix sort
    remaining = np.bincount(lengths)  # for each length, the number of texts without a lane
    next_text = offsets_of(remaining)  # for each length, where those start in `shortest_first`
    lane = np.empty(len(lengths), np.int64)
    step = np.empty(len(lengths), np.int64)
    lanes_filled = 0
    while remaining.any():
        pattern = _fill_one_lane(remaining, steps)
        copies = min(int(remaining[length]) // count for length, count in pattern.items())
        steps_filled = 0
        for length, count in pattern.items():
            first = next_text[length]
            texts = shortest_first[first : first + copies * count].reshape(copies, count)
            lane[texts] = lanes_filled + np.arange(copies)[:, None]
            step[texts] = steps_filled + length * np.arange(count)
            next_text[length] += texts.size
            remaining[length] -= texts.size
            steps_filled += length * count
        lanes_filled += copies
    return lane, step


def _fill_one_lane(remaining: np.ndarray, steps: int) -> dict[int, int]:
    """How many texts of each length go into a lane, if the longest that fits is always taken next."""
    pattern = {}
    free = steps
    for length in np.flatnonzero(remaining)[::-1].tolist():
        if length <= free:
            pattern[length] = min(int(remaining[length]), free // length)
            free -= pattern[length] * length
    return pattern
