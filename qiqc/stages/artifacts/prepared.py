"""The prepared data, as the later stages read it. It has one row for each row of each table, in order."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from qiqc.core.digests import KEY_LENGTH
from qiqc.core.records import Json, Record
from qiqc.core.settings import TextSettings
from qiqc.data.competition.form import SubmissionForm
from qiqc.data.corpus import Corpus
from qiqc.data.folds import NO_FOLD, trainable
from qiqc.data.groups import number_texts
from qiqc.data.roles import role_of
from qiqc.data.tables.columns import Columns
from qiqc.data.text import TextRules
from qiqc.tasks.catalogue import task_from_json, task_of_classes
from qiqc.tasks.task import Task

FORMAT = 2

INFO = "dataset.json"
TABLE = "rows.arrow"
TARGETS = "labels.npy"
LABELLED = "labelled.npy"
WEIGHTS = "weights.npy"
FOLDS = "folds.npy"
GROUPS = "groups.npy"
TEXT_NUMBERS = "text_numbers.npy"
SUBMISSION_ORDER = "submission_order.npy"
SUBMISSION_COPIES = "submission_copies.arrow"

TRAINING_TABLES = ("train", "extra_train")


class DatasetFacts(Record):
    """What both the stored dataset and the printed summary say."""

    task: Json  # `Task.as_json`, which `task_from_json` reads
    classes: list[str]  # `Task.labels`
    digits: list[str] | None  # "0" or "1" for each class, if the classes are yes and no
    spans: dict[str, tuple[int, int]]  # each table's first row, and the row after its last
    folds: int
    max_len: int
    columns: dict[str, dict[str, str | list[str]]]  # table -> role -> the column's name, or several names
    validation_digest: str
    has_sample: bool


class PrepareSummary(DatasetFacts):
    rows: dict[str, int]  # for each table
    class_rows: list[int]  # the training table's rows for each label
    words: int
    cut: int  # texts longer than `max_len`
    empty: int  # texts without a token
    task_line: str
    unlabelled_rows: int = 0  # rows without a label, in the tables that have labels
    notices: list[str] = []

    @classmethod
    def of(cls, stored: Json) -> Self:
        """Read a stored summary. Format 1 had no task, since it knew only classes."""
        if "task" in stored:
            return cls.model_validate(stored)
        task = task_of_classes(stored["classes"])
        return cls.model_validate({**stored, "task": task.as_json(), "task_line": task.describe(stored["class_rows"])})


class DatasetInfo(DatasetFacts):
    """The content of dataset.json."""

    format: int = FORMAT
    rules: TextRules
    training_columns: Columns
    integer_ids: dict[str, str] = {}  # Arrow's name for their type, for each table whose ids are integers
    form: SubmissionForm | None = None  # how to fill the sample submission


@dataclass(frozen=True)
class RowArrays:
    """What is stored about each row, besides its text. `Dataset` explains each array."""

    targets: np.ndarray
    labelled: np.ndarray
    weights: np.ndarray
    fold: np.ndarray
    groups: np.ndarray
    text_numbers: np.ndarray


class Dataset:
    """A prepared folder. Each file is read when it is first needed.

    Args:
        folder: What `prepare` wrote.
        old_text: The run's text settings. Only a folder in format 1 needs them, since it does not hold its own.
    """

    def __init__(self, folder: Path, old_text: TextSettings | None = None) -> None:
        self.folder = folder
        stored = json.loads((folder / INFO).read_bytes())
        if "format" not in stored:
            stored = _from_format_1(stored, old_text or TextSettings())
        self.info = DatasetInfo.model_validate(stored)
        self.task: Task = task_from_json(self.info.task)
        self.rules = self.info.rules
        self.columns = self.info.training_columns
        self.max_len = self.info.max_len
        self.folds = self.info.folds

    def __len__(self) -> int:
        return max(end for _, end in self.info.spans.values())

    @cached_property
    def validation_digest(self) -> str:
        """Equal for two datasets that validate on the same rows, whatever else they train on."""
        if self.info.format > 1:
            return self.info.validation_digest
        # The digest that format 1 stored saw only the texts' lengths.
        span = slice(*self.info.spans.get("valid", self.info.spans["train"]))
        return digest_validation(self.table["text"], self.targets, self.labelled, self.fold, span)

    @cached_property
    def corpus(self) -> Corpus:
        return Corpus.load(self.folder)

    @cached_property
    def table(self) -> pa.Table:
        """The columns `id`, `text` and `line`. Ids are text here: `ids` gives them their type."""
        return _load_table(self.folder / TABLE)

    @cached_property
    def targets(self) -> np.ndarray:
        """As `Task.parse` gives them. They mean nothing where a row is not `labelled`."""
        return np.load(self.folder / TARGETS)

    @cached_property
    def labelled(self) -> np.ndarray:
        """bool [rows]"""
        if self.info.format == 1:
            return self.targets >= 0
        return np.load(self.folder / LABELLED)

    @cached_property
    def weights(self) -> np.ndarray:
        """float32 [rows], with a mean of 1 over the rows that are learnt from."""
        if self.info.format == 1:
            return np.ones(len(self), np.float32)
        return np.load(self.folder / WEIGHTS)

    @cached_property
    def fold(self) -> np.ndarray:
        """int8 [rows]: the fold that validates on the row, or on its text or group. Otherwise NO_FOLD."""
        return np.load(self.folder / FOLDS)

    @cached_property
    def text_numbers(self) -> np.ndarray:
        """int [rows], equal for the repeats of a text."""
        if self.info.format == 1:
            return number_texts(self.table["text"])
        return np.load(self.folder / TEXT_NUMBERS)

    @cached_property
    def groups(self) -> np.ndarray:
        """int [rows], equal for rows that must share a fold. An interval resamples these, not single rows."""
        if self.info.format == 1:
            return self.text_numbers
        return np.load(self.folder / GROUPS)

    def ids(self, rows: np.ndarray) -> pa.ChunkedArray:
        """These rows' ids, as integers if they are all of one table that gave integers."""
        ids = self.table["id"].take(rows)
        for table, id_type in self.info.integer_ids.items():
            start, end = self.info.spans[table]
            if ((start <= rows) & (rows < end)).all():
                return ids.cast(pa.type_for_alias(id_type))
        return ids

    def column(self, name: str, rows: np.ndarray) -> list[Any]:
        """The `id`, `text` or `line` of these rows."""
        cells = self.ids(rows) if name == "id" else self.table[name].take(rows)
        return cells.to_pylist()

    def rows(self, *tables: str) -> np.ndarray:
        """The rows of the tables with these roles. A table that was not given has none."""
        spans = [span for role in tables for name, span in self.info.spans.items() if role_of(name) == role]
        return np.concatenate([np.arange(0), *(np.arange(*span) for span in spans)])

    def outside(self, fold: int, *tables: str) -> np.ndarray:
        """The rows of these tables that a fold may learn from, labelled or not."""
        rows = self.rows(*tables)
        if self.info.format == 1:
            return rows[self.fold[rows] != fold]
        allowed = trainable(self.fold, fold, self.text_numbers, self.validation_rows(fold))
        return rows[allowed[rows]]

    def labelled_rows(self) -> np.ndarray:
        """Every row that has a label, in whichever table."""
        return np.flatnonzero(self.labelled)

    def all_training_rows(self) -> np.ndarray:
        """The labelled rows of the training tables, whatever their fold."""
        rows = self.rows(*TRAINING_TABLES)
        return rows[self.labelled[rows]]

    def training_rows(self, fold: int) -> np.ndarray:
        """The labelled rows that a fold learns from."""
        rows = self.outside(fold, *TRAINING_TABLES)
        return rows[self.labelled[rows]]

    def validation_rows(self, fold: int) -> np.ndarray:
        """The labelled rows that a fold is scored on."""
        assert fold != NO_FOLD
        rows = self.rows("valid" if "valid" in self.info.spans else "train")
        return rows[(self.fold[rows] == fold) & self.labelled[rows]]

    def unlabelled_rows(self, fold: int) -> np.ndarray:
        """The rows without a label that a fold may learn from, in any table but the test and validation tables."""
        rows = self.outside(fold, *TRAINING_TABLES, "unlabelled")
        return rows[~self.labelled[rows]]

    def submission_order(self) -> np.ndarray:
        """For each row of the submission, its position in the test table."""
        return np.load(self.folder / SUBMISSION_ORDER)

    def submission_copies(self) -> pa.Table:
        """The columns of the sample submission that are handed back as they are."""
        return _load_table(self.folder / SUBMISSION_COPIES)


