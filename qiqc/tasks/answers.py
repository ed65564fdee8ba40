"""The labels of a table that a trained model is judged on. Unlike `Task.parse`, this allows labels that it lacks."""

import json
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from qiqc.core.errors import QiqcError
from qiqc.tasks.classes import Classes
from qiqc.tasks.multilabel import SeveralLabels
from qiqc.tasks.reading.columns import Column, read_indicators
from qiqc.tasks.reading.lists import CellFormat, as_list, find_separator
from qiqc.tasks.reading.numbers import has_decimal_comma
from qiqc.tasks.reading.spelling import Spellings, canonical
from qiqc.tasks.regression import Numbers
from qiqc.tasks.task import Cells, Task, abridged


@dataclass(frozen=True)
class Answers:
    """What a table says of each of its rows, in the terms of one task.

    Attributes:
        targets: As `Task.parse` gives them, without the labels that the task lacks.
        scorable: bool [rows], for those with a target. A row whose one class the task lacks has none.
        has_unknown: bool [rows], for those with a label that the task lacks.
        unknown: The number of rows with each such label, the commonest first.
    """

    targets: np.ndarray
    scorable: np.ndarray
    has_unknown: np.ndarray
    unknown: dict[str, int]

    @property
    def labelled(self) -> np.ndarray:
        return self.scorable | self.has_unknown

    def are_right(self, predicted: np.ndarray) -> np.ndarray:
        """bool [rows], for those whose classes or labels are exactly the predicted ones."""
        matches = (predicted == self.targets).reshape(len(predicted), -1).all(axis=1)
        return matches & self.scorable & ~self.has_unknown


def read_answers(task: Task, cells: Cells) -> Answers:
    """Read a table's label columns. Raises `BadTarget` for a cell that can be no label at all."""
    if isinstance(task, Numbers):
        return _from_numbers(task, cells)
    assert isinstance(task, Classes | SeveralLabels)
    has_one_indicator = task.cell_format is None and task.outputs == 1
    if len(cells) > 1 or has_one_indicator:
        return _from_indicators(task, cells)
    return _from_names(task, Column.of(*next(iter(cells.items()))))


def _from_numbers(task: Numbers, cells: Cells) -> Answers:
    own = _own_columns(task, cells)
    spellings = (cell for name, column in own.items() for cell in Column.of(name, column).cells)
    targets, labelled = task.replace(decimal_comma=task.decimal_comma or has_decimal_comma(spellings)).parse(own)
    return Answers(targets, labelled, np.zeros_like(labelled), {})


def _from_indicators(task: Classes | SeveralLabels, cells: Cells) -> Answers:
    own = _own_columns(task, cells)
    targets, scorable = task.replace(cell_format=None).parse(own)
    others = [Column.of(name, column) for name, column in cells.items() if name not in own]
    if not others:
        return Answers(targets, scorable, np.zeros_like(scorable), {})
    marks, is_marked = read_indicators(others)
    if isinstance(task, SeveralLabels):
        scorable = scorable | is_marked  # A row that is ticked only for another label has none of these.
    unknown = Counter({column.name: int(rows) for column, rows in zip(others, marks.sum(axis=0), strict=True) if rows})
    return Answers(targets, scorable, marks.sum(axis=1) > 0, dict(unknown.most_common()))


def _own_columns(task: Task, cells: Cells) -> Cells:
    """The columns that stand for the task's labels. If there are no others, their names do not matter."""
    if len(cells) == task.outputs:
        return cells
    own = {name: column for name, column in cells.items() if task.find_label(name) is not None}
    if len(own) != task.outputs:
        raise QiqcError(
            f"The label columns are {abridged(list(cells))}, and the model predicts {abridged(task.labels)}. "
            "Give a --label-column for each of the model's."
        )
    return own


def _from_names(task: Classes | SeveralLabels, column: Column) -> Answers:
    """The task parses the cells, once the labels that it lacks have been taken out of them."""
    cell_format = _cell_format(task, column)
    by_cell = [cell_format.labels_in(cell) for cell in column.cells]
    parts = {part for held in by_cell for part in held or []}
    spellings = Spellings(task.labels)
    synonyms = spellings.allow_synonyms(parts)
    lacking = {part for part in parts if spellings.find(part, synonyms) is None and not spellings.is_missing(part)}

    known_lists = [
        "" if held is None else json.dumps([part for part in held if part not in lacking], ensure_ascii=False)
        for held in by_cell
    ]
    known_cells = pa.chunked_array([pa.array(known_lists, pa.string()).take(column.codes)])
    targets, scorable = task.replace(cell_format=CellFormat(lists=True)).parse({column.name: known_cells})

    first_spellings: dict[str, str] = {}
    unknown: Counter[str] = Counter()
    for held, rows in zip(by_cell, column.counts().values(), strict=True):
        names = {first_spellings.setdefault(canonical(part), part) for part in held or [] if part in lacking}
        unknown.update(dict.fromkeys(sorted(names), rows))
    has_unknown = np.array([not lacking.isdisjoint(held or []) for held in by_cell])
    return Answers(targets, scorable, has_unknown[column.codes], dict(unknown.most_common()))


def _cell_format(task: Classes | SeveralLabels, column: Column) -> CellFormat:
    """The training table's format, unless this table plainly lists or joins its labels in another way."""
    trained = task.cell_format or CellFormat()
    if any(as_list(cell) is not None and task.find_label(cell) is None for cell in column.cells):
        return trained.replace(lists=True, empty_is_none=False)
    if isinstance(task, Classes) or (trained.separator and any(trained.separator in cell for cell in column.cells)):
        return trained
    separator = find_separator(dict.fromkeys(task.labels, 1) | column.counts())
    is_in_a_name = separator is not None and any(separator in label for label in task.labels)
    return trained if is_in_a_name else trained.replace(separator=separator)
