"""CSV and its relatives, read strictly: a row that does not fit is an error with its line."""

import csv
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from qiqc.core.errors import QiqcError
from qiqc.data.tables.dialect import Dialect, filled_extent, is_blank
from qiqc.data.tables.header import apply_start
from qiqc.data.tables.layout import Layout
from qiqc.data.tables.names import listed
from qiqc.data.tables.table import MAX_CHARACTERS, Cells, Table
from qiqc.data.tables.text_file import count_line_ends, read_pieces, whole_lines

ENCLOSED = '^"(.*)"$'
type RowBlock = tuple[list[list[str]], Sequence[int]]  # Rows, and the line on which each starts.


class BadRow(QiqcError):
    """A row that cannot be read in the dialect that was tried."""

    def __init__(self, path: Path, line: int, cause: str) -> None:
        super().__init__(f"{path}, line {line}: {cause}")
        self.line = line


class DelimitedTable(Table):
    """A text file of rows and cells."""

    def __init__(self, path: Path, encoding: str, layout: Layout, header: bool | None) -> None:
        super().__init__(path)
        self.encoding = encoding
        self.dialect = layout.dialect
        apply_start(self, layout.start, header)
        line, cells = layout.start.first
        self.header = cells if self.has_header else None
        if self.has_header:
            self.lines_above = line + count_line_ends("".join(cells))
        else:
            # In a single column, an empty line at the top is an empty text.
            self.lines_above = line - 1 if len(cells) > 1 else 0
        # Spreadsheets add empty columns, which a row may leave out.
        self.named_width = max(filled_extent(cells), 1)
        if self.dialect.may_be_unquoted:
            self.dialect = self._quoted_or_not()
        if self.dialect.escaped:
            self.note('it is not standard CSV, and each \\" in it was read as a quote.')
        self.enclosed = set() if self.dialect.quoted else self._enclosed_columns()

    def _enclosed_columns(self) -> set[int]:
        """Some files put every cell of a column in quotes, and write a quote inside it with a backslash."""
        rows, _ = self._fitted(*next(self._raw_blocks(self.dialect), ([], [])))
        positions = range(len(self.names))
        return {position for position in positions if all(re.match(ENCLOSED, row[position]) for row in rows)}

    def _quoted_or_not(self) -> Dialect:
        """Quotes are syntax if the whole file reads well that way, or at least reads further."""
        unquoted = replace(self.dialect, quoted=False)
        quoted_fault = self._first_fault(self.dialect, math.inf)
        if quoted_fault == math.inf or self._first_fault(unquoted, quoted_fault) < quoted_fault:
            return self.dialect
        return unquoted

    def _first_fault(self, dialect: Dialect, last_line: float) -> float:
        """The line of the first row that does not fit, or infinity if there is none up to `last_line`."""
        width = len(self.names)
        try:
            for rows, lines in self._raw_blocks(dialect):
                if width > 1 and dialect.separator != "|" and not isinstance(lines, range):
                    for row, line in zip(rows, lines, strict=True):
                        # Where each line of a quoted cell is a whole row, two stray quotes have paired up.
                        parts = dialect.separator.join(row).split("\n")
                        if len(parts) > 1 and all(part.count(dialect.separator) == width - 1 for part in parts):
                            return line
                self._fitted(rows, lines)
                if lines[-1] > last_line:
                    break
        except BadRow as fault:
            return fault.line
        return math.inf

    def _cells(self, positions: Sequence[int]) -> Iterator[Cells]:
        overflowing: list[int] = []
        blocks = self._raw_blocks(self.dialect)
        if len(self.names) == 1:
            blocks = _without_final_empty_lines(blocks)
        for raw_rows, raw_lines in blocks:
            rows, lines = self._fitted(raw_rows, raw_lines)
            if self.has_header and self.named_width < len(self.names):
                numbered = zip(rows, lines, strict=True)
                overflowing += [line for row, line in numbered if not is_blank(row[self.named_width :])]
            lines, columns = self._columns_of(rows, lines, positions)
            for index, position in enumerate(positions):
                if position in self.enclosed:
                    columns[index] = _without_enclosing_quotes(columns[index])
            yield lines, columns
        if overflowing:
            self.note(
                f"{len(overflowing):,} row(s) have cells in unnamed columns, the first on line {overflowing[0]}. "
                "If such cells are the rest of a text, put that text in quotes."
            )

    def _raw_blocks(self, dialect: Dialect) -> Iterator[RowBlock]:
        """The rows under the header. A block ends with each piece of the file, which bounds its size."""
        pieces_read = 0

        def counted_pieces() -> Iterator[list[str]]:
            nonlocal pieces_read
            for lines in whole_lines(read_pieces(self.path, self.encoding), self.path):
                pieces_read += 1
                yield lines

        lines = itertools.chain.from_iterable(counted_pieces())
        reader = dialect.reader(itertools.islice(lines, self.lines_above, None))
        while True:
            first_line = self.lines_above + reader.line_num + 1
            pieces_before = max(pieces_read, 1)
            rows: list[list[str]] = []
            try:
                for row in reader:
                    rows.append(row)
                    if pieces_read > pieces_before:
                        break
            except csv.Error as error:
                if rows:  # An earlier fault among them is reported first.
                    yield rows, _starting_lines(rows, first_line)[:-1]
                raise self._quote_fault(_starting_lines(rows, first_line)[-1], error) from None
            if not rows:
                return
            if self.lines_above + reader.line_num < first_line + len(rows):
                yield rows, range(first_line, first_line + len(rows))
            else:
                yield rows, _starting_lines(rows, first_line)[:-1]

    def _quote_fault(self, line: int, error: csv.Error) -> BadRow:
        too_long = f"a cell is over {MAX_CHARACTERS:,} characters, or " if "limit" in str(error) else ""
        return BadRow(
            self.path,
            line,
            f"{too_long}a quote opens and does not close at the end of its cell. "
            'Put the whole cell in quotes, and write each quote inside it as "".',
        )

    def _fitted(self, rows: list[list[str]], lines: Sequence[int]) -> RowBlock:
        """Give every row the table's width, and drop the lines that are not rows."""
        width = len(self.names)
        # Files that were joined repeat their header. In a single column the same word could be a text.
        repeats_header = width > 1 and self.header in rows
        if set(map(len, rows)) == {width} and not repeats_header:
            return rows, lines
        kept_rows = []
        kept_lines = []
        for row, line in zip(rows, lines, strict=True):
            if width > 1 and (row == self.header or (len(row) < 2 and is_blank(row))):
                continue
            if len(row) != width:
                if not is_blank(row) and (len(row) < self.named_width or not is_blank(row[width:])):
                    raise self._width_fault(row, line)
                row = (row + [""] * width)[:width]
            kept_rows.append(row)
            kept_lines.append(line)
        return kept_rows, kept_lines

    def _width_fault(self, row: list[str], line: int) -> BadRow:
        above = "a header" if self.has_header else "a first row"
        remedy = "Put quotes around a text that holds the separator."
        if len(row) < len(self.names):
            remedy = "Add the missing cells, delete the line, or put quotes around a text that holds a line break."
        return BadRow(self.path, line, f"{len(row)} cells under {above} of {len(self.names)} ({listed(row)}). {remedy}")


def _without_enclosing_quotes(column: pa.Array) -> pa.Array:
    inside = pc.replace_substring_regex(column, ENCLOSED, r"\1")
    return pc.replace_substring(inside, '\\"', '"')


def _starting_lines(rows: list[list[str]], first_line: int) -> list[int]:
    """The line on which each row starts, and then the line after the last row."""
    heights = (1 + count_line_ends(" ".join(row)) for row in rows)
    return list(itertools.accumulate(heights, initial=first_line))


def _without_final_empty_lines(blocks: Iterator[RowBlock]) -> Iterator[RowBlock]:
    """In a single column an empty line is an empty text, unless no row follows it."""
    held: list[RowBlock] = []
    for rows, lines in blocks:
        end = len(rows)
        while end and not rows[end - 1]:
            end -= 1
        if end:
            yield from held
            yield rows[:end], lines[:end]
            held = []
        held.append((rows[end:], lines[end:]))
