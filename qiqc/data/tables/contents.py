"""Tell what a column holds from a sample of its cells: free text, numbers, or a few repeated values."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

NUMBER = re.compile(r"[-+\u2212]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")
DATE_OR_TIME = re.compile(r"\d:\d\d:\d\d|\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}")
PLACEHOLDERS = {"na", "n/a", "#n/a", "nan", "null", "none", "<na>", "?", "-"}
FLAGS = {"0", "1", "0.0", "1.0", "true", "false"}
# Thai, Lao, Tibetan, Myanmar, Khmer, Japanese and Chinese put no spaces between words.
UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
CELLS_MEASURED = 300
CHARACTERS_MEASURED = 300
SENTENCE_WORDS = 4
MIN_WORDS_OF_TEXT = 1.5
MAX_DISTINCT_SHARE = 2 / 3
MAX_DISTINCT_SHARE_OF_SENTENCES = 0.05
NEARLY_ALL = 0.9


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None


def count_words(cell: str) -> float:
    """About how many words a cell starts with. Two characters of an unspaced script count as one word."""
    start = cell[:CHARACTERS_MEASURED]
    return max(len(start.split()), len(UNSPACED.findall(start)) / 2)


def listed_texts(cell: str) -> list[str] | None:
    """The items of a cell that is a JSON list of strings, or None for any other cell. A null is left out."""
    if not (cell.startswith("[") and cell.endswith("]")):
        return None
    try:
        items = json.loads(cell)
    except (ValueError, RecursionError):
        return None
    texts = [item for item in items if item not in (None, "")]
    return texts if all(isinstance(text, str) for text in texts) else None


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
    def is_dates(self) -> bool:
        return bool(self.cells) and all(DATE_OR_TIME.search(cell) for cell in self._spread())

    @property
    def is_flags(self) -> bool:
        """Whether every value is 0 or 1."""
        return bool(self.counts) and all(value.lower() in FLAGS for value in self.counts)

    @property
    def is_distinct(self) -> bool:
        return len(self.counts) == len(self.cells)

    @property
    def is_few_values(self) -> bool:
        """Whether a few values repeat. Sentences must repeat far more, since the first of a pair often recurs."""
        is_short = self.mean_words < SENTENCE_WORDS or self.is_lists
        distinct_share = MAX_DISTINCT_SHARE if is_short else MAX_DISTINCT_SHARE_OF_SENTENCES
        return bool(self.cells) and len(self.counts) <= distinct_share * len(self.cells)

    @property
    def is_lists(self) -> bool:
        return any(cell.startswith(('["', "['", "[{", '{"')) for cell in self.cells[:CELLS_MEASURED])

    @property
    def is_lists_of_texts(self) -> bool:
        """Whether every cell is a list of strings, such as the turns of a chat or the ingredients of a dish."""
        return self.is_lists and all(listed_texts(cell) is not None for cell in self._spread())

    @property
    def list_lengths(self) -> list[int]:
        return [len(listed_texts(cell) or ()) for cell in self._spread()]

    @property
    def is_free_text(self) -> bool:
        return self.is_phrases and not self.is_few_values

    @cached_property
    def is_phrases(self) -> bool:
        """Whether the cells have several words made of letters, unlike dates, ids, links and lists."""
        if self.mean_words < MIN_WORDS_OF_TEXT:
            return False
        measured = [cell[:CHARACTERS_MEASURED] for cell in self._spread()]
        if sum(cell.startswith(("[", "{")) and ('"' in cell or "'" in cell) for cell in measured) > len(measured) / 2:
            return False
        joined = "".join(measured)
        return sum(map(str.isalpha, joined)) > 2 * sum(map(str.isdigit, joined))

    def _spread(self) -> list[str]:
        """A few cells from all through the sample."""
        return self.cells[:: len(self.cells) // CELLS_MEASURED + 1]
