"""Read every table of a run and check them against each other, before any text is tokenised."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from qiqc.core.settings import DataSettings, MetricName
from qiqc.data.competition.cells import filled_cells
from qiqc.data.competition.form import SubmissionForm
from qiqc.data.competition.layout import Layout, find_layout
from qiqc.data.competition.matching import form_for
from qiqc.data.competition.order import SubmissionRows, match_rows, row_numbers
from qiqc.data.places import quoted
from qiqc.data.tables.rows import Rows, read_rows
from qiqc.data.targets import Targets, read_targets


@dataclass(frozen=True)
class Contents:
    """The rows of every table, end to end."""

    layout: Layout
    spans: dict[str, slice]  # each table's rows
    table: pa.Table  # `id` as text, `text` and `line`
    integer_ids: dict[str, str]  # Arrow's name for their type, for each table whose ids were integers
    group_cells: pa.ChunkedArray | None
    targets: Targets
    submission: SubmissionRows | None  # if there is a test table
    form: SubmissionForm | None  # if there is a sample submission too
    notices: list[str]


def read_contents(paths: dict[str, Path], settings: DataSettings, metric: MetricName | None) -> Contents:
    """Read the tables in `paths`. `metric` is a hint at whether the targets are classes or numbers."""
    layout = find_layout(paths, settings)
    rows = {name: read_rows(table, layout.columns[name]) for name, table in layout.tables.items()}
    spans = _spans(rows)
    targets = read_targets(layout, rows, metric)
    ids = {name: _ids(table_rows.table) for name, table_rows in rows.items()}

    notices = [notice for table in layout.tables.values() for notice in table.notices]
    notices += layout.notices + targets.notices
    submission = None
    form = None
    if "test" in rows:
        submission = match_rows(rows["test"].table, paths["test"], layout.sample)
        ids["test"] = submission.test_ids
        notices += submission.notices
    if layout.sample:
        label_columns = layout.columns["train"].label
        label_cells = filled_cells(layout.tables["train"], label_columns[0])
        train = spans["train"]
        train_targets = targets.values[train][targets.labelled[train]]
        form = form_for(layout.sample, targets.task, label_columns, label_cells, train_targets)
        notices += layout.sample.table.notices
        notices.append(_what_the_sample_wants(form, targets, layout))

    parts = [
        pa.table({"id": ids[name].cast(pa.string()), "text": part.table["text"], "line": part.table["line"]})
        for name, part in rows.items()
    ]
    return Contents(
        layout=layout,
        spans=spans,
        table=pa.concat_tables(parts),
        integer_ids={name: str(ids[name].type) for name in rows if pa.types.is_integer(ids[name].type)},
        group_cells=_group_cells(rows) if layout.columns["train"].group else None,
        targets=targets,
        submission=submission,
        form=form,
        notices=notices,
    )


def _spans(rows: dict[str, Rows]) -> dict[str, slice]:
    spans = {}
    start = 0
    for name, table_rows in rows.items():
        spans[name] = slice(start, start + len(table_rows.table))
        start = spans[name].stop
    return spans


def _ids(table: pa.Table) -> pa.ChunkedArray:
    return table["id"] if "id" in table.column_names else row_numbers(len(table))


def _group_cells(rows: dict[str, Rows]) -> pa.ChunkedArray:
    """The group column of every table. A table without one has empty cells."""
    chunks: list[pa.Array] = []
    for table_rows in rows.values():
        table = table_rows.table
        chunks += table["group"].chunks if "group" in table.column_names else [pa.repeat("", len(table))]
    return pa.chunked_array(chunks)


def _what_the_sample_wants(form: SubmissionForm, targets: Targets, layout: Layout) -> str:
    """The metric is not known yet, so this also says what a metric would change."""
    test_name = layout.tables["test"].path.name
    notice = f"{form.file}: each row of {test_name} gets {form.describe(targets.task, None)} in {quoted(form.answers)}."
    if form.wants_probabilities("auc") and not form.wants_probabilities(None):
        notice += f" With --metric auc, ap or log-loss it gets {form.describe(targets.task, 'auc')}."
    return notice
