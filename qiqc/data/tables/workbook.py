"""Excel workbooks, read and written.

A workbook spells a character that XML cannot hold as `_x000D_`, and a real `_x` of that form as `_x005F_x`.
"""

import contextlib
import itertools
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from qiqc.core.compressed import open_bytes
from qiqc.core.errors import QiqcError
from qiqc.data.tables.annotations import cell_of
from qiqc.data.tables.header import Start, apply_start, count_filled, find_start, refuse_rows_above_header
from qiqc.data.tables.names import listed
from qiqc.data.tables.stored import typed_blocks
from qiqc.data.tables.table import SAMPLE_ROWS, Cells, NumberedRow, Table, whole_characters

MAX_SHEET_ROWS = 1_048_576
MAX_CELL_CHARACTERS = 32_767
MAX_EXACT_INTEGER = 10**15  # Excel keeps 15 digits of a number.
ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")
NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


class WorkbookTable(Table):
    """The visible sheet that holds the table. A row's line is its number in the sheet."""

    def __init__(self, path: Path, header: bool | None, familiar: Collection[str]) -> None:
        super().__init__(path)
        starts: dict[str, Start] = {}
        with self._opened() as book:
            for sheet in book.worksheets:
                filled = (row for row in _rows(sheet) if count_filled(row[1]))
                if sheet.sheet_state == "visible" and (top := list(itertools.islice(filled, SAMPLE_ROWS))):
                    width = max(len(cells) for _, cells in top)
                    padded = [(line, _padded(cells, width)) for line, cells in top]
                    starts[sheet.title] = find_start(padded, familiar, header)
        self.sheet = self._choose_sheet(starts)
        start = starts[self.sheet]
        if header is None:
            refuse_rows_above_header(path, start, familiar)
        apply_start(self, start, header)

    def _choose_sheet(self, starts: dict[str, Start]) -> str:
        if not starts:
            raise QiqcError(f"{self.path} is empty. It needs a row for each text.")
        merit = {title: (start.names_found, len(start.body) > 1) for title, start in starts.items()}
        best = [title for title in starts if merit[title] == max(merit.values())]
        if len(best) > 1:
            raise QiqcError(f"{self.path}: sheets {listed(best)} each hold a table. Save the one you want by itself.")
        if len(starts) > 1:
            self.note(f"read the sheet {best[0]!r}.")
        return best[0]

    @contextlib.contextmanager
    def _opened(self) -> Iterator[Any]:
        with open_bytes(self.path) as stream:
            try:
                with warnings.catch_warnings(action="ignore"):
                    book = _load_workbook(stream)
                yield book
            except QiqcError:
                raise
            except Exception as error:  # openpyxl passes on whatever zipfile or its XML parser raised.
                raise QiqcError(
                    f"{self.path} cannot be read as an Excel workbook: {error}. Save it again as .xlsx or CSV."
                ) from None

    def _cells(self, positions: Sequence[int]) -> Iterator[Cells]:
        return self._in_blocks(self._data_rows(), positions)

    def stored_blocks(self) -> Iterator[pa.Table]:
        return typed_blocks(self.names, self._stored_rows, mixed=pa.string())

    def _stored_rows(self) -> Iterator[list[Any]]:
        """The values of the rows that `_data_rows` gives."""
        with self._opened() as book:
            sheet = book[self.sheet]
            sheet.reset_dimensions()
            numbered = enumerate(sheet.iter_rows(values_only=True), 1)
            for line, cells in self._data_rows():
                values = next(values for number, values in numbered if number == line)
                pairs = zip(cells, itertools.chain(values, itertools.repeat(None)), strict=False)
                yield [cell if isinstance(value, str) else value for cell, value in pairs]

    def _data_rows(self) -> Iterator[NumberedRow]:
        """The rows down to the last one that is filled, since a sheet often ends in formatted, empty rows."""
        width = len(self.names)
        first_line, first_cells = self.first_row
        next_line = first_line + self.has_header
        with self._opened() as book:
            for line, cells in _rows(book[self.sheet]):
                if line < next_line or not count_filled(cells):
                    continue
                for blank_line in range(next_line, line):
                    yield blank_line, [""] * width
                next_line = line + 1
                cells = _padded(cells, width)
                if not (self.has_header and width > 1 and cells == first_cells):
                    yield line, cells


def _load_workbook(stream: Any) -> Any:
    from openpyxl.cell.text import Text
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
    from openpyxl.xml.functions import iterparse

    class Reader(ExcelReader):
        """openpyxl undoes `_x005F_` alone, after which a real `_x0041_` cannot be told from an `A`."""

        def read_strings(self) -> None:
            if part := self.package.find(SHARED_STRINGS):
                for _, node in iterparse(self.archive.open(part.PartName[1:])):
                    if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                        self.shared_strings.append(Text.from_tree(node).content)
                        node.clear()

    reader = Reader(stream, read_only=True, data_only=True)
    reader.read()
    return reader.wb


def _rows(sheet: Any) -> Iterator[NumberedRow]:
    sheet.reset_dimensions()  # Some programs record a wrong size, which would cut rows off.
    for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [_unescaped(cell_of(value)) for value in values]
        while cells and not cells[-1]:
            cells.pop()
        yield line, cells


def _padded(cells: list[str], width: int) -> list[str]:
    return (cells + [""] * width)[:width]


def _unescaped(text: str) -> str:
    if "_x" not in text:
        return text
    return whole_characters(ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text))


def write_workbook(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    """Write rows, of which the first is the header, to one sheet. Every text is kept whole, and stays text."""
    import openpyxl
    from openpyxl.cell.cell import WriteOnlyCell

    def cell(value: Any, line: int) -> Any:
        if isinstance(value, int) and abs(value) >= MAX_EXACT_INTEGER:
            value = str(value)
        if not isinstance(value, str):
            return value
        escaped = NEEDS_ESCAPE.sub(lambda character: f"_x{ord(character[0]):04X}_", value)
        if len(escaped.encode("utf-16-le")) // 2 > MAX_CELL_CHARACTERS:
            raise QiqcError(
                f"Row {line:,} has a text of {len(value):,} characters, and a worksheet's cell holds "
                f"{MAX_CELL_CHARACTERS:,}. Write to .csv or .parquet."
            )
        text = WriteOnlyCell(sheet, escaped)
        text.data_type = "s"  # Otherwise a leading "=" would make it a formula.
        return text

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    try:
        for line, row in enumerate(rows, 1):
            if line > MAX_SHEET_ROWS:
                raise QiqcError(
                    f"A worksheet holds {MAX_SHEET_ROWS:,} rows, and there are more. Write to .csv or .parquet."
                )
            sheet.append([cell(value, line) for value in row])
    finally:
        sheet.close()  # Left open after an error, it prints a traceback when Python exits.
    book.save(path)
