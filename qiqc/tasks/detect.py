"""Deciding from the training table's label columns what is to be predicted."""

from collections import Counter
from typing import Literal

from qiqc.core.errors import QiqcError
from qiqc.core.settings import DataSettings, MetricName
from qiqc.tasks.binary import TwoClasses
from qiqc.tasks.catalogue import task_of_classes
from qiqc.tasks.metrics import METRICS, QWK
from qiqc.tasks.multilabel import SeveralLabels
from qiqc.tasks.number_columns import numbers_task
from qiqc.tasks.reading.columns import Column, indicator, quoted, read_indicators
from qiqc.tasks.reading.lists import CellFormat, as_list, find_separator
from qiqc.tasks.reading.names import MAX_CLASSES, class_names, label_names
from qiqc.tasks.reading.numbers import MOSTLY, are_quantities, as_number, numeric_values
from qiqc.tasks.regression import Numbers
from qiqc.tasks.task import Cells, Task

Hint = Literal["number", "classes"]
type Finding = tuple[Task, list[str]]  # a task, and notices of what was assumed

DECLINED = "none"  # as a label separator


def metric_hint(metric: MetricName | None) -> Hint | None:
    """What `metric` says about numeric labels. It is all that `find_task` takes from the metric."""
    if metric is None or metric == QWK.name:
        return None
    return "number" if METRICS[metric] in Numbers.metrics else "classes"


def find_task(
    cells: Cells, settings: DataSettings, metric: MetricName | None = None, wants_numbers: bool | None = None
) -> Finding:
    """The task, and notices of what was assumed. A cell that does not fit the task is left for its `parse` to refuse.

    Args:
        cells: The label columns of the training table.
        settings: Of these, `task`, `label_separator` and `positive_label` are used.
        metric: What the user is scored by, if that is known.
        wants_numbers: Whether a sample submission asks for numbers, if that is known.
    """
    columns = [Column.of(name, column) for name, column in cells.items()]
    if not any(cell.strip() for column in columns for cell in column.cells):
        raise QiqcError(f"Column {columns[0].name!r} holds no labels. Fill it, or check --label-column.")

    hint = metric_hint(metric)
    if hint is None and wants_numbers is not None:
        hint = "number" if wants_numbers else "classes"
    if settings.task == "number":
        task, notices = numbers_task(columns)
    elif len(columns) > 1:
        task, notices = _of_several_columns(columns, settings, hint)
    else:
        task, notices = _of_one_column(columns[0], settings, hint)

    if settings.positive_label is not None:
        task = _with_positive(task, settings.positive_label)
    return task, notices


def _of_several_columns(columns: list[Column], settings: DataSettings, hint: Hint | None) -> Finding:
    names = [column.name for column in columns]
    are_indicators = all(_is_indicator(column) for column in columns)
    if settings.task is None and (hint == "number" or not are_indicators):
        for column in columns:
            if not numeric_values(column) and not _is_indicator(column):
                raise QiqcError(
                    f"Several label columns must each hold 0 and 1, or numbers, but {column.name!r} holds names. "
                    "Choose one of them with --label-column."
                )
        return numbers_task(columns)

    if settings.task == "classes":
        return task_of_classes(names), []
    if settings.task is None and _is_one_hot(columns):
        notice = (
            "Each row has a 1 in just one label column, so they are read as classes. --task labels keeps them apart."
        )
        return task_of_classes(names), [notice]
    return SeveralLabels(labels=names), []


def _is_indicator(column: Column) -> bool:
    """Whether the column holds yes and no. A stray word does not change that, but another number does."""
    counts = column.counts()
    others = {cell: rows for cell, rows in counts.items() if indicator(cell) is None}
    if any(as_number(cell, decimal_comma=True) is not None for cell in others):
        return False
    return sum(others.values()) <= (1 - MOSTLY) * len(column.codes)


def _is_one_hot(columns: list[Column]) -> bool:
    try:
        indicators, labelled = read_indicators(columns)
    except QiqcError:
        return False  # `parse` will say what is wrong, with its line.
    return bool((indicators[labelled].sum(axis=1) == 1).all())


def _of_one_column(column: Column, settings: DataSettings, hint: Hint | None) -> Finding:
    counts = column.counts()
    cell_format = _cell_format(counts, settings)
    if settings.task is None and not (cell_format.lists or cell_format.separator):
        values = numeric_values(column)
        rows = sum(counts[cell] for cell in values)
        if values and (hint == "number" or (hint is None and are_quantities(values, rows, MAX_CLASSES))):
            task, notices = numbers_task([column])
            return task, [f"Column {column.name!r} is read as a number. --task classes reads it as classes.", *notices]

    by_cell = {cell: cell_format.labels_in(cell) for cell in counts}
    parts: Counter[str] = Counter()
    for cell, held in by_cell.items():
        for part in held or []:
            parts[part] += counts[cell]
    several = [cell for cell, held in by_cell.items() if len(held or []) > 1]
    with_none = sum(counts[cell] for cell, held in by_cell.items() if held == [])
    one_label_or_none = len(parts) == 1 and with_none > 0

    if settings.task == "labels" or (settings.task is None and (several or one_label_or_none)):
        task = SeveralLabels(labels=label_names(parts), cell_format=cell_format)
        return task, _label_notices(column, cell_format, several, settings)

    names, notices = class_names(parts, keep_strays=settings.task == "classes")
    if with_none and cell_format.lists:
        notices.append(
            f"No row has two labels, so the {with_none:,} with an empty list count as not labelled yet. "
            "--task labels learns from them that no label applies."
        )
    return task_of_classes(names).replace(cell_format=cell_format), notices


def _cell_format(counts: dict[str, int], settings: DataSettings) -> CellFormat:
    if settings.label_separator == DECLINED:
        return CellFormat()
    lists = any(as_list(cell) is not None for cell in counts)
    separator = settings.label_separator or None
    if separator is None and not lists and settings.task != "classes":
        separator = find_separator(counts)
    # A list can be empty, but joined labels have no other way to say that none applies.
    asked = settings.task == "labels" or bool(settings.label_separator)
    return CellFormat(lists=lists, separator=separator, empty_is_none=asked and not lists)


def _label_notices(column: Column, cell_format: CellFormat, several: list[str], settings: DataSettings) -> list[str]:
    notices = []
    if several and cell_format.separator and not settings.label_separator:
        notices.append(
            f"Cells such as {quoted(several[0])} are read as several labels joined by {cell_format.separator!r}. "
            "--label-separator none reads each cell as one class."
        )
    empty = sum(rows for cell, rows in column.counts().items() if not cell.strip())
    if empty and cell_format.empty_is_none:
        notices.append(f"An empty cell is read as a row to which no label applies ({empty:,} of them).")
    elif empty and not cell_format.lists:
        notices.append(
            f"An empty cell is read as a row that is not labelled yet ({empty:,} of them). "
            "--task labels learns from them that no label applies."
        )
    return notices


def _with_positive(task: Task, spelling: str) -> Task:
    position = task.find_label(spelling)
    if not isinstance(task, TwoClasses) or position is None:
        raise QiqcError(
            f"--positive-label {spelling} must name one of exactly two classes. "
            f"The classes are: {', '.join(task.labels[:20])}."
        )
    return task.replace(labels=[task.labels[1 - position], task.labels[position]])
