"""Where `predict` gets its texts: a table, standard input or the command line."""

import io
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import pyarrow as pa
import pyarrow.compute as pc

from qiqc.core.errors import QiqcError
from qiqc.core.progress import log
from qiqc.core.settings import DataSettings
from qiqc.data.corpus import FIELD_SEPARATOR
from qiqc.data.tables.columns import Columns, choose_columns
from qiqc.data.tables.names import LINE
from qiqc.data.tables.read import Table, open_table
from qiqc.data.tables.rows import Rows, line_blocks, row_blocks, text_rows
from qiqc.data.tables.write import Block
from qiqc.inference.model import Model


@dataclass(frozen=True)
class Source:
    blocks: Iterable[Rows]
    columns: Columns
    table: Table | None = None  # if the texts come from one


def open_source(model: Model, file: Path | None, texts: Sequence[str], reading: DataSettings) -> Source:
    if file:
        return table_source(model, file, reading)
    fields = model.columns.text
    columns = Columns(text=fields if len(fields) > 1 else ("text",))
    if texts:
        return Source([text_rows(join_options(model, texts))], columns)
    lines = line_blocks(cast(io.BufferedIOBase, sys.stdin.buffer), reading.encoding)
    return Source((_split_at_tabs(rows, fields) for rows in lines), columns)


def table_source(model: Model, file: Path, reading: DataSettings) -> Source:
    table = open_table(file, reading, model.columns)
    columns = choose_columns(table, reading, labelled=False, known=model.columns)

    def blocks() -> Iterator[Rows]:
        yield from row_blocks(table, columns)
        for notice in table.notices:
            log.info("%s", notice)

    return Source(blocks(), columns, table)


def join_options(model: Model, texts: Sequence[str]) -> list[str]:
    """One string for each row. A model of several text columns takes that many --text options for a row."""
    fields = model.columns.text
    if len(texts) % len(fields):
        raise QiqcError(f"The model reads {len(fields)} texts ({', '.join(fields)}). Give a --text for each, in order.")
    rows = [tuple(texts[start : start + len(fields)]) for start in range(0, len(texts), len(fields))]
    return model.joined(rows).to_pylist()


def _split_at_tabs(rows: Rows, fields: Sequence[str]) -> Rows:
    if len(fields) == 1 or not len(rows):
        return rows
    texts = pc.replace_substring(rows.table["text"], FIELD_SEPARATOR, " ")
    faulty = pc.index(pc.equal(pc.count_substring(texts, "\t"), len(fields) - 1), False).as_py()
    if faulty >= 0:
        raise QiqcError(
            f"Standard input, line {rows.table[LINE][faulty]}: the model reads {len(fields)} texts "
            f"({', '.join(fields)}). Put a tab between them, or give a table."
        )
    return Rows(pa.table({"text": pc.replace_substring(texts, "\t", FIELD_SEPARATOR), LINE: rows.table[LINE]}))


def text_columns_of(rows: Rows, columns: Columns) -> Block:
    if len(columns.text) == 1:
        return {columns.text[0]: rows.table["text"]}
    fields = pc.split_pattern(rows.table["text"], FIELD_SEPARATOR)
    return {name: pc.list_element(fields, number) for number, name in enumerate(columns.text)}
