"""`predict`: score a file or a stream of any length, a block at a time."""

import io
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import pyarrow as pa
import pyarrow.compute as pc

from qiqc.core.errors import QiqcError
from qiqc.core.files import check_outputs, no_more_readable_than
from qiqc.core.progress import bar, log
from qiqc.core.records import Json, Record
from qiqc.core.settings import DataSettings
from qiqc.data.tables.columns import Columns, choose_columns
from qiqc.data.tables.names import LINE
from qiqc.data.tables.read import open_table
from qiqc.data.tables.rows import Rows, line_blocks, row_blocks, text_rows
from qiqc.data.tables.write import Block, check_output_name, json_rows, write_delimited, write_json_lines, write_table
from qiqc.data.text import FIELD_SEPARATOR
from qiqc.inference.folder import load
from qiqc.inference.model import Model

STANDARD_INPUT = Path("/dev/stdin")
BLOCKS_AT_WORK = 2


class PredictResult(Record):
    rows: int
    out: Path | None


@dataclass(frozen=True)
class Source:
    """Where the texts come from."""

    blocks: Iterable[Rows]
    columns: Columns
    reads_ahead: bool = False  # That is faster, but it would hold back a slow pipe's answers.


def predict(
    folder: Path,
    *,
    file: Path | None = None,
    texts: Sequence[str] = (),
    reading: DataSettings | None = None,
    out: Path | None = None,
    with_text: bool = False,
    as_json: bool = False,
) -> PredictResult:
    """Write one row for each text, in order.

    Args:
        folder: The exported model.
        file: A table of texts. Without it or `texts`, each line of standard input is one.
        texts: Texts to score in place of a file.
        reading: How to read the file.
        out: The table to write. Without it, the rows go to standard output.
        with_text: Whether to copy each text into the output.
        as_json: Whether standard output gets JSON Lines in place of CSV.
    """
    if str(file) == "-":
        file = None
    if file and texts:
        raise QiqcError("Give a file or --text, not both.")
    read = [] if texts else [file or STANDARD_INPUT]
    if out:
        check_outputs({"--out": out}, [*folder.glob("*"), *read])
        check_output_name(out)
    model = load(folder)
    source = _open_source(model, file, texts, reading or DataSettings())

    rows = 0

    def counted() -> Iterator[Block]:
        nonlocal rows
        with bar("predict", None, " rows") as progress:
            for block, length in _predictions(model, source, with_text):
                yield block
                rows += length
                progress.update(length)

    guarded = 0
    if out:
        with no_more_readable_than(read):
            guarded = write_table(out, counted(), free_text=source.columns.text)
    elif as_json:
        write_json_lines(sys.stdout, counted())
    else:
        guarded = write_delimited(sys.stdout, counted(), free_text=source.columns.text)
    if guarded:
        log.warning(
            "%d cell(s) got a leading apostrophe, so that a spreadsheet will not run them as formulas. "
            "JSON Lines, Parquet and xlsx keep them as they are.",
            guarded,
        )
    return PredictResult(rows=rows, out=out)


def prediction_records(model: Model, texts: Any, top: int | None = None) -> list[Json]:
    """The objects that `predict --json` prints for `texts`, which are as `Model.predict` takes them."""
    return json_rows(model.task.answer_columns(model.rule, model.estimates(texts), top))


def _open_source(model: Model, file: Path | None, texts: Sequence[str], reading: DataSettings) -> Source:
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
            log.info("%s: %s", file, notice)

    return Source(blocks(), columns, reads_ahead=True)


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


def _predictions(model: Model, source: Source, with_text: bool) -> Iterator[tuple[Block, int]]:
    """Each block's columns, and its length."""
    task = model.task

    def score(rows: Rows) -> tuple[Block, int]:
        estimates = task.link(model.logits(rows.table["text"]))
        block: Block = {}
        if source.columns.id is not None:
            block[source.columns.id] = rows.table["id"]
        if with_text:
            block |= text_columns_of(rows, source.columns)
        return block | task.prediction_columns(task.decide(model.rule, estimates), estimates), len(rows)

    return _overlapped(score, source.blocks) if source.reads_ahead else map(score, source.blocks)


def text_columns_of(rows: Rows, columns: Columns) -> Block:
    if len(columns.text) == 1:
        return {columns.text[0]: rows.table["text"]}
    fields = pc.split_pattern(rows.table["text"], FIELD_SEPARATOR)
    return {name: pc.list_element(fields, number) for number, name in enumerate(columns.text)}


def _overlapped(score: Callable[[Rows], tuple[Block, int]], blocks: Iterable[Rows]) -> Iterator[tuple[Block, int]]:
    """Like `map`, with several blocks at work while the caller reads and writes others."""
    pending: deque[Future[tuple[Block, int]]] = deque()
    with ThreadPoolExecutor(BLOCKS_AT_WORK) as pool:
        for number, rows in enumerate(blocks):
            pending.append(pool.submit(score, rows))
            # The first block goes alone, since it loads the model.
            if len(pending) > BLOCKS_AT_WORK or number == 0:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
