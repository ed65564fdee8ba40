"""Find the rows that could be labelled next: those with a text that has no label anywhere."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qiqc.core.errors import QiqcError
from qiqc.core.settings import DataSettings
from qiqc.data.groups import number_texts
from qiqc.data.tables.columns import Columns, choose_columns
from qiqc.data.tables.names import named_like
from qiqc.data.tables.read import Table, open_table
from qiqc.data.tables.rows import Rows, row_blocks
from qiqc.data.text import FIELD_SEPARATOR
from qiqc.stages.artifacts.prepared import Dataset
from qiqc.tasks.task import Task

# A CSV file gets an apostrophe before a text such as "=)", so that a spreadsheet does not run it.
GUARD = f"(^|{FIELD_SEPARATOR})'"
NO_TEXT = rf"^[\s\pZ{FIELD_SEPARATOR}]*$"


@dataclass(frozen=True)
class Pool:
    """A table as it is now, with a value in each array for every row. It may have no label column."""

    table: Table
    columns: Columns
    texts: pa.ChunkedArray
    labelled: np.ndarray  # bool

    def labelled_texts(self) -> pa.ChunkedArray:
        return self.texts.filter(self.labelled)


def read_pool(path: Path, settings: DataSettings, dataset: Dataset, for_training: bool) -> Pool:
    """Read a table's texts, and which of them have a label.

    Args:
        path: The table.
        settings: How to read it.
        dataset: What the run was trained on.
        for_training: Whether the table is one to train on. Only there can an empty cell say that no label applies.
    """
    table = open_table(path, settings, dataset.columns)
    if for_training:
        columns = choose_columns(table, settings.replace(id_column=None), labelled=True, known=dataset.columns)
    else:
        columns = choose_columns(table, settings, labelled=False, known=dataset.columns)
        others = [name for name in table.names if name not in columns.names()]
        columns = columns.replace(label=tuple(named_like(others, dataset.columns.label)) if table.has_header else ())
    chunks = []
    labelled = []
    for rows in row_blocks(table, columns):
        chunks += rows.table["text"].chunks
        labelled.append(_has_label(rows, dataset.task, for_training))
    return Pool(table, columns, pa.chunked_array(chunks, pa.string()), np.concatenate(labelled))


def _has_label(rows: Rows, task: Task, for_training: bool) -> np.ndarray:
    filled = np.zeros(len(rows), bool)
    for cells in rows.labels.values():
        filled |= pc.not_equal(pc.utf8_trim_whitespace(cells), "").to_numpy()
    if not rows.labels or not len(rows):
        return filled
    try:
        _, labelled = task.parse(rows.labels)
    except QiqcError:  # A label that the run does not know is still someone's work.
        return filled
    return labelled if for_training else labelled & filled


def candidates(texts: pa.ChunkedArray, labelled: Sequence[pa.ChunkedArray], fields: int) -> np.ndarray:
    """The position of each of `texts` that is not empty, not among `labelled`, and not a repeat of an earlier one.

    Texts are the same if they have the same letters and digits, as in the folds. Each joins `fields` columns.
    """
    if not len(texts):
        return np.zeros(0, int)
    chunks = [chunk.cast(pa.string()) for some in (*labelled, texts) for chunk in some.chunks]
    together = pc.replace_substring_regex(pa.chunked_array(chunks), GUARD, r"\1")
    _, first_places = np.unique(number_texts(together, fields), return_index=True)
    positions = first_places - sum(map(len, labelled))
    positions = positions[positions >= 0]
    return positions[~pc.match_substring_regex(texts, NO_TEXT).to_numpy()[positions]]
