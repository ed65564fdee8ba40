"""Spread the linear model's work over the cores. NumPy and SciPy release Python's lock, so threads are enough."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from qiqc.data.corpus import Corpus

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_threads(function: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    """The result of `function` for each of the `items`, in their order, from at most this many `threads`."""
    if threads <= 1:
        return list(map(function, items))
    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)  # After Ctrl-C, the items that have not been begun are dropped.


def dealt(corpus: Corpus, rows: np.ndarray, tokens: int) -> list[np.ndarray]:
    """The `rows`, dealt like cards into parts of about this many `tokens` at most."""
    parts = min(len(rows), math.ceil(corpus.lengths[rows].sum() / tokens))
    return [rows[part::parts] for part in range(parts)]
