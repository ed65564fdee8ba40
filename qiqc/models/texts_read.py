"""What a sample of the texts says about the encoder to read them with: its language, and how far it should read."""

import math
import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from qiqc.models.pieces import PieceTokenizer

TEXTS_READ_WHOLE = 0.99
LENGTH_STEP = 8
FEWEST_PIECES = 32
MOST_PIECES = 512

LAST_LATIN_LETTER = "\u024f"
MOST_OTHER_LETTERS = 0.1  # the share of the letters that may be in other scripts
# Shorter words are in an English vocabulary whatever their language.
LONG_WORD = re.compile(r"(?<![\w@#/.])[^\W\d_]{4,}\b")
LEAST_WHOLE_WORDS = 0.55  # the share of the long words that an English vocabulary has whole, if the texts are English


def length_limit(lengths: np.ndarray) -> int:
    """The most pieces to read of a text, given the `lengths` of a sample."""
    rounded_up = LENGTH_STEP * math.ceil(np.quantile(lengths, TEXTS_READ_WHOLE) / LENGTH_STEP)
    return min(max(rounded_up, FEWEST_PIECES), MOST_PIECES)


def is_english(texts: list[str], english_definition: Callable[[], str]) -> bool:
    """Whether an English encoder can read these texts. `english_definition` fetches its tokenizer.json."""
    joined = " ".join(texts).lower()
    letters = {character: count for character, count in Counter(joined).items() if character.isalpha()}
    other_letters = sum(count for letter, count in letters.items() if letter > LAST_LATIN_LETTER)
    if other_letters > MOST_OTHER_LETTERS * sum(letters.values()):
        return False
    words = Counter(LONG_WORD.findall(joined))
    if not words:
        return True
    tokenizer = PieceTokenizer(english_definition(), MOST_PIECES)
    one_piece = tokenizer.encode(["a"]).lengths[0]  # with the special tokens
    is_whole = tokenizer.encode(list(words)).lengths <= one_piece
    return bool(np.average(is_whole, weights=list(words.values())) >= LEAST_WHOLE_WORDS)
