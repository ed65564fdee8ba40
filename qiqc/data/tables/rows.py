"""Read a table's chosen columns as rows to train on or to score."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qiqc.core.errors import QiqcError
from qiqc.data.tables.annotations import label_cell
from qiqc.data.tables.columns import Columns
from qiqc.data.tables.contents import Contents, listed_texts
from qiqc.data.tables.encoding import UTF8
from qiqc.data.tables.names import LINE, listed
from qiqc.data.tables.table import LARGE_BLOCK_BYTES, MAX_CHARACTERS, Table, whole_characters
from qiqc.data.tables.text_file import decoded, plain_lines
from qiqc.data.text import join_fields

PRODIGY_ANSWER = "answer"
PRODIGY_ANSWERS = {"accept", "reject", "ignore"}
STANDARD_INPUT = "Standard input"


@dataclass(frozen=True)
class Rows:
    """Some or all of a table's rows.

    Attributes:
        table: `text` and `line`, and those of `id`, `group` and `weight` that the table has. All but `line`
            are strings, except for ids that the file stores as integers.
        labels: The cells of each label column. A list of labels is JSON text.
    """

    table: pa.Table
    labels: dict[str, pa.ChunkedArray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.table)


def read_rows(table: Table, columns: Columns) -> Rows:
    """The whole table. Blank rows are passed over, unless a row's position is all that identifies it."""
    if columns.label and _is_from_prodigy(table):
        cells = _answered(table, table.read([*columns.names(), PRODIGY_ANSWER]), columns)
    elif columns.label or columns.id:
        cells = table.read(columns.names())
    else:
        cells = pa.concat_tables(table.large_blocks(columns.names()))
    if not len(cells):
        raise QiqcError(f"{table.path} has no rows. It needs a row for each text.")
    return _rows_of(table, cells, columns, _id_type(table, columns))


def row_blocks(table: Table, columns: Columns) -> Iterator[Rows]:
    """One row for each of the table's, in blocks of a bounded size. A table without rows gives one empty block."""
    id_type = _id_type(table, columns)
    for block in table.large_blocks(columns.names()):
        yield _rows_of(table, block, columns, id_type)


def line_blocks(stream: io.BufferedIOBase, encoding: str | None) -> Iterator[Rows]:
    """Each line of a stream as a text. Whatever has arrived is given at once, so a slow pipe is answered."""
    next_line = 1
    pieces = decoded(stream, encoding or UTF8, STANDARD_INPUT, LARGE_BLOCK_BYTES)
    for texts in plain_lines(pieces, STANDARD_INPUT):
        for number, text in enumerate(texts, next_line):
            if len(text) > MAX_CHARACTERS:
                raise QiqcError(
                    f"{STANDARD_INPUT}, line {number}: the line is over {MAX_CHARACTERS:,} characters. "
                    "Give one text to a line."
                )
        yield text_rows(texts, next_line)
        next_line += len(texts)
    if next_line == 1:
        yield text_rows([])


def text_rows(texts: Sequence[str], first_line: int = 1) -> Rows:
    """Rows for texts that come from no table, numbered from `first_line`."""
    try:
        column = pa.array(texts, pa.string())
    except UnicodeError:
        raise QiqcError("The text is not UTF-8. Convert it, or put it in a file.") from None
    return Rows(pa.table({"text": column, LINE: np.arange(first_line, first_line + len(texts))}))


def _rows_of(table: Table, cells: pa.Table, columns: Columns, id_type: pa.DataType) -> Rows:
    by_role = {"text": join_fields([_plain_texts(table, name, cells) for name in columns.text]), LINE: cells[LINE]}
    for role, name in ("id", columns.id), ("group", columns.group), ("weight", columns.weight):
        if name is not None:
            by_role[role] = cells[name]
    if id_type != pa.string():
        by_role["id"] = _as_integers(by_role["id"], id_type)
    labels = {name: _plain_labels(table, name, cells) for name in columns.label}
    return Rows(pa.table(by_role), labels)


def _plain_texts(table: Table, name: str, cells: pa.Table) -> pa.ChunkedArray:
    """A text column. If it holds lists of strings, each list becomes one text with an item to a line."""
    column = cells[name]
    if not pc.any(pc.starts_with(column, "[")).as_py():
        return column
    if name not in table.list_columns and not Contents(table.sample[name].to_pylist()).is_lists_of_texts:
        return column
    table.note(f"column {name!r} holds lists, and the items of each are read as one text.")
    texts = []
    for cell in column.to_pylist():
        items = listed_texts(cell)
        texts.append(cell if items is None else whole_characters("\n".join(items)))
    return pa.chunked_array([texts], pa.string())


def _id_type(table: Table, columns: Columns) -> pa.DataType:
    return table.integer_columns.get(columns.id or "", pa.string())


def _as_integers(ids: pa.ChunkedArray, id_type: pa.DataType) -> pa.ChunkedArray:
    return pc.if_else(pc.equal(ids, ""), None, ids).cast(id_type)


def _plain_labels(table: Table, name: str, cells: pa.Table) -> pa.ChunkedArray:
    """A label column in which every structured cell has become a JSON list."""
    column = cells[name]
    if not pc.any(pc.or_(pc.starts_with(column, "["), pc.starts_with(column, "{"))).as_py():
        return column
    distinct = pc.unique(column)
    spelt = []
    for cell in distinct.to_pylist():
        label = label_cell(cell) if cell.startswith(("[", "{")) else cell
        if label is None:
            line = cells[LINE][pc.index(column, cell).as_py()]
            raise QiqcError(
                f"{table.path}, line {line}: {name!r} holds {listed([cell])}, which is not a label or a list of "
                "labels. Labels must be of whole texts, not of spans. Check --label-column."
            )
        spelt.append(label)
    return pc.take(pa.array(spelt, pa.string()), pc.index_in(column, distinct))


def _is_from_prodigy(table: Table) -> bool:
    if PRODIGY_ANSWER not in table.names:
        return False
    answers = set(table.sample[PRODIGY_ANSWER].to_pylist()) - {""}
    return bool(answers) and answers <= PRODIGY_ANSWERS


def _answered(table: Table, cells: pa.Table, columns: Columns) -> pa.Table:
    """The rows whose label the annotator accepted. If the answer is itself the label, a rejection counts too."""
    answers = ["accept", "reject"] if PRODIGY_ANSWER in columns.label else ["accept"]
    kept = cells.filter(pc.is_in(cells[PRODIGY_ANSWER], pa.array(answers)))
    if len(kept) < len(cells):
        advice = "" if len(answers) > 1 else " To learn the answers to one question, pass --label-column answer."
        table.note(f"left out {len(cells) - len(kept):,} row(s) whose answer is not {' or '.join(answers)}.{advice}")
    return kept
