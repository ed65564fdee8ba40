"""What a pretrained vector does not say about a word: how it was typed, and that it has no vector."""

from collections.abc import Sequence

import numpy as np

FLAGS = 4
STRENGTH = 1.5  # against the vectors' own numbers, which are about 0.4


def flags_of(words: Sequence[str], found: np.ndarray) -> np.ndarray:
    """[words, FLAGS], to follow each word's vector. The last is for a word that has none."""
    tests = (np.fromiter(map(test, words), bool, len(words)) for test in (str.isupper, str.istitle, str.isdigit))
    return np.column_stack([*tests, ~found]) * np.float16(STRENGTH)
