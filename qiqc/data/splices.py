"""More texts for a teacher to label: the start of one real text, joined to the end of another."""

import numpy as np

from qiqc.data.corpus import Corpus, offsets_of, spans

SPLICES_PER_TEXT = 8
MAX_SPLICES = 100_000
EARLIEST_CUT = 0.2  # as a share of a text's length
LATEST_CUT = 0.8


def splice_count(texts: int) -> int:
    """How many splices to make from this number of `texts`."""
    return min(SPLICES_PER_TEXT * texts, MAX_SPLICES)


def splice(texts: Corpus, uncertainty: np.ndarray, count: int, rng: np.random.Generator) -> Corpus:
    """Make `count` new texts from random pairs of `texts`, drawn with `rng`.

    A text is drawn in proportion to the teacher's `uncertainty` [texts] about it, because the boundary between
    classes runs through the uncertain ones. A splice of texts with fields may hold any number of separators.
    """
    chances = np.asarray(uncertainty, np.float64)
    if not chances.any():
        chances = np.ones(len(texts))
    first, second = rng.choice(len(texts), (2, count), p=chances / chances.sum())
    cut = rng.uniform(EARLIEST_CUT, LATEST_CUT, count)
    kept_of_first = np.ceil(cut * texts.lengths[first]).astype(int)
    skipped_of_second = (cut * texts.lengths[second]).astype(int)

    starts = np.column_stack([texts.offsets[first], texts.offsets[second] + skipped_of_second])  # [count, 2]
    lengths = np.column_stack([kept_of_first, texts.lengths[second] - skipped_of_second])
    tokens = texts.tokens[spans(starts.ravel(), lengths.ravel())]
    return Corpus(texts.words, tokens, offsets_of(lengths.sum(axis=1)))
