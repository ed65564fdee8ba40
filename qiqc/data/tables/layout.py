"""Decide the separator and the start of a table in a text file, from its first lines."""

import csv
import re
import statistics
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from qiqc.core.compressed import plain_name
from qiqc.core.errors import QiqcError
from qiqc.data.tables.contents import NEARLY_ALL
from qiqc.data.tables.dialect import ONE_COLUMN, SEPARATORS, TAB, Dialect, filled_extent, is_blank
from qiqc.data.tables.header import MAX_TITLE_LINES, Start, columns_under, find_start
from qiqc.data.tables.names import listed
from qiqc.data.tables.table import MAX_CHARACTERS, SAMPLE_BYTES, NumberedRow
from qiqc.data.tables.text_file import read_lines

LAYOUT_LINES = 1000  # The layout is decided from this many lines.
SPELT_OUT = {"tab": TAB, "\\t": TAB, "space": " ", "none": ONE_COLUMN}


@dataclass(frozen=True)
class Layout:
    """One way to read a file. `agreement` is the share of sampled rows with as many cells as the first."""

    dialect: Dialect
    start: Start
    agreement: float


def has_csv_name(path: Path) -> bool:
    """A file with any other name may as well be a plain list of texts."""
    return Path(plain_name(path)).suffix.lower() in (".csv", ".tsv")


def find_layout(
    path: Path, encoding: str, separator: str | None, familiar: Collection[str], header: bool | None
) -> Layout:
    """Choose the separator under which the first line names columns or, failing that, matches the rows.

    Args:
        path: The file.
        encoding: Its encoding.
        separator: The separator that the user named, if any.
        familiar: The plain forms of familiar names of columns.
        header: What the user said of the header, if anything.
    """
    csv.field_size_limit(MAX_CHARACTERS)
    lines = _first_lines(path, encoding)
    separator = SPELT_OUT.get(separator.lower(), separator) if separator else None
    if declared := re.fullmatch(r'"?sep=(.)"?[,;\t]*\s*', lines[0], re.IGNORECASE):
        separator = declared[1] if separator is None else separator
        lines = ["\n", *lines[1:]]
    separators = SEPARATORS if separator is None else (separator,)
    top = [line for line in lines if line.strip()][: MAX_TITLE_LINES + 1]
    present = [mark for mark in separators if mark and any(mark in line for line in top)]
    tried = [_layout(mark, lines, familiar, header) for mark in present]
    named = separator is not None
    is_csv = has_csv_name(path)
    layouts = [layout for layout in tried if layout and _is_table(layout, named, is_csv)]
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


def _first_lines(path: Path, encoding: str) -> list[str]:
    lines = []
    characters = 0
    for line in read_lines(path, encoding):
        lines.append(line)
        characters += len(line)
        if len(lines) > LAYOUT_LINES or characters > SAMPLE_BYTES:
            break
    return lines or [""]


def _layout(separator: str, lines: list[str], familiar: Collection[str], header: bool | None) -> Layout | None:
    dialect = Dialect(separator)
    if not dialect.may_be_unquoted and any('\\"' in line for line in lines):
        dialect = max(dialect, replace(dialect, escaped=True), key=lambda each: _sound_lines(each, lines))
    rows = _rows(dialect, lines)
    if dialect.may_be_unquoted and separator != ONE_COLUMN:
        unquoted_rows = _rows(Dialect(separator, quoted=False), lines)
        rows = max(rows, unquoted_rows, key=_evenness)
    if not rows:
        return None
    start = find_start(rows, familiar, header)
    first_line = lines[start.first[0] - 1]
    if separator in (",", ";", "|") and 0 < first_line.count(separator) == first_line.count(separator + " "):
        dialect = replace(dialect, spaced=True)
        start = find_start(_rows(dialect, lines) or rows, familiar, header)
    first = start.first[1]
    fitting = sum(len(cells) == len(first) or filled_extent(cells) == filled_extent(first) for _, cells in start.body)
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


def _sound_lines(dialect: Dialect, lines: list[str]) -> int:
    """How many lines are read before a quote is out of place."""
    reader = dialect.reader(lines)
    sound = 0
    try:
        for _ in reader:
            sound = reader.line_num
    except csv.Error as error:
        # These lines are only the start of the file, so they may stop in the middle of a cell.
        return len(lines) if "end of data" in str(error) else sound
    return sound


def _evenness(rows: list[NumberedRow]) -> float:
    widths = [len(cells) for _, cells in rows]
    return widths.count(statistics.mode(widths)) / len(widths) if widths else 0


def _is_table(layout: Layout, named: bool, is_csv: bool) -> bool:
    """Whether the separator divides columns, and is not just punctuation in a list of texts."""
    cells = layout.start.first[1]
    if len(cells) < 2:
        return False
    if layout.start.names_found and (layout.agreement > 0.5 or layout.start.names_found > 1):
        return True
    if named or layout.dialect.separator == TAB:
        return layout.agreement >= 0.5 if named or is_csv else layout.agreement > 0.5
    if layout.dialect.spaced or not is_csv:
        columns = columns_under(cells, layout.start.body)
        has_values = any(column.is_few_values or (column.is_numbers and len(column.cells) > 1) for column in columns)
        # Text that was split into tokens has a space on both sides of each comma.
        is_tokenised = cells[0].endswith(" ")
        return has_values and not is_tokenised and layout.agreement >= NEARLY_ALL
    return layout.agreement > 0.5 or bool(layout.start.is_header)
