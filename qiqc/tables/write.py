"""Write a table block by block, in the format that its name asks for. The user's text stays text."""

import csv
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

from qiqc.errors import QiqcError
from qiqc.files import OPENERS, replacing

Columns = dict[str, Sequence[Any]]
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


def _inert(cells: Sequence[Any]) -> Sequence[Any]:
    """A leading apostrophe keeps a spreadsheet from running a cell as a formula."""
    if cells and isinstance(cells[0], str) and any(map(FORMULA.match, cells)):
        return ["'" + cell if FORMULA.match(cell) else cell for cell in cells]
    return cells


def write_delimited(file: TextIO, blocks: Iterable[Columns], separator: str = ",") -> None:
    for number, block in enumerate(blocks):
        columns = list(map(_inert, block.values()))
        # With "\n" as the line ending, the csv module would leave a lone "\r" unquoted.
        returns = any("\r" in "".join(cells) for cells in columns if cells and isinstance(cells[0], str))
        quoting: Any = csv.QUOTE_NONNUMERIC if returns else csv.QUOTE_MINIMAL
        writer = csv.writer(file, delimiter=separator, lineterminator="\n", quoting=quoting)
        if number == 0:
            writer.writerow(_inert(list(block)))
        writer.writerows(zip(*columns, strict=True))
        file.flush()


def write_json_lines(file: TextIO, blocks: Iterable[Columns]) -> None:
    for block in blocks:
        rows = (dict(zip(block, row, strict=True)) for row in zip(*block.values(), strict=True))
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        file.flush()


def _parquet(path: Path, blocks: Iterator[Columns]) -> None:
    import pyarrow as pa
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
        for row in itertools.chain(header, zip(*block.values(), strict=True)):
            sheet.append([cell(value) for value in row])
            rows += 1
        if rows > XLSX_ROWS:
            raise QiqcError(f"A worksheet holds {XLSX_ROWS:,} rows, and there are more. Write to .csv or .parquet.")
    book.save(path)
