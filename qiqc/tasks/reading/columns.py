"""A label column as its distinct cells, so that each is read once however many rows have it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from qiqc.core.errors import QiqcError
from qiqc.tasks.reading.spelling import NO, PLACEHOLDERS, YES, canonical, plain_number
from qiqc.tasks.task import NO_LABEL, BadTarget, Cells

LONGEST_QUOTE = 60  # characters of a cell in a message


@dataclass(frozen=True)
class Column:
    name: str
    cells: list[str]  # the distinct ones, in order of first appearance
    codes: np.ndarray  # the position in `cells` of each row's cell

    @classmethod
    def of(cls, name: str, cells: pa.ChunkedArray) -> Self:
        encoded = cells.combine_chunks().fill_null("").dictionary_encode()
        return cls(name, encoded.dictionary.to_pylist(), encoded.indices.to_numpy())

    def counts(self) -> dict[str, int]:
        """The number of rows with each distinct cell."""
        return dict(zip(self.cells, np.bincount(self.codes).tolist(), strict=True))

    def refuse(self, faulty: list[bool] | np.ndarray, complaint: Callable[[str], str]) -> None:
        """Raise `BadTarget` if any of `cells` is `faulty`. `complaint` words the message for the first of them."""
        rows = np.flatnonzero(np.array(faulty, bool)[self.codes])
        if len(rows):
            raise BadTarget(rows, complaint(self.cells[self.codes[rows[0]]]))


def quoted(cell: str) -> str:
    return repr(cell if len(cell) <= LONGEST_QUOTE else cell[:LONGEST_QUOTE] + "...")


def only_column(cells: Cells) -> Column:
    if len(cells) != 1:
        raise QiqcError(
            f"The training table has one label column, and this table has {len(cells)}. Give it the same column."
        )
    return Column.of(*next(iter(cells.items())))


def columns_for(labels: list[str], cells: Cells) -> list[Column]:
    """The column of each of `labels`: the one of that name or, where the names differ, the one in that place."""
    if len(cells) != len(labels):
        raise QiqcError(
            f"The training table has {len(labels)} label columns, and this table has {len(cells)}. "
            f"Give it the same columns: {', '.join(labels)}."
        )
    names = {canonical(name): name for name in cells}
    matched = [names.get(canonical(label), "") for label in labels]
    ordered = matched if set(matched) == set(cells) else list(cells)
    return [Column.of(name, cells[name]) for name in ordered]


def indicator(cell: str) -> int | None:
    """1 for a yes, 0 for a no, `NO_LABEL` for a gap, and None for anything else."""
    key = plain_number(canonical(cell))
    if key in YES | NO:
        return int(key in YES)
    return NO_LABEL if key == "" or key in PLACEHOLDERS else None


def read_indicators(columns: list[Column]) -> tuple[np.ndarray, np.ndarray]:
    """0/1 columns as int8 [rows, labels], and which rows are labelled."""
    values = np.column_stack([_read_indicator(column) for column in columns])
    # People who tick labels in a spreadsheet leave the others empty, so only a row with no mark is unlabelled.
    labelled = (values != NO_LABEL).any(axis=1)
    return values.clip(min=0), labelled


def _read_indicator(column: Column) -> np.ndarray:
    values = [indicator(cell) for cell in column.cells]
    column.refuse(
        [value is None for value in values],
        lambda cell: f"column {column.name!r} holds {quoted(cell)}, which is neither 0 nor 1. Correct or empty it.",
    )
    answers = {plain_number(canonical(cell)) for cell in column.cells}
    if {"0", "-1"} <= answers:
        column.refuse(
            [plain_number(canonical(cell)) == "-1" for cell in column.cells],
            lambda cell: f"column {column.name!r} holds -1 beside 0. If it marks rows without labels, empty it.",
        )
    return np.array(values, np.int8)[column.codes]
