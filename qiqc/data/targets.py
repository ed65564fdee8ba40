"""Read the targets and the weights of every table's rows. The training table alone decides the task."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qiqc.core.errors import QiqcError
from qiqc.core.settings import MetricName
from qiqc.data.competition.cells import as_number
from qiqc.data.competition.layout import Layout
from qiqc.data.competition.targets import wants_numbers
from qiqc.data.places import quoted, where
from qiqc.data.roles import LABELLED_TABLES, role_of
from qiqc.data.tables.rows import Rows
from qiqc.tasks.detect import find_task, metric_hint
from qiqc.tasks.task import BadTarget, Task

MAJORITY = 0.5
WEIGHT = r"^\+?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?$"


@dataclass(frozen=True)
class Targets:
    """For the rows of every table, end to end."""

    task: Task
    values: np.ndarray  # as `Task.parse` gives them
    labelled: np.ndarray  # bool [rows]
    weights: np.ndarray  # float32 [rows]
    notices: list[str]


def read_targets(layout: Layout, rows: dict[str, Rows], metric: MetricName | None) -> Targets:
    """Find the task and parse the label columns. `metric` is a hint at whether they hold classes or numbers."""
    notices = []
    if _are_shares_of_raters(layout, rows["train"], metric):
        rows = {name: _by_majority(table_rows) for name, table_rows in rows.items()}
        notices.append(
            f"The targets lie between 0 and 1 and the metric is one of classes, so {MAJORITY} or more counts as 1."
        )
    task, task_notices = _find_task(layout, rows["train"], metric)
    notices += task_notices
    values = []
    labelled = []
    for name, table_rows in rows.items():
        if role_of(name) in LABELLED_TABLES:
            table_values, table_labelled = _parse(task, layout, name, table_rows)
            notices += _count_unlabelled(layout, name, table_labelled)
        else:
            table_values = task.blank(len(table_rows.table))
            table_labelled = np.zeros(len(table_rows.table), bool)
        values.append(table_values)
        labelled.append(table_labelled)
    weights = _weights(layout, rows, dict(zip(rows, labelled, strict=True)))
    return Targets(task, np.concatenate(values), np.concatenate(labelled), weights, notices)


def _are_shares_of_raters(layout: Layout, train: Rows, metric: MetricName | None) -> bool:
    """Whether a competition that is scored on yes and no gives, as its target, the share of raters who said yes."""
    sample = layout.sample
    if not sample or len(sample.answers) != len(train.labels):
        return False
    if layout.settings.task or metric_hint(metric) != "classes":
        return False
    spellings = {cell for cells in train.labels.values() for cell in pc.unique(cells).to_pylist() if cell.strip()}
    numbers = set(map(as_number, spellings))
    return len(numbers) > 2 and all(number is not None and 0 <= number <= 1 for number in numbers)


def _by_majority(rows: Rows) -> Rows:
    labels = {}
    for name, cells in rows.labels.items():
        spellings = pc.unique(cells)
        answers = []
        for cell in spellings.to_pylist():
            share = as_number(cell)
            answers.append(cell if share is None else str(int(share >= MAJORITY)))
        labels[name] = pc.take(pa.array(answers), pc.index_in(cells, spellings))
    return Rows(rows.table, labels)


def _find_task(layout: Layout, train: Rows, metric: MetricName | None) -> tuple[Task, list[str]]:
    path = layout.tables["train"].path
    numbers = wants_numbers(layout.sample, train.labels) if layout.sample else None
    try:
        task, notices = find_task(train.labels, layout.settings, metric, numbers)
    except BadTarget as error:
        raise QiqcError(f"{where(path, train.table['line'], error.rows)}: {error}") from None
    except QiqcError as error:
        raise QiqcError(f"{path}: {error}") from None
    return task, list(notices)


def _parse(task: Task, layout: Layout, name: str, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    # Another table may spell the label columns in its own way. The task knows them by the training table's names.
    cells = dict(zip(layout.columns["train"].label, rows.labels.values(), strict=True))
    try:
        return task.parse(cells)
    except BadTarget as error:
        raise QiqcError(f"{where(layout.tables[name].path, rows.table['line'], error.rows)}: {error}") from None


def _count_unlabelled(layout: Layout, name: str, labelled: np.ndarray) -> list[str]:
    path = layout.tables[name].path
    if not labelled.any():
        raise QiqcError(
            f"{path}: no row has a label in {quoted(layout.columns[name].label)}. Check --label-column, "
            "or give texts without labels as --unlabelled."
        )
    if labelled.all():
        return []
    fate = "left out of the score" if name == "valid" else "kept as unlabelled texts"
    return [f"{path.name}: {(~labelled).sum():,} of {len(labelled):,} rows have no label, and are {fate}."]


def _weights(layout: Layout, rows: dict[str, Rows], labelled: dict[str, np.ndarray]) -> np.ndarray:
    """A weight for every row, with a mean of 1 over the rows that are learnt from. A row without one gets that mean."""
    weights = {name: np.ones(len(table_rows.table), np.float32) for name, table_rows in rows.items()}
    weighted = [name for name in rows if role_of(name) in ("train", "extra_train") and layout.columns[name].weight]
    if weighted:
        given = {name: _parse_weights(layout, name, rows[name].table, labelled[name]) for name in weighted}
        mean = np.concatenate(list(given.values())).mean()
        if not mean:
            raise QiqcError(f"{layout.tables['train'].path}: every weight is 0. Check --weight-column.")
        for name in weighted:
            weights[name][labelled[name]] = given[name] / mean
    return np.concatenate(list(weights.values()))


def _parse_weights(layout: Layout, name: str, table: pa.Table, labelled: np.ndarray) -> np.ndarray:
    """The weights of a table's labelled rows."""
    cells = pc.utf8_trim_whitespace(table["weight"])
    is_bad = labelled & ~pc.match_substring_regex(cells, WEIGHT).to_numpy()
    if is_bad.any():
        example = cells[int(is_bad.argmax())].as_py()
        raise QiqcError(
            f"{where(layout.tables[name].path, table['line'], is_bad)}: the weight {example!r} is not a number "
            "of 0 or more. Correct it, or check --weight-column."
        )
    return cells.filter(labelled).cast(pa.float64()).to_numpy()
