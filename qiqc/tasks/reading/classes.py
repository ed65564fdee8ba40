"""From a table's label columns to class numbers or indicators, once the labels are known."""

import numpy as np

from qiqc.tasks.reading.columns import Column, columns_for, only_column, quoted, read_indicators
from qiqc.tasks.reading.lists import CellFormat
from qiqc.tasks.reading.spelling import NUMBER, Spellings, canonical
from qiqc.tasks.task import NO_LABEL, BadTarget, Cells


def read_classes(labels: list[str], cell_format: CellFormat, cells: Cells) -> np.ndarray:
    """The position in `labels` of each row's class, as int16, from one column."""
    column = only_column(cells)
    found = _positions(labels, cell_format, column)
    column.refuse(
        [len(positions or []) > 1 for positions in found],
        lambda cell: f"{quoted(cell)} holds several labels, but a row has one class. Keep one, or give --task labels.",
    )
    numbers = [positions[0] if positions else NO_LABEL for positions in found]
    return np.array(numbers, np.int16)[column.codes]


def read_one_hot(labels: list[str], cells: Cells) -> np.ndarray:
    """The same from one 0/1 column for each class."""
    indicators, _ = read_indicators(columns_for(labels, cells))
    marks = indicators.sum(axis=1)
    if (marks > 1).any():
        raise BadTarget(
            np.flatnonzero(marks > 1),
            "several label columns hold a 1, but a row has one class. Keep one, or give --task labels.",
        )
    return np.where(marks == 1, indicators.argmax(axis=1), NO_LABEL).astype(np.int16)


def read_label_lists(labels: list[str], cell_format: CellFormat, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """Indicators, int8 [rows, labels], from one column of lists or joined labels, and which rows are labelled."""
    column = only_column(cells)
    found = _positions(labels, cell_format, column)
    indicators = np.zeros((len(found), len(labels)), np.int8)
    for cell, positions in enumerate(found):
        indicators[cell, positions or []] = 1
    labelled = np.array([positions is not None for positions in found], bool)
    return indicators[column.codes], labelled[column.codes]


def _positions(labels: list[str], cell_format: CellFormat, column: Column) -> list[list[int] | None]:
    """For each distinct cell, the positions in `labels` of those that it holds, or None if it is not labelled."""
    spellings = Spellings(labels)
    by_cell = {cell: cell_format.labels_in(cell) for cell in column.cells}
    parts = {part for held in by_cell.values() for part in held or []}
    synonyms = spellings.allow_synonyms(parts)
    known = {part: position for part in parts if (position := spellings.find(part, synonyms)) is not None}
    unknown = {part for part in parts - known.keys() if not spellings.is_missing(part)}

    def complaint(cell: str) -> str:
        label = next(part for part in by_cell[cell] or [] if part in unknown)
        if all(NUMBER.fullmatch(name) for name in labels) and not NUMBER.fullmatch(canonical(label)):
            return (
                f"label {quoted(label)} is text among numbers. "
                "Correct or empty it, or give --task classes if it is a class of the training table."
            )
        return f"label {quoted(label)} is not in the training table. Use the same labels in both."

    column.refuse([not unknown.isdisjoint(held or []) for held in by_cell.values()], complaint)

    found: list[list[int] | None] = []
    for held in by_cell.values():
        positions = sorted({known[part] for part in held or [] if part in known})
        only_gaps = bool(held) and not positions
        found.append(None if held is None or only_gaps else positions)
    return found
