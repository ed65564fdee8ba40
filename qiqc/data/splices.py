"""More texts for a teacher to label: the start of one real text, joined to the end of another."""

import numpy as np

from qiqc.data.text import Corpus, offsets_of, spans

FOR_EACH_TEXT, MOST = 8, 100_000


def splice_count(texts: int) -> int:
    return min(FOR_EACH_TEXT * texts, MOST)


def splice(texts: Corpus, probabilities: np.ndarray, count: int, rng: np.random.Generator) -> Corpus:
    """The texts that the teacher doubts are drawn most often, since the boundary between classes runs there."""
    doubt = np.sqrt(1e-6 + (probabilities * (1 - probabilities)).sum(axis=1, dtype=np.float64))
    first, second = rng.choice(len(texts), (2, count), p=doubt / doubt.sum())
    cut = rng.uniform(0.2, 0.8, count)
    kept, skipped = np.ceil(cut * texts.lengths[first]).astype(int), (cut * texts.lengths[second]).astype(int)
    starts = np.stack([texts.offsets[first], texts.offsets[second] + skipped], axis=1)  # [count, 2]
    lengths = np.stack([kept, texts.lengths[second] - skipped], axis=1)
    return Corpus(texts.words, texts.tokens[spans(starts.ravel(), lengths.ravel())], offsets_of(lengths.sum(axis=1)))
