"""How the lines of a text file are cut into cells."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

TAB = "\t"
SEPARATORS = (TAB, ",", ";", "|")
ONE_COLUMN = ""
# The csv module needs one character to split at. This one is not a character of any real text.
PRIVATE_DELIMITER = "\ufdd0"
# Old programs pad the end of a file with NUL or Ctrl-Z.
PADDING = re.compile(r"[\s\0\x1a]*")
ESCAPE = re.compile(r'\\["\\]')
UNESCAPED = {'\\"': '""', "\\\\": "\\"}


class RowReader(Protocol):
    """What `csv.reader` returns."""

    @property
    def line_num(self) -> int: ...

    def __iter__(self) -> Iterator[list[str]]: ...


@dataclass(frozen=True)
class Dialect:
    """How lines are cut into cells.

    Attributes:
        separator: What stands between two cells. A space cuts a line only once, after its first word.
        quoted: Whether quotes enclose cells, or are ordinary characters.
        spaced: Whether the spaces after a separator belong to it.
        escaped: Whether a quote inside a cell follows a backslash, as Spark and MySQL write it, and is not doubled.
    """

    separator: str
    quoted: bool = True
    spaced: bool = False
    escaped: bool = False

    @property
    def may_be_unquoted(self) -> bool:
        """Spreadsheets quote tab-separated cells, and most other programs do not."""
        return self.separator not in (",", ";")

    def reader(self, lines: Iterable[str], strict: bool = True) -> RowReader:
        if self.escaped:
            lines = (ESCAPE.sub(lambda escape: UNESCAPED[escape[0]], line) for line in lines)
        delimiter = self.separator
        if self.separator == ONE_COLUMN:
            delimiter = PRIVATE_DELIMITER
        elif self.separator not in SEPARATORS:
            delimiter = PRIVATE_DELIMITER
            cuts = 1 if self.separator == " " else -1
            lines = (line.replace(self.separator, PRIVATE_DELIMITER, cuts) for line in lines)
        return csv.reader(
            lines,
            delimiter=delimiter,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=self.spaced,
            strict=strict,
        )


def is_blank(cells: Sequence[str]) -> bool:
    return PADDING.fullmatch("".join(cells)) is not None


def filled_extent(cells: list[str]) -> int:
    """The number of cells up to the last one that is filled."""
    return max((number for number, cell in enumerate(cells, 1) if cell.strip()), default=0)
