"""Cells that hold numbers, and whether they are quantities or the names of classes."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from qiqc.tasks.reading.columns import Column, quoted
from qiqc.tasks.reading.spelling import PLACEHOLDERS, canonical

DECIMAL = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]{1,3})?")
DECIMAL_COMMA = re.compile(r"[+-]?[0-9]+,[0-9]+")
THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]*)?")
CODE = re.compile(r"[1-9][0-9]*\.[0-9]{1,2}")
LARGEST = 1e30  # Targets are stored as float32.

MOSTLY = 0.9  # A column is of one kind if this share of its filled cells are. The others are then faults.
FEW_VALUES = 20  # Up to this many different values may well be classes, however few the rows.
FEWEST_STEPS = 5  # of a scale such as 0, 0.25, 0.5, 0.75, 1
FEWEST_ROWS_TO_JUDGE = 5


def has_decimal_comma(cells: Iterable[str]) -> bool:
    """Whether a comma in these cells is a decimal point. If all are like `1,250`, it parts the thousands."""
    stripped = (cell.strip() for cell in cells if "," in cell)
    return any(DECIMAL_COMMA.fullmatch(cell) and not THOUSANDS.fullmatch(cell) for cell in stripped)


def as_number(cell: str, decimal_comma: bool) -> float | None:
    """The number in `cell`, NaN if it stands for a missing one, or None if it is text."""
    key = canonical(cell)
    if key == "" or key in PLACEHOLDERS:
        return np.nan
    if decimal_comma:
        key = key.replace(",", ".")
    elif THOUSANDS.fullmatch(key):
        key = key.replace(",", "")
    if DECIMAL.fullmatch(key) and abs(float(key)) < LARGEST:
        return float(key)
    return None


def read_numbers(column: Column, decimal_comma: bool) -> np.ndarray:
    """The number in each row, with NaN for a missing one."""
    values = [as_number(cell, decimal_comma) for cell in column.cells]
    column.refuse(
        [value is None for value in values],
        lambda cell: (
            f"column {column.name!r} holds {quoted(cell)}, which is not a number. "
            "Correct or empty it, or give --task classes if the labels are names."
        ),
    )
    return np.array(values, np.float64)[column.codes]


def numeric_values(column: Column) -> dict[str, float]:
    """The number in each distinct cell that has one, or nothing unless most filled cells do."""
    counts = column.counts()
    decimal_comma = has_decimal_comma(counts)
    read = {cell: as_number(cell, decimal_comma) for cell in counts}
    values = {cell: value for cell, value in read.items() if value is not None and not np.isnan(value)}
    numeric_rows = sum(counts[cell] for cell in values)
    text_rows = sum(counts[cell] for cell, value in read.items() if value is None)
    return values if text_rows <= max(1, (1 - MOSTLY) * (numeric_rows + text_rows)) else {}


def are_quantities(values: Mapping[str, float], rows: int, max_classes: int) -> bool:
    """Whether numeric labels measure something. If not, they name classes.

    Args:
        values: The number that each distinct spelling stands for.
        rows: How many rows have one of them.
        max_classes: The most classes that a task can have.
    """
    distinct = np.unique(list(values.values()))
    whole = distinct == distinct.round()
    mostly_distinct = len(distinct) > rows / 2
    if len(distinct) > max_classes:
        return True
    if whole.all():
        return mostly_distinct and len(distinct) > FEW_VALUES
    if mostly_distinct and rows >= FEWEST_ROWS_TO_JUDGE and not _has_twins(values):
        return True
    if len(distinct) > FEW_VALUES:
        all_codes = all(CODE.fullmatch(spelling.strip()) for spelling in values)
        return not (all_codes and (_has_twins(values) or not whole.any()))
    steps = np.diff(distinct)
    is_scale = len(distinct) >= FEWEST_STEPS and np.allclose(steps, steps[0], rtol=0.05) and whole.any()
    is_code = all(spelling.strip()[0] in "123456789" for spelling in values)
    return bool(is_scale) or (len(distinct) >= FEWEST_STEPS and not is_code)


def _has_twins(values: Mapping[str, float]) -> bool:
    """Whether one fraction has two spellings, as the codes `1.1` and `1.10` do."""
    fractions = {spelling.strip(): value for spelling, value in values.items() if not value.is_integer()}
    return len(set(fractions.values())) < len(fractions)
