"""Score a run's test table, if that has labels."""

from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from qiqc.commands.evaluate.labelled_file import read_labelled
from qiqc.commands.evaluate.results import Evaluation
from qiqc.commands.evaluate.scoring import score
from qiqc.core.errors import QiqcError
from qiqc.core.progress import log
from qiqc.data.places import quoted
from qiqc.data.tables.columns import Columns
from qiqc.data.tables.names import named_like
from qiqc.data.tables.read import Table, open_table
from qiqc.pipeline.choices import Decision
from qiqc.pipeline.runs import Run


def score_test_table(run: Run, decision: Decision, estimates: np.ndarray, path: Path) -> Evaluation | None:
    """The run's scores on its test table, or None if that has no labels that could be scored.

    Args:
        run: The trained run.
        decision: Its rule and metric.
        estimates: [test rows, outputs], in the order of the run's dataset.
        path: The test table.
    """
    try:
        return _score(run, decision, estimates, path)
    except QiqcError as error:
        # A test table needs no labels, so faulty ones must not cost the user a submission.
        log.warning("The test table's labels were not scored. %s", error)
        return None


def _score(run: Run, decision: Decision, estimates: np.ndarray, path: Path) -> Evaluation | None:
    dataset = run.dataset
    # The labels are looked for as the training table had them, and are never guessed.
    reading = run.settings.data.replace(label_column=(), id_column=None)
    table = open_table(path, reading, dataset.columns)
    if not _has_label_columns(table, dataset.columns):
        return None
    file = read_labelled(table, reading, [dataset.columns])
    spellings = {cell.strip() for cells in file.rows.labels.values() for cell in pc.unique(cells).to_pylist()}
    if spellings == {""}:
        return None
    if len(spellings) == 1:
        raise QiqcError(f"{path} has {quoted(list(spellings))} in every row, which looks like a filler.")

    # Reading the labels may keep other rows than reading the texts alone did. Equal texts have equal estimates.
    scored_texts = dataset.table["text"].take(dataset.rows("test")).combine_chunks()
    positions = pc.index_in(file.texts(0).cast(scored_texts.type), scored_texts)
    if positions.null_count:
        raise QiqcError(f"{path} has a label without a text, or has changed. `qiqc evaluate` scores it as it is.")
    answers = file.answers(dataset.task)
    settings = decision.settings.replace(objective=decision.scores.metric)
    return score(file, answers, dataset.task, decision.rule, estimates[positions.to_numpy()], settings)


def _has_label_columns(table: Table, trained_on: Columns) -> bool:
    if not table.has_header:
        return set(trained_on.names()) <= set(table.names)
    return all(named_like(table.names, [name]) for name in trained_on.label)
