"""Making the task of numbers from the training table's target columns."""

import numpy as np

from qiqc.core.errors import QiqcError
from qiqc.tasks.reading.columns import Column
from qiqc.tasks.reading.numbers import as_number, has_decimal_comma
from qiqc.tasks.regression import MAX_LEVELS, Numbers
from qiqc.tasks.task import Task


def numbers_task(columns: list[Column]) -> tuple[Task, list[str]]:
    """The task of predicting these `columns`, and notices of what was assumed."""
    decimal_comma = has_decimal_comma(cell for column in columns for cell in column.cells)
    by_column = []
    for column in columns:
        # Text becomes NaN here. `parse` refuses it later, when its lines can be named.
        values = np.array([as_number(cell, decimal_comma) for cell in column.cells], np.float64)[column.codes]
        values = values[~np.isnan(values)]
        if len(values) == 0:
            raise QiqcError(f"Column {column.name!r} holds no numbers. Check --label-column and --task.")
        by_column.append(values)
    if all(values.min() == values.max() for values in by_column):
        raise QiqcError(
            f"Column {columns[0].name!r} holds one value only, {by_column[0][0]:g}. "
            "Add rows with others, or check --label-column."
        )

    levels = np.unique(by_column[0])
    task = Numbers(
        labels=[column.name for column in columns],
        means=[values.mean() for values in by_column],
        deviations=[values.std() if values.min() < values.max() else 1.0 for values in by_column],
        levels=levels.tolist() if len(columns) == 1 and len(levels) <= MAX_LEVELS else None,
        decimal_comma=decimal_comma,
    )
    if not any("," in cell for column in columns for cell in column.cells):
        return task, []
    meaning = "a decimal point" if decimal_comma else "parting the thousands"
    return task, [f"A comma in a target is read as {meaning}."]
