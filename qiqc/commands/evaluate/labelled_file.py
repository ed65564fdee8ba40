"""Read a labelled table once for all the models that are judged on it, so that they see the same rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qiqc.core.errors import QiqcError
from qiqc.core.settings import DataSettings
from qiqc.data.groups import join_groups, number_groups, number_texts
from qiqc.data.places import quoted, where
from qiqc.data.tables.columns import Columns, choose_columns
from qiqc.data.tables.read import Table
from qiqc.data.tables.rows import Rows, read_rows
from qiqc.data.text import FIELD_SEPARATOR, join_fields
from qiqc.tasks.answers import Answers, read_answers
from qiqc.tasks.task import BadTarget, Task


@dataclass(frozen=True)
class LabelledFile:
    table: Table
    columns: Columns  # all that were read
    text_columns: list[tuple[str, ...]]  # those that each model reads
    rows: Rows

    def texts(self, model: int) -> pa.ChunkedArray:
        """One string for each row, as that model takes them."""
        names = self.text_columns[model]
        if names == self.columns.text:
            return self.rows.table["text"]
        fields = pc.split_pattern(self.rows.table["text"], FIELD_SEPARATOR)
        return join_fields([pc.list_element(fields, self.columns.text.index(name)) for name in names])

    def answers(self, task: Task) -> Answers:
        path = self.table.path
        try:
            answers = read_answers(task, self.rows.labels)
        except BadTarget as error:
            raise QiqcError(f"{where(path, self.rows.table['line'], error.rows)}: {error}") from None
        except QiqcError as error:
            raise QiqcError(f"{path}: {error}") from None
        if not answers.labelled.any():
            raise QiqcError(
                f"{path}: no row has a label in {quoted(self.columns.label)}. Check --label-column, "
                "or label the rows with `qiqc predict`."
            )
        return answers

    @cached_property
    def groups(self) -> np.ndarray:
        """Equal for the repeats of a text and for rows of one group, which an interval counts as one draw."""
        texts = self.rows.table["text"]
        repeats = number_texts(texts, len(self.columns.text))
        if self.columns.group is None:
            return repeats
        lengths = pc.utf8_length(texts).to_numpy()
        return join_groups(number_groups(self.rows.table["group"]), repeats, lengths, slice(None))


def read_labelled(table: Table, reading: DataSettings, trained_on: Sequence[Columns]) -> LabelledFile:
    """Read the columns that the user named or, failing that, those of each model's training table in `trained_on`."""
    # Labels that the user names may be laid out otherwise than in training: as one column, or with more of them.
    known = [each.replace(label=()) if reading.label_column else each for each in trained_on]
    chosen = [choose_columns(table, reading, labelled=True, known=each) for each in known]
    labels = tuple(dict.fromkeys(name for each in chosen for name in each.label))
    if len(labels) > 1 and any(len(each.label) == 1 for each in chosen):
        raise QiqcError(
            f"{table.path}: the models learnt from different label columns, {quoted(labels)}. "
            "Choose one with --label-column."
        )
    columns = Columns(
        text=tuple(dict.fromkeys(name for each in chosen for name in each.text)),
        label=labels,
        id=chosen[-1].id,
        group=chosen[-1].group,
    )
    rows = read_rows(table, columns)
    _check_texts(table, columns, rows)
    return LabelledFile(table, columns, [each.text for each in chosen], rows)


def _check_texts(table: Table, columns: Columns, rows: Rows) -> None:
    """A row without a text is scored like any other, since `predict` answers it too. It may be a row of totals."""
    is_empty = pc.match_substring_regex(rows.table["text"], rf"^[\s{FIELD_SEPARATOR}]*$").to_numpy()
    if is_empty.all():
        raise QiqcError(f"{table.path}: column {quoted(columns.text)} is empty. Check --text-column.")
    if is_empty.any():
        first_line = rows.table["line"][int(is_empty.argmax())]
        table.note(f"{is_empty.sum():,} row(s) have no text, the first on line {first_line}. Those with a label count.")
