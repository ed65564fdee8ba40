"""CSV and its relatives, read strictly: a row that does not fit is an error with its line."""

import csv
import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from qiqc.core.compressed import plain_name
from qiqc.core.errors import QiqcError
from qiqc.core.settings import DataSettings
from qiqc.data.tables.header import apply_start, refuse_rows_above_header
from qiqc.data.tables.names import listed
from qiqc.data.tables.separator import ONE_COLUMN, Dialect, find_layout, is_blank
from qiqc.data.tables.table import MAX_CHARACTERS, SAMPLE_BYTES, SAMPLE_ROWS, Cells, Table
from qiqc.data.tables.text_file import count_line_ends, read_lines, read_pieces, whole_lines

RowBlock = tuple[list[list[str]], Sequence[int]]  # Rows, and the line on which each starts.


class BadRow(QiqcError):
    """A row that cannot be read in the dialect that was tried."""

    def __init__(self, path: Path, line: int, cause: str) -> None:
        super().__init__(f"{path}, line {line}: {cause}")
        self.line = line


class DelimitedTable(Table):
    """A text file with a row to a line. A plain list of texts is such a table, with one column."""

    def __init__(self, path: Path, encoding: str, settings: DataSettings, familiar: Collection[str]) -> None:
        super().__init__(path)
        csv.field_size_limit(MAX_CHARACTERS)
        self.encoding = encoding
        layout = find_layout(path, self._first_lines(), settings.separator, familiar, settings.header)
        start = layout.start
        self.dialect = layout.dialect
        one_column = self.dialect.separator == ONE_COLUMN
        has_table_name = Path(plain_name(path)).suffix.lower() in (".csv", ".tsv")
        self.is_list = one_column and not has_table_name and not start.is_header

        if self.is_list:
            start = replace(start, is_header=False)
        elif settings.header is None:
            refuse_rows_above_header(path, start, familiar)
        apply_start(self, start, False if self.is_list else settings.header)
        line, cells = start.first
        self.header = cells if self.has_header else None
        self.lines_above = line + count_line_ends("".join(cells)) if self.has_header else line - 1
        if one_column and not self.has_header:
            self.lines_above = 0  # An empty line at the top is an empty text.
        # Spreadsheets add empty columns, which a row may leave out.
        filled = [number for number, cell in enumerate(cells, 1) if cell.strip()]
        self.named_width = max(filled, default=1)

        if self.is_list:
            self.dialect = replace(self.dialect, quoted=False)
        elif self.dialect.may_be_unquoted:
            self.dialect = self._quoted_or_not()

    def _first_lines(self) -> list[str]:
        lines = []
        characters = 0
        for line in read_lines(self.path, self.encoding):
            lines.append(line)
            characters += len(line)
            if len(lines) > SAMPLE_ROWS or characters > SAMPLE_BYTES:
                break
        return lines or [""]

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
                if width > 1 and not isinstance(lines, range):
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
        if len(self.names) == 1 and not self.is_list:
            blocks = _without_final_empty_lines(blocks)
        for raw_rows, raw_lines in blocks:
            rows, lines = self._fitted(raw_rows, raw_lines)
            if self.has_header and self.named_width < len(self.names):
                numbered = zip(rows, lines, strict=True)
                overflowing += [line for row, line in numbered if not is_blank(row[self.named_width :])]
            yield self._columns_of(rows, lines, positions)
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
