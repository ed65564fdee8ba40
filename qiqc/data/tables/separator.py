"""Decide what separates the cells of a text file, from its first lines."""

import csv
import re
import statistics
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from qiqc.core.errors import QiqcError
from qiqc.data.tables.contents import NEARLY_ALL
from qiqc.data.tables.header import Start, columns_under, find_start
from qiqc.data.tables.names import listed
from qiqc.data.tables.table import NumberedRow

TAB = "\t"
SEPARATORS = (TAB, ",", ";", "|")
SPELT_OUT = {"tab": TAB, "\\t": TAB, "space": " ", "none": ""}
ONE_COLUMN = ""
# The csv module needs one character to split at. This one is not a character of any real text.
PRIVATE_DELIMITER = "\ufdd0"
# Old programs pad the end of a file with NUL or Ctrl-Z.
PADDING = re.compile(r"[\s\0\x1a]*")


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
    """

    separator: str
    quoted: bool = True
    spaced: bool = False

    @property
    def may_be_unquoted(self) -> bool:
        """Spreadsheets quote tab-separated cells, and most other programs do not."""
        return self.separator not in (",", ";")

    def reader(self, lines: Iterable[str], strict: bool = True) -> RowReader:
        delimiter = self.separator
        if self.separator == ONE_COLUMN:
            delimiter = PRIVATE_DELIMITER
        elif self.separator not in SEPARATORS:
            delimiter = PRIVATE_DELIMITER
            cuts = 1 if self.separator == " " else -1
            lines = (line.replace(self.separator, PRIVATE_DELIMITER, cuts) for line in lines)
        quoting = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        return csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=self.spaced, strict=strict)


@dataclass(frozen=True)
class Layout:
    """One way to read a file. `agreement` is the share of sampled rows with as many cells as the first."""

    dialect: Dialect
    start: Start
    agreement: float


def is_blank(cells: Sequence[str]) -> bool:
    return PADDING.fullmatch("".join(cells)) is not None


def find_layout(
    path: Path, lines: list[str], separator: str | None, familiar: Collection[str], header: bool | None
) -> Layout:
    """Choose the separator under which the first line names columns or, failing that, matches the rows.

    Args:
        path: The file, for messages.
        lines: Its first lines.
        separator: The separator that the user named, if any.
        familiar: The plain forms of familiar names of columns.
        header: What the user said of the header, if anything.
    """
    separator = SPELT_OUT.get(separator.lower(), separator) if separator else None
    if declared := re.fullmatch(r'"?sep=(.)"?[,;\t]*\s*', lines[0], re.IGNORECASE):
        separator = declared[1] if separator is None else separator
        lines = ["\n", *lines[1:]]
    separators = SEPARATORS if separator is None else (separator,)
    present = [mark for mark in separators if mark and any(mark in line for line in lines)]
    tried = [_layout(mark, lines, familiar, header) for mark in present]
    layouts = [layout for layout in tried if layout and _is_table(layout, named=separator is not None)]
    if not layouts:
        one_column = _layout(ONE_COLUMN, lines, familiar, header)
        if one_column is None:
            raise QiqcError(f"{path} is empty. It needs a row for each text.")
        return one_column

    def merit(layout: Layout) -> tuple[int, float, bool, bool]:
        return (layout.start.names_found, layout.agreement, not layout.start.title, layout.dialect.separator == TAB)

    best, *others = sorted(layouts, key=merit, reverse=True)
    if others and merit(others[0]) == merit(best):
        line = best.start.first[0]
        raise QiqcError(
            f"{path}, line {line}: {listed([lines[line - 1].strip()])} could be separated by "
            f"{best.dialect.separator!r} or by {others[0].dialect.separator!r}. Say which with --separator."
        )
    return best


def _layout(separator: str, lines: list[str], familiar: Collection[str], header: bool | None) -> Layout | None:
    dialect = Dialect(separator)
    rows = _rows(dialect, lines)
    if dialect.may_be_unquoted and separator != ONE_COLUMN:
        unquoted_rows = _rows(Dialect(separator, quoted=False), lines)
        rows = max(rows, unquoted_rows, key=_evenness)
    if not rows:
        return None
    start = find_start(rows, familiar, header)
    first_line = lines[start.first[0] - 1]
    if separator in (",", ";", "|") and 0 < first_line.count(separator) == first_line.count(separator + " "):
        dialect = Dialect(separator, spaced=True)
        start = find_start(_rows(dialect, lines) or rows, familiar, header)
    first = start.first[1]
    fitting = sum(len(cells) == len(first) or _extent(cells) == _extent(first) for _, cells in start.body)
    return Layout(dialect, start, (fitting + 1) / (len(start.body) + 1))


def _rows(dialect: Dialect, lines: list[str]) -> list[NumberedRow]:
    """The rows that are not blank. Faults are left for the reading of the whole file to report."""
    reader = dialect.reader(lines, strict=False)
    rows = []
    line = 1
    try:
        for cells in reader:
            if not is_blank(cells):
                rows.append((line, cells))
            line = reader.line_num + 1
    except csv.Error:
        return rows or [(line, [lines[line - 1]])]
    return rows


def _evenness(rows: list[NumberedRow]) -> float:
    widths = [len(cells) for _, cells in rows]
    return widths.count(statistics.mode(widths)) / len(widths) if widths else 0


def _extent(cells: list[str]) -> int:
    """The number of cells up to the last one that is filled."""
    return max((number for number, cell in enumerate(cells, 1) if cell.strip()), default=0)


def _is_table(layout: Layout, named: bool) -> bool:
    """Whether the separator divides columns, and is not just punctuation in a list of texts."""
    cells = layout.start.first[1]
    if len(cells) < 2:
        return False
    if layout.start.names_found and (layout.agreement > 0.5 or layout.start.names_found > 1):
        return True
    if named or layout.dialect.separator == TAB:
        return layout.agreement >= 0.5
    if layout.dialect.spaced:
        columns = columns_under(cells, layout.start.body)
        has_values = any(column.is_few_values or column.is_numbers for column in columns)
        return has_values and layout.agreement >= NEARLY_ALL
    return layout.agreement > 0.5 or bool(layout.start.is_header)
