"""Tell what a column holds from a sample of its cells: free text, numbers, or a few repeated values."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

NUMBER = re.compile(r"[-+\u2212]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")
PLACEHOLDERS = {"na", "n/a", "#n/a", "nan", "null", "none", "<na>", "?", "-"}
FLAGS = {"0", "1", "0.0", "1.0", "true", "false"}
# Thai, Lao, Tibetan, Myanmar, Khmer, Japanese and Chinese put no spaces between words.
UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
CELLS_MEASURED = 300
CHARACTERS_MEASURED = 300
SENTENCE_WORDS = 4
NEARLY_ALL = 0.9


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None


def count_words(cell: str) -> float:
    """About how many words a cell starts with. Two characters of an unspaced script count as one word."""
    start = cell[:CHARACTERS_MEASURED]
    return max(len(start.split()), len(UNSPACED.findall(start)) / 2)


class Contents:
    """What is known of a column from some of its cells.

    Attributes:
        cells: The cells that hold a value, without outer spaces.
        filled_share: Their share of all the cells.
        counts: How often each value occurs.
    """

    def __init__(self, cells: Iterable[str]) -> None:
        stripped = [cell.strip() for cell in cells]
        self.cells = [cell for cell in stripped if cell and cell.lower() not in PLACEHOLDERS]
        self.filled_share = len(self.cells) / max(len(stripped), 1)
        self.counts = Counter(self.cells)

    @cached_property
    def mean_words(self) -> float:
        measured = self._spread()
        return sum(map(count_words, measured)) / max(len(measured), 1)

    @cached_property
    def is_numbers(self) -> bool:
        measured = self._spread()
        return bool(measured) and sum(map(is_number, measured)) >= NEARLY_ALL * len(measured)

    @property
    def is_flags(self) -> bool:
        """Whether every value is 0 or 1."""
        return bool(self.counts) and all(value.lower() in FLAGS for value in self.counts)

    @property
    def is_distinct(self) -> bool:
        return len(self.counts) == len(self.cells)

    @property
    def is_few_values(self) -> bool:
        """Whether a few values repeat. Sentences that repeat, as the first of a pair often does, do not count."""
        repeats = bool(self.cells) and len(self.counts) <= len(self.cells) * 2 / 3
        return repeats and (self.mean_words < SENTENCE_WORDS or self.is_lists)

    @property
    def is_lists(self) -> bool:
        return any(cell.startswith(('["', "['", "[{", '{"')) for cell in self.cells[:CELLS_MEASURED])

    @cached_property
    def is_free_text(self) -> bool:
        """Whether the cells are varied, and have several words made of letters, unlike dates, ids and links."""
        if self.mean_words < 1.5 or self.is_few_values or len(self.counts) < len(self.cells) / 50:
            return False
        measured = [cell[:CHARACTERS_MEASURED] for cell in self._spread()]
        if sum(cell.startswith(("[", "{")) and ('"' in cell or "'" in cell) for cell in measured) > len(measured) / 2:
            return False
        joined = "".join(measured)
        return sum(map(str.isalpha, joined)) > 2 * sum(map(str.isdigit, joined))

    def _spread(self) -> list[str]:
        """A few cells from all through the sample."""
        return self.cells[:: len(self.cells) // CELLS_MEASURED + 1]
