"""Write a table block by block, in the format that its name asks for. The user's text stays text."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
from pyarrow import csv

from qiqc.core.errors import QiqcError
from qiqc.core.files import OPENERS, replacing

Cells = Sequence[Any] | np.ndarray  # only numbers come as arrays
Columns = dict[str, Cells]
CSV_ROWS = 8192  # formatted at a time
XLSX_ROWS = 1_048_576
# A sign before one plain word, as in the label -1 or the id -x7Q, can compute nothing and is left alone.
FORMULA = re.compile(r"(?![-+@][\w.-]*\Z)(?:\s*[=+\-@]|[\t\r])")


def write_table(path: Path, blocks: Iterable[Columns]) -> None:
    suffix = path.suffix.lower()
    if suffix in (*OPENERS, ".zip", ".xls"):
        raise QiqcError(f"{path}: write to .csv, .tsv, .jsonl, .parquet or .xlsx.")
    with replacing(path) as temporary:
        if suffix == ".parquet":
            _parquet(temporary, iter(blocks))
        elif suffix == ".xlsx":
            _xlsx(temporary, blocks)
        else:
            with temporary.open("w", encoding="utf-8", newline="") as file:
                if suffix in (".jsonl", ".ndjson", ".json"):
                    write_json_lines(file, blocks)
                else:
                    write_delimited(file, blocks, "\t" if suffix == ".tsv" else ",")


def _is_text(cells: Cells) -> bool:
    return len(cells) > 0 and isinstance(cells[0], str)


def _inert(cells: Cells) -> Cells:
    """A leading apostrophe keeps a spreadsheet from running a cell as a formula."""
    if _is_text(cells) and any(map(FORMULA.match, cells)):
        return ["'" + cell if FORMULA.match(cell) else cell for cell in cells]
    return cells


def write_delimited(file: TextIO, blocks: Iterable[Columns], separator: str = ",") -> None:
    """Through Arrow, which formats numbers several times as fast as the csv module."""

    def write(block: Columns) -> None:
        # Arrow quotes every text or none, and a plain submission should have none.
        text = "".join("".join(cells) for cells in block.values() if _is_text(cells))
        quoting = "needed" if any(mark in text for mark in f'"\r\n{separator}') else "none"
        options = csv.WriteOptions(include_header=False, delimiter=separator, quoting_style=quoting)
        for batch in pa.table({name: _inert(cells) for name, cells in block.items()}).to_batches(CSV_ROWS):
            csv.write_csv(batch, formatted := pa.BufferOutputStream(), options)
            file.write(str(formatted.getvalue(), "utf-8"))

    for number, block in enumerate(blocks):
        if number == 0:
            write({name: [name] for name in block})
        write(block)
        file.flush()


def _rows(block: Columns) -> Iterator[tuple[Any, ...]]:
    return zip(*(cells.tolist() if isinstance(cells, np.ndarray) else cells for cells in block.values()), strict=True)


def write_json_lines(file: TextIO, blocks: Iterable[Columns]) -> None:
    for block in blocks:
        rows = (dict(zip(block, row, strict=True)) for row in _rows(block))
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        file.flush()


def _parquet(path: Path, blocks: Iterator[Columns]) -> None:
    import pyarrow.parquet as pq

    first = pa.table(next(blocks))
    with pq.ParquetWriter(path, first.schema) as writer:
        for table in itertools.chain([first], map(pa.table, blocks)):
            writer.write_table(table)


def _xlsx(path: Path, blocks: Iterable[Columns]) -> None:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value))
        text.data_type = "s"  # or a leading "=" would make it a formula
        return text

    book = openpyxl.Workbook(write_only=True)
    sheet, rows = book.create_sheet(), 0
    for block in blocks:
        header = [] if rows else [list(block)]
        for row in itertools.chain(header, _rows(block)):
            sheet.append([cell(value) for value in row])
            rows += 1
        if rows > XLSX_ROWS:
            raise QiqcError(f"A worksheet holds {XLSX_ROWS:,} rows, and there are more. Write to .csv or .parquet.")
    book.save(path)
