"""Decide where a table starts, and whether it starts with a header. The data is never searched for one."""

import itertools
import statistics
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from qiqc.core.errors import QiqcError
from qiqc.data.tables.contents import NEARLY_ALL, PLACEHOLDERS, SENTENCE_WORDS, Contents, count_words, is_number
from qiqc.data.tables.names import listed, plain
from qiqc.data.tables.table import NumberedRow, Table

MAX_TITLE_LINES = 50
MAX_NAME_CHARACTERS = 200


@dataclass(frozen=True)
class Start:
    """The top of a table.

    Attributes:
        title: The rows that are passed over.
        first: The row after them.
        body: A sample of the rows under that one.
        is_header: Whether `first` is a header, or None if its cells do not show it.
        names_found: How many of its cells are familiar names of columns.
    """

    title: Sequence[NumberedRow]
    first: NumberedRow
    body: Sequence[NumberedRow]
    is_header: bool | None
    names_found: int


def count_filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def columns_under(cells: Sequence[str], body: Sequence[NumberedRow]) -> list[Contents]:
    """What stands under each of a row's cells. Copies of the row, as in files that were joined, are left out."""
    rows = [row for _, row in body if row != cells]
    return [Contents(row[position] for row in rows if position < len(row)) for position in range(len(cells))]


def find_start(rows: Sequence[NumberedRow], familiar: Collection[str], header: bool | None) -> Start:
    """Find the start of a table.

    Args:
        rows: The first rows that are not blank. There is at least one.
        familiar: The plain forms of the usual names, and of those that the user or the training table gave.
        header: What the user said of the header, if anything.
    """

    def start_at(index: int) -> Start:
        cells = [cell.strip() for cell in rows[index][1]]
        body = rows[index + 1 :]
        is_header, names_found = _judge(cells, columns_under(rows[index][1], body), familiar)
        return Start(rows[:index], rows[index], body, is_header if header is None else header, names_found)

    usual_filled = statistics.mode(count_filled(cells) for _, cells in rows)
    usual_width = statistics.mode(len(cells) for _, cells in rows)

    def is_comment(row: NumberedRow) -> bool:
        return usual_width > 1 and row[1][0].startswith("#") and len(row[1]) != usual_width

    def may_be_title(row: NumberedRow) -> bool:
        return count_filled(row[1]) < usual_filled or (usual_width > 1 and row[1][0].startswith("# "))

    top = rows[: min(MAX_TITLE_LINES, len(rows) - 1)]
    comments = len(list(itertools.takewhile(is_comment, top)))
    short = max(comments, len(list(itertools.takewhile(may_be_title, top))))
    if header is False or short == comments:
        return start_at(comments)

    # A header can be a short row itself, since it need not name every column.
    last_short = start_at(short - 1)
    first_full = start_at(short)
    if last_short.names_found > first_full.names_found and last_short.is_header:
        return last_short
    if header and not first_full.names_found and count_filled(last_short.first[1]) > 1:
        return last_short
    if first_full.is_header:
        return first_full
    if last_short.is_header and count_filled(last_short.first[1]) > 1:
        return last_short
    # Above a table without a header, only a blank line tells a title from a row that lacks its label.
    is_set_apart = first_full.first[0] > last_short.first[0] + 1 + "".join(last_short.first[1]).count("\n")
    return first_full if is_set_apart and count_filled(last_short.first[1]) == 1 else start_at(comments)


def _judge(cells: list[str], columns: list[Contents], familiar: Collection[str]) -> tuple[bool | None, int]:
    """Whether a row is unlike the rows under it, and how many familiar names it holds."""
    if [cell for cell in cells if cell] == [str(number) for number in range(max(2, count_filled(cells)))]:
        return True, 0  # pandas numbers the columns that have no names.

    names = 0
    names_over_text = 0
    like_its_column = 0
    words_over_numbers = 0
    new_values = 0
    sentences = 0
    words_over_text = 0
    doubtful = 0
    for cell, column in zip(cells, columns, strict=True):
        if not cell or cell.lower() in PLACEHOLDERS:
            continue
        is_familiar = len(cell) < MAX_NAME_CHARACTERS and plain(cell) in familiar
        if is_familiar and cell in column.counts:
            doubtful += 1  # `spam` is both a usual name and a usual label.
        elif is_familiar:
            names += 1
            names_over_text += column.is_free_text
        elif cell in column.counts or (is_number(cell) and (column.is_numbers or not column.cells)):
            like_its_column += 1
        elif column.is_numbers or (column.is_dates and not any(map(str.isdigit, cell))):
            words_over_numbers += 1
        elif cell.endswith("?") and column.is_few_values and column.mean_words < SENTENCE_WORDS:
            words_over_numbers += 1  # A form heads each column of answers with its question.
        elif count_words(cell) >= SENTENCE_WORDS:
            sentences += 1
        elif column.is_free_text:
            words_over_text += count_words(cell) <= 2 and column.mean_words >= SENTENCE_WORDS - 1
        elif column.is_few_values:
            recurring = sum(count for count in column.counts.values() if count > 1)
            new_values += recurring >= NEARLY_ALL * len(column.cells) or len(column.counts) <= 3

    if names_over_text and names <= like_its_column:
        return None, names
    if names_over_text or names > like_its_column + sentences or (names and words_over_numbers):
        return True, names
    if doubtful == len(cells):
        return True, doubtful
    if like_its_column:
        return (None if words_over_numbers else False), 0
    if words_over_numbers:
        return True, 0
    if sentences:
        return (None if new_values else False), 0
    if new_values or (words_over_text and not doubtful and count_filled(cells) > 1):
        return True, 0
    return None, 0


def refuse_rows_above_header(path: Path, start: Start, familiar: Collection[str]) -> None:
    """A row that is plainly a header, under rows of data, is an error: neither it nor they may be lost."""
    if start.names_found:
        return
    columns = columns_under(start.first[1], start.body)
    for line, cells in start.body:
        names = [
            column
            for cell, column in zip(cells, columns, strict=False)
            if len(cell) < MAX_NAME_CHARACTERS and column.counts[cell.strip()] == 1 and plain(cell) in familiar
        ]
        if len(names) >= min(2, len(columns)):
            above = f"line {start.first[0]}" if line == start.body[0][0] else f"lines {start.first[0]} to {line - 1}"
            raise QiqcError(
                f"{path}, line {line}: {listed(cells)} looks like a header, but there are rows above it ({above}, "
                f"starting {listed(start.first[1])}). Move the header to the top, or delete those rows. "
                "If the table has no header, pass --no-header."
            )


def apply_start(table: Table, start: Start, header: bool | None) -> None:
    """Name the table's columns, and add notices of whatever was assumed. `header` is what the user said."""
    line, cells = start.first
    if start.is_header is None:
        raise QiqcError(
            f"{table.path}, line {line}: {listed(cells)} could be a header or a row of data. "
            "Say which with --header or --no-header."
        )
    if start.title:
        first_words = [cell for cell in start.title[0][1] if cell.strip()]
        table.note(f"passed over the title above line {line} ({listed(first_words)}).")
    if header is None and not start.is_header:
        table.note(f"line {line} was read as data ({listed(cells)}). If it is a header, pass --header.")
    elif header is None and not start.names_found:
        table.note(f"line {line} was read as the header ({listed(cells)}). If it is data, pass --no-header.")
    table.has_header = start.is_header
    table.name_columns(cells if start.is_header else [""] * len(cells))
    table.first_row = start.first