def digest_validation(
    texts: pa.ChunkedArray, targets: np.ndarray, labelled: np.ndarray, folds: np.ndarray, span: slice
) -> str:
    """A digest of the texts, targets and folds of the rows that are validated on, which lie within `span`."""
    rows = span.start + np.flatnonzero(labelled[span] & (folds[span] != NO_FOLD))
    digest = hashlib.sha256(targets[rows].tobytes() + folds[rows].tobytes())
    is_validated = np.zeros(len(texts), bool)
    is_validated[rows] = True
    for chunk in texts.filter(is_validated).cast(pa.binary()).chunks:
        digest.update(b"".join(text + b"\xff" for text in chunk.to_pylist()))  # No UTF-8 text holds this byte.
    return digest.hexdigest()[:KEY_LENGTH]


def save_dataset(folder: Path, info: DatasetInfo, table: pa.Table, corpus: Corpus, arrays: RowArrays) -> None:
    info.save(folder / INFO)
    _save_table(folder / TABLE, table)
    corpus.save(folder)
    np.save(folder / TARGETS, arrays.targets)
    np.save(folder / LABELLED, arrays.labelled)
    np.save(folder / WEIGHTS, arrays.weights)
    np.save(folder / FOLDS, arrays.fold)
    np.save(folder / GROUPS, arrays.groups)
    np.save(folder / TEXT_NUMBERS, arrays.text_numbers)


def save_submission_rows(folder: Path, order: np.ndarray, copies: pa.Table | None) -> None:
    np.save(folder / SUBMISSION_ORDER, order)
    if copies is not None:
        _save_table(folder / SUBMISSION_COPIES, copies)


def _save_table(path: Path, table: pa.Table) -> None:
    with pa.OSFile(str(path), "wb") as file, pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table)


def _load_table(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()


def _from_format_1(stored: Json, text: TextSettings) -> Json:
    names = stored["columns"]["train"]
    return stored | {
        "format": 1,
        "task": task_of_classes(stored["classes"]).as_json(),
        "rules": TextRules(level=text.level, lowercase=text.lowercase, version=1),
        "training_columns": Columns(text=(names["text"],), label=(names["label"],), id=names.get("id")),
    }
