"""Write a table block by block, in the format that its name asks for. The user's text stays text."""

import itertools
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from qiqc.core.compressed import OPENERS
from qiqc.core.errors import QiqcError
from qiqc.core.files import replacing
from qiqc.core.records import Json
from qiqc.data.tables.workbook import write_workbook
from qiqc.data.tables.written_cells import JSON, flat_column, json_values

type Block = dict[str, list[Any] | np.ndarray | pa.Array | pa.ChunkedArray]
CSV_ROWS = 8192  # This many rows are formatted at a time.

# A spreadsheet may run any cell that starts like this.
STARTS_LIKE_FORMULA = r"^([\s\pZ]*[=+\-@]|[\t\r])"
# A sign before one plain word, as in -1 or @name, can compute nothing.
SIGNED_WORD = r"^[-+@][\pL\pN_.-]*$"
# Ids and labels must survive a join, so they change only if they start with = or could call a function or a program.
CALLS_SOMETHING = r"(?s)^[\s\pZ]*(=|[-+@].*(\pL[\pN_.]*\s*\(|\|.*!))"


def check_output_name(path: Path) -> None:
    """Refuse a name that promises a format which is not written."""
    if path.suffix.lower() in (*OPENERS, ".zip", ".xls", ".ods"):
        raise QiqcError(f"{path}: write to .csv, .tsv, .jsonl, .parquet or .xlsx.")


def write_table(
    path: Path, blocks: Iterable[Block], verbatim: Collection[str] = (), free_text: Collection[str] = ()
) -> int:
    """Write a table, and replace any old file only when the new one is whole.

    Args:
        path: The file. Its suffix chooses the format, and CSV is the default.
        blocks: The rows, as blocks that all have the same columns. Any of them may be empty.
        verbatim: Columns that are never guarded against being run as formulas.
        free_text: The user's own columns. Every cell of theirs that starts like a formula is guarded, and where a
            format has no lists, theirs become JSON text.

    Returns:
        How many cells were guarded with an apostrophe. Only CSV and TSV need that.
    """
    check_output_name(path)
    suffix = path.suffix.lower()
    with replacing(path) as temporary:
        if suffix in (".parquet", ".pq"):
            _write_parquet(temporary, blocks)
        elif suffix == ".xlsx":
            write_workbook(temporary, _sheet_rows(blocks, free_text))
        else:
            with temporary.open("w", encoding="utf-8", newline="") as file:
                if suffix not in (".jsonl", ".ndjson", ".json"):
                    return write_delimited(file, blocks, "\t" if suffix == ".tsv" else ",", verbatim, free_text)
                write_json_lines(file, blocks)
    return 0


def write_delimited(
    file: TextIO,
    blocks: Iterable[Block],
    separator: str = ",",
    verbatim: Collection[str] = (),
    free_text: Collection[str] = (),
) -> int:
    """Write CSV or TSV to an open file. The other arguments and the result are those of `write_table`."""
    guarded = 0
    for number, block in enumerate(blocks):
        header: list[Block] = [{name: [name] for name in block}] if number == 0 else []
        for part in *header, block:
            columns = {}
            for name, column in _flat_columns(part, free_text).items():
                if name not in verbatim and pa.types.is_string(column.type):
                    risky = _formulas(column, name in free_text)
                    if count := pc.sum(risky).as_py():
                        column = pc.if_else(risky, pc.binary_join_element_wise("'", column, ""), column)
                        guarded += count
                columns[name] = column
            _write_rows(file, pa.table(columns), separator)
        file.flush()
    return guarded


def write_json_lines(file: TextIO, blocks: Iterable[Block]) -> None:
    """Write an object for each row to an open file."""
    for block in blocks:
        file.writelines(JSON.encode(row) + "\n" for row in json_rows(block))
        file.flush()


def json_rows(block: Block) -> list[Json]:
    """An object for each row of the `block`, of values that JSON can hold."""
    columns = map(json_values, _as_arrow(block).columns)
    return [dict(zip(block, row, strict=True)) for row in zip(*columns, strict=True)]


def _formulas(column: pa.ChunkedArray, is_free_text: bool) -> pa.ChunkedArray:
    if not is_free_text:
        return pc.match_substring_regex(column, CALLS_SOMETHING)
    return pc.and_not(
        pc.match_substring_regex(column, STARTS_LIKE_FORMULA), pc.match_substring_regex(column, SIGNED_WORD)
    )


def _write_rows(file: TextIO, table: pa.Table, separator: str) -> None:
    """Arrow formats numbers several times as fast as the csv module."""
    # Arrow quotes every text or none, and a plain submission should have none.
    needs_quotes = f'["\\r\\n{separator}]' + ("|^$" if table.num_columns == 1 else "")
    texts = [column for column in table.columns if pa.types.is_string(column.type)]
    quoted = any(pc.any(pc.match_substring_regex(column, needs_quotes)).as_py() for column in texts)
    options = csv.WriteOptions(include_header=False, delimiter=separator, quoting_style="needed" if quoted else "none")
    for batch in table.to_batches(CSV_ROWS):
        formatted = pa.BufferOutputStream()
        csv.write_csv(batch, formatted, options)
        file.write(str(formatted.getvalue(), "utf-8"))


def _as_arrow(block: Block) -> pa.Table:
    """A block as a table. Cells that show no type, as empty lists do, are taken for strings."""
    table = pa.table(block)
    plain_types = {
        pa.null(): pa.string(),
        pa.large_string(): pa.string(),
        pa.list_(pa.null()): pa.list_(pa.string()),
    }
    if not any(field.type in plain_types for field in table.schema):
        return table
    return table.cast(pa.schema((field.name, plain_types.get(field.type, field.type)) for field in table.schema))


def _flat_columns(block: Block, free_text: Collection[str]) -> dict[str, pa.ChunkedArray]:
    table = _as_arrow(block)
    return {name: flat_column(table[name], joins_lists=name not in free_text) for name in block}


def _sheet_rows(blocks: Iterable[Block], free_text: Collection[str]) -> Iterator[tuple[Any, ...]]:
    for number, block in enumerate(blocks):
        if number == 0:
            yield tuple(block)
        yield from zip(*(column.to_pylist() for column in _flat_columns(block, free_text).values()), strict=True)


def _write_parquet(path: Path, blocks: Iterable[Block]) -> None:
    import pyarrow.parquet as pq

    # An empty block does not show its columns' types, so the first block with rows decides them.
    tables = map(_as_arrow, blocks)
    first = pa.table({})
    for first in tables:
        if len(first):
            break
    with pq.ParquetWriter(path, first.schema) as writer:
        for table in itertools.chain([first], tables):
            if len(table):
                writer.write_table(table.cast(first.schema))
