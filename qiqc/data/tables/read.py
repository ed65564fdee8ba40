"""Read a table in any of the formats, whole or block by block."""

import itertools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from qiqc.core.errors import QiqcError
from qiqc.core.files import plain_name
from qiqc.data.tables import delimited
from qiqc.data.tables.columns import HEADER_WITHIN, Wanted
from qiqc.data.tables.rows import BLOCK_ROWS, Block, Header


def read_table(path: Path, wanted: Wanted, encoding: str | None = None) -> Block:
    blocks = list(read_blocks(path, wanted, encoding))
    if not any(len(block.table) for block in blocks):
        raise QiqcError(f"{path} has no rows. It needs a header and a row for each text.")
    return Block(blocks[0].names, pa.concat_tables(block.table for block in blocks if len(block.table)))


def read_blocks(path: Path, wanted: Wanted, encoding: str | None = None) -> Iterator[Block]:
    if not path.is_file():
        raise QiqcError(f"{path}: no such file. Check the path.")
    suffix = Path(plain_name(path)).suffix.lower()
    if suffix in (".xls", ".ods", ".numbers"):
        raise QiqcError(f"{path}: {suffix} files are not read. Save it as .xlsx or CSV.")
    if suffix in (".jsonl", ".ndjson", ".json"):
        return _json_lines(path, wanted, encoding)
    if suffix in (".parquet", ".pq"):
        return _parquet(path, wanted)
    if suffix in (".xlsx", ".xlsm"):
        return _xlsx(path, wanted)
    return delimited.read(path, wanted, encoding)


def _as_text(value: Any) -> str:
    if isinstance(value, float):
        return "" if value != value else repr(value).removesuffix(".0")
    if isinstance(value, bytes):
        return value.decode()
    return "" if value is None else str(value)


def _blocks(header: Header, rows: Iterable[tuple[int, list[str]]]) -> Iterator[Block]:
    yield header.block([], [])  # so that a table without rows still shows its columns
    rows = iter(rows)
    while numbered := list(itertools.islice(rows, BLOCK_ROWS)):
        yield header.block([row for _, row in numbered], [line for line, _ in numbered])


def _json_lines(path: Path, wanted: Wanted, encoding: str | None) -> Iterator[Block]:
    decoder = json.JSONDecoder(parse_float=str, parse_int=str)  # numbers stay as typed

    def record(number: int, line: str) -> dict[str, Any]:
        try:
            value = decoder.decode(line)
        except (ValueError, RecursionError):
            value = None
        if not isinstance(value, dict):
            raise QiqcError(f'{path}, line {number}: not a JSON object. Write one to a line: {{"text": "..."}}.')
        return value

    def cells(number: int, values: dict[str, Any]) -> list[str]:
        for role, i in header.columns.items():
            name = header.cells[i]
            if isinstance(values.get(name), list | dict) or (role == "text" and name not in values):
                raise QiqcError(
                    f"{path}, line {number}: {name!r} is missing or is not a single value. Correct the line."
                )
        return [_as_text(values.get(name)) for name in header.cells]

    with delimited.open_text(path, encoding) as lines:
        records = ((number, record(number, line)) for number, line in enumerate(lines, 1) if line.strip())
        if not (first := next(records, None)):
            raise QiqcError(f"{path} is empty. It needs a line for each text.")
        header = Header.of(list(first[1]), wanted, path, first[0])
        yield from _blocks(header, ((n, cells(n, values)) for n, values in itertools.chain([first], records)))


def _parquet(path: Path, wanted: Wanted) -> Iterator[Block]:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False)
        schema = file.schema_arrow
        names = [schema.names[i] for i in Header.of(schema.names, wanted, path, 1).columns.values()]
        names = list(dict.fromkeys(names))
        for name in names:
            if pa.types.is_nested(schema.field(name).type):
                raise QiqcError(f"{path}: column {name!r} holds lists or records. Give each row one value.")
        batches = file.iter_batches(BLOCK_ROWS, columns=names)
        rows = (row for batch in batches for row in zip(*(batch[name].to_pylist() for name in names), strict=True))
        yield from _blocks(Header.of(names, wanted, path, 1), enumerate((list(map(_as_text, row)) for row in rows), 1))
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise QiqcError(f"{path} cannot be read as Parquet: {str(error).strip()[:200]} Export it again.") from None


def _xlsx(path: Path, wanted: Wanted) -> Iterator[Block]:
    import warnings

    import openpyxl
    from openpyxl.utils.escape import unescape

    def rows_of(sheet: Any) -> Iterator[list[str]]:
        sheet.reset_dimensions()  # some programs record a wrong size, which would cut rows off
        return ([unescape(_as_text(cell)) for cell in row] for row in sheet.iter_rows(values_only=True))

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            tops = [
                (sheet, number, row)
                for sheet in sheets
                if sheet.sheet_state == "visible"
                for number, row in enumerate(itertools.islice(rows_of(sheet), HEADER_WITHIN), 1)
            ]
            if not tops:
                raise QiqcError(f"{path} is empty. It needs a header row and a row for each text.")
            sheet, line, cells = tops[wanted.best_header([row for _, _, row in tops])]
            header = Header.of(cells, wanted, path, line)
            twins = {other.title for other, _, row in tops if len(wanted.matches(row)) == len(header.columns)}
            if len(twins) > 1:
                raise QiqcError(
                    f"{path}: sheets {' and '.join(sorted(twins))} each hold a table. Save the one you want by itself."
                )
            blank = [""] * header.width
            body = itertools.islice(enumerate(rows_of(sheet), 1), line, None)
            yield from _blocks(header, ((n, (row + blank)[: header.width]) for n, row in body if any(row)))
    except QiqcError:
        raise
    except Exception as error:  # openpyxl passes on whatever zipfile or its XML parser raised
        raise QiqcError(
            f"{path} cannot be read as an Excel workbook: {error}. Save it again as .xlsx or CSV."
        ) from None
