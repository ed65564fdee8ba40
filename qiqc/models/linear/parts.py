"""Divide the linear model's rows into parts that can be worked on side by side."""

import math

import numpy as np

from qiqc.data.corpus import Corpus


def dealt(corpus: Corpus, rows: np.ndarray, tokens: int) -> list[np.ndarray]:
    """The `rows`, dealt like cards into parts of about this many `tokens` at most."""
    parts = min(len(rows), math.ceil(corpus.lengths[rows].sum() / tokens))
    return [rows[part::parts] for part in range(parts)]
