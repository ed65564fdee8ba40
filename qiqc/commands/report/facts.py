"""What a page is made from. Only `Training` needs a run, so a page can also describe an export on a labelled file."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from qiqc.core.records import Json
from qiqc.data.corpus import FIELD_SEPARATOR, Corpus
from qiqc.data.text import TextRules
from qiqc.inference.model import Model
from qiqc.stages.artifacts.embedded import EmbedSummary
from qiqc.stages.artifacts.member import MemberSummary
from qiqc.tasks.metrics import METRICS, Metric
from qiqc.tasks.rule import Rule
from qiqc.tasks.scores import Scores
from qiqc.tasks.task import Task


@dataclass(frozen=True)
class ScoredRows:
    """Labelled rows, each scored by a model that did not learn from it. There is at least one.

    Attributes:
        task: What is predicted.
        rules: How the model splits texts into tokens.
        text_columns: The names of the columns that the model reads.
        texts: One string for each row, as `join_fields` makes it of those columns.
        corpus: The texts, encoded under `rules`.
        ids: Each row's id, as a string or an integer.
        has_ids: Whether those come from the table. If not, they number its rows.
        lines: Each row's line in its file.
        targets: As `Task.parse` gives them.
        estimates: [rows, outputs], as `Task.link` gives them.
        rule: What turns the estimates into predictions.
        scores: As `Task.score` gives them for these rows.
        folds: int [rows], which says which model scored each row. It is all zeros if one model scored them all.
        model_of_fold: Gives that model, to explain a row with. It may be asked for the same fold again.
    """

    task: Task
    rules: TextRules
    text_columns: tuple[str, ...]
    texts: pa.ChunkedArray
    corpus: Corpus
    ids: pa.ChunkedArray
    has_ids: bool
    lines: pa.ChunkedArray
    targets: np.ndarray
    estimates: np.ndarray
    rule: Rule
    scores: Scores
    folds: np.ndarray
    model_of_fold: Callable[[int], Model]

    def __len__(self) -> int:
        return len(self.targets)

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.task.decide(self.rule, self.estimates)

    @property
    def metric(self) -> Metric:
        """The one that leads."""
        return METRICS[self.scores.metric]

    def fields(self, text: str) -> list[str]:
        """The cells that one of `texts` was joined from."""
        return text.split(FIELD_SEPARATOR, maxsplit=len(self.text_columns) - 1)

    def probability_of(self, classes: np.ndarray) -> np.ndarray:
        """Each row's estimate for its own one of `classes` [rows]."""
        return self.estimates[np.arange(len(self)), classes]


@dataclass(frozen=True)
class Heading:
    """What the top of the page says, besides the scores."""

    title: str  # such as "linear + rcnn"
    subtitle: str  # such as "run 3fa9c2d1"
    provenance: str  # a sentence or two on which rows these are
    warnings: tuple[str, ...] = ()  # The page adds one of its own for a useless model.


@dataclass(frozen=True)
class Step:
    title: str
    seconds: float
    rows_per_second: float | None = None


@dataclass(frozen=True)
class Training:
    """How the model was made."""

    members: list[MemberSummary]
    vectors: EmbedSummary | None  # if a member reads word vectors
    settings: Json  # by dotted name, with what was derived from the data filled in
    steps: list[Step]
