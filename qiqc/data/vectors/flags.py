"""What a pretrained vector does not say about a word: how it was typed, and that it has no vector."""

from collections.abc import Sequence

import numpy as np

from qiqc.data.corpus import SEPARATOR_WORD

FLAGS = 4  # all capitals, a capital first letter, a number, no vector
STRENGTH = 1.5  # A vector's own numbers are about 0.4 in size.
# No word is both in capitals and a number, so a network can tell the separator from every word.
SEPARATOR_FLAGS = (True, True, True, False)


def flags_of(words: Sequence[str], found: np.ndarray) -> np.ndarray:
    """The flags [words, FLAGS] that follow the vectors of these `words`. `found` says which words have a vector."""
    spelling = [np.fromiter(map(test, words), bool, len(words)) for test in (str.isupper, str.istitle, str.isdigit)]
    flags = np.column_stack([*spelling, ~found])
    if SEPARATOR_WORD in words:
        flags[words.index(SEPARATOR_WORD)] = SEPARATOR_FLAGS
    return flags * np.float16(STRENGTH)
