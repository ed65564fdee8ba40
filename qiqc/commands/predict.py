"""`predict`: score a file or a stream of any length, a block at a time."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from qiqc.commands.predict_sources import Source, join_options, open_source, table_source, text_columns_of
from qiqc.core.errors import QiqcError
from qiqc.core.files import check_outputs, no_more_readable_than
from qiqc.core.progress import bar, log
from qiqc.core.records import Json, Record
from qiqc.core.settings import DataSettings
from qiqc.data.tables.kept import KeptColumns, without_clashes
from qiqc.data.tables.rows import Rows
from qiqc.data.tables.write import Block, check_output_name, json_rows, write_delimited, write_json_lines, write_table
from qiqc.inference.folder import load
from qiqc.inference.model import Model

__all__ = ["PredictResult", "join_options", "predict", "prediction_records", "table_source", "text_columns_of"]

STANDARD_INPUT = Path("/dev/stdin")
BLOCKS_AT_WORK = 2


class Answered(NamedTuple):
    rows: Rows
    columns: Block  # the model's
    abstained: int


class PredictResult(Record):
    rows: int
    out: Path | None
    abstained: int = 0  # the rows whose prediction is empty


def predict(
    folder: Path,
    *,
    file: Path | None = None,
    texts: Sequence[str] = (),
    reading: DataSettings | None = None,
    out: Path | None = None,
    with_text: bool = False,
    keep_columns: bool = False,
    top: int | None = None,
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
        keep_columns: Whether to copy every column of the input.
        top: How many of the likeliest labels to list, in place of every label's probability.
        as_json: Whether standard output gets JSON Lines in place of CSV.
    """
    if str(file) == "-":
        file = None
    if file and texts:
        raise QiqcError("Give a file or --text, not both.")
    if top is not None and top < 1:
        raise QiqcError(f"--top {top}: give 1 or more.")
    read = [] if texts else [file or STANDARD_INPUT]
    if out:
        check_outputs({"--out": out}, [*folder.glob("*"), *read])
        check_output_name(out)
    model = load(folder, mapped=bool(texts))
    answer_names = list(model.task.answer_columns(model.rule, np.zeros((0, model.task.outputs)), top))
    source = open_source(model, file, texts, reading or DataSettings())
    copied = CopiedColumns(source, with_text, keep_columns, answer_names)

    row_count = 0
    abstained = 0

    def blocks() -> Iterator[Block]:
        nonlocal row_count, abstained
        with bar("predict", None, " rows") as progress:
            for rows, answers, unanswered in _answers(model, source, top):
                yield copied.of(rows) | answers
                row_count += len(rows)
                abstained += unanswered
                progress.update(len(rows))

    with no_more_readable_than(read if out else []):
        _write(blocks(), out, as_json, copied.free_text)
    return PredictResult(rows=row_count, out=out, abstained=abstained)


def prediction_records(model: Model, texts: Any, top: int | None = None) -> list[Json]:
    """The objects that `predict --json` prints for `texts`, which are as `Model.predict` takes them."""
    return json_rows(model.task.answer_columns(model.rule, model.estimates(texts), top))


class CopiedColumns:
    """The input's columns that the output starts with. One named like any of `answer_names` is renamed."""

    def __init__(self, source: Source, with_text: bool, keep_columns: bool, answer_names: Sequence[str]) -> None:
        self._columns = source.columns
        self._with_text = with_text or keep_columns
        id_column = source.columns.id
        self._kept = None
        if keep_columns and source.table:
            self._kept = KeptColumns(source.table)
            in_table = source.table.names
            in_header = self._kept.names
        else:
            in_table = [] if id_column is None else [id_column]
            in_table += [name for name in source.columns.text if self._with_text]
            in_header = in_table
        self._names = without_clashes(in_header, answer_names)
        for before, after in zip(in_header, self._names, strict=True):
            if before != after:
                log.info("The output has a column %r of its own, so the input's is called %r.", before, after)
        self.free_text = [name for name, column in zip(self._names, in_table, strict=True) if column != id_column]

    def of(self, rows: Rows) -> Block:
        """Call it once for each block of `rows`, in order."""
        if self._kept:
            return dict(zip(self._names, self._kept.take(len(rows)), strict=True))
        columns = [] if self._columns.id is None else [rows.table["id"]]
        if self._with_text:
            columns += text_columns_of(rows, self._columns).values()
        return dict(zip(self._names, columns, strict=True))


def _write(blocks: Iterable[Block], out: Path | None, as_json: bool, free_text: Sequence[str]) -> None:
    guarded = 0
    if out:
        guarded = write_table(out, blocks, free_text=free_text)
    elif as_json:
        write_json_lines(sys.stdout, blocks)
    else:
        guarded = write_delimited(sys.stdout, blocks, free_text=free_text)
    if guarded:
        log.warning(
            "%d cell(s) got a leading apostrophe, so that a spreadsheet will not run them as formulas. "
            "JSON Lines, Parquet and xlsx keep them as they are.",
            guarded,
        )


def _answers(model: Model, source: Source, top: int | None) -> Iterator[Answered]:
    task = model.task

    def answer(rows: Rows) -> Answered:
        estimates = task.link(model.logits(rows.table["text"]))
        abstained = np.count_nonzero(~task.answered(model.rule, estimates))
        return Answered(rows, task.answer_columns(model.rule, estimates, top), int(abstained))

    # Reading ahead is faster, but it would hold back a slow pipe's answers.
    return _overlapped(answer, source.blocks) if source.table else map(answer, source.blocks)


def _overlapped(answer: Callable[[Rows], Answered], blocks: Iterable[Rows]) -> Iterator[Answered]:
    """Like `map`, with several blocks at work while the caller reads and writes others."""
    pending: deque[Future[Answered]] = deque()
    with ThreadPoolExecutor(BLOCKS_AT_WORK) as pool:
        for number, rows in enumerate(blocks):
            pending.append(pool.submit(answer, rows))
            # The first block goes alone, since it loads the model.
            if len(pending) > BLOCKS_AT_WORK or number == 0:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
