"""From the test rows' estimates to the submission, in the form that the sample submission shows."""

from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa

from qiqc.core.errors import QiqcError
from qiqc.core.records import Record
from qiqc.core.settings import DataSettings, MetricName
from qiqc.data.competition.form import Predictions, SubmissionForm, fill_answers
from qiqc.data.places import quoted
from qiqc.data.tables.read import open_table
from qiqc.data.tables.write import Block, write_table
from qiqc.stages.artifacts.prepared import Dataset
from qiqc.tasks.metrics import METRICS
from qiqc.tasks.rule import Rule

QUORA_ID = "qid"


class SubmitSummary(Record):
    rows: int
    predicted: dict[str, int]  # the rows given each label; empty for numbers
    notices: list[str] = []


def submit(
    dataset: Dataset,
    test_estimates: np.ndarray,
    rule: Rule,
    metric: MetricName | None,
    table: Literal["submission", "probabilities"],
    path: Path,
) -> SubmitSummary:
    """Write one row for each test row, in the sample submission's order.

    Args:
        dataset: The prepared data, which must have a test table.
        test_estimates: [test rows, outputs], in the test table's order.
        rule: What turns estimates into predictions.
        metric: The one that the user named, if any. It can decide between labels and probabilities.
        table: Whether to write the submission, or the estimates behind it.
        path: The file to write. Its name gives the format.
    """
    task = dataset.task
    form = dataset.info.form
    order = dataset.submission_order()
    estimates = test_estimates[order]
    predictions = Predictions(task, estimates, task.decide(rule, estimates))
    ids = dataset.ids(dataset.rows("test")[order])
    labels = _spelling(dataset)

    notices = []
    if table == "probabilities":
        write_table(path, [{_id_column(dataset): ids} | task.estimate_columns(estimates)])
    elif form:
        block = _filled_sample(dataset, form, ids, predictions, metric)
        write_table(path, [block], verbatim=list(block))
        _check_written(path, form, ids)
        notices = _what_was_written(form, predictions, metric)
    else:
        _write_without_sample(dataset, ids, predictions, labels, path)
    if rule.abstains and table == "submission":
        notices.append("A submission needs an answer in every row, so it has the best guess where `predict` abstains.")
    counts = dict(zip(labels, task.counts(predictions.predicted), strict=True)) if task.has_probabilities else {}
    return SubmitSummary(rows=len(order), predicted=counts, notices=notices)


def _id_column(dataset: Dataset) -> str:
    form = dataset.info.form
    if form and form.id_column:
        return form.id_column
    name = str(dataset.info.columns["test"].get("id", "id"))
    return QUORA_ID if name.lower() == QUORA_ID else name


def _is_for_kaggle(dataset: Dataset) -> bool:
    return dataset.info.has_sample or _id_column(dataset) == QUORA_ID


def _spelling(dataset: Dataset) -> list[str]:
    """Each label as the submission writes it. Kaggle scores 0 and 1, however the training table spells no and yes."""
    form = dataset.info.form
    if form:
        return list(form.spelling or dataset.task.labels)
    return dataset.info.digits if dataset.info.digits and _is_for_kaggle(dataset) else dataset.task.labels


def _write_without_sample(
    dataset: Dataset, ids: pa.ChunkedArray, predictions: Predictions, labels: list[str], path: Path
) -> None:
    task = predictions.task
    columns = task.prediction_columns(predictions.predicted, predictions.estimates)
    answers = {name: cells for name, cells in columns.items() if name.startswith("prediction")}
    if labels != task.labels:
        answers["prediction"] = [labels[label] for label in predictions.predicted.tolist()]
    id_column = _id_column(dataset)
    write_table(path, [{id_column: ids} | answers], verbatim=[id_column] if _is_for_kaggle(dataset) else [])


def _filled_sample(
    dataset: Dataset, form: SubmissionForm, ids: pa.ChunkedArray, predictions: Predictions, metric: MetricName | None
) -> Block:
    if not np.isfinite(predictions.estimates).all():
        raise QiqcError("Some test rows got no finite estimate. Train again with a lower train.learning_rate.")
    columns = fill_answers(form, predictions, metric)
    if form.id_column is not None:
        columns[form.id_column] = ids
    for name in form.header.keys() - columns.keys():
        columns[name] = dataset.submission_copies()[name]
    return {as_typed: columns[name] for name, as_typed in form.header.items()}


def _check_written(path: Path, form: SubmissionForm, ids: pa.ChunkedArray) -> None:
    """Read the file back. `prepare` has checked that `ids` are the sample's, in its order."""
    if not path.is_file():  # A pipe cannot be read back.
        return
    written = open_table(path, DataSettings(header=True))
    if written.names != list(form.header):
        fault = f"its header is {quoted(written.names)}"
    elif form.id_column is None:
        fault = None
    else:
        same_ids = written.read([form.id_column])[form.id_column].equals(ids.cast(pa.string()))
        fault = None if same_ids else "its ids differ"
    if fault:
        raise QiqcError(f"{path} does not match {form.file} when it is read back: {fault}. Write it as a .csv file.")


def _what_was_written(form: SubmissionForm, predictions: Predictions, metric: MetricName | None) -> list[str]:
    notices = [f"Its header and ids are those of {form.file}. Each row has {form.describe(predictions.task, metric)}."]
    needs_probabilities = metric and not METRICS[metric].needs_threshold and form.layout != "numbers"
    if needs_probabilities and not form.wants_probabilities(metric):
        notices.append(
            f"{form.file} has no room for the probabilities that {metric} scores. --probabilities writes them."
        )
    return notices
