"""What every kind of model is given to learn from, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from qiqc.core.records import Record
from qiqc.data.corpus import Corpus
from qiqc.tasks.task import Task

type Arrays = dict[str, np.ndarray]
TUNED_VECTORS = "vectors"  # among a member's arrays, if it changed the vectors that it was given
OUTPUT_KERNEL = "output/kernel"
OUTPUT_BIAS = "output/bias"
# Takes the validated epochs so far and the number that is planned. It ends the training by raising an exception.
type EpochHook = Callable[[list["Epoch"], int], None]


@dataclass(frozen=True)
class Texts:
    """Texts in the form that one kind of model reads."""

    corpus: Corpus
    vectors: np.ndarray | None = None  # [words, dim]; if given, the corpus's tokens are its rows

    def take(self, rows: np.ndarray) -> "Texts":
        return Texts(self.corpus.take(rows), self.vectors)


@dataclass(frozen=True)
class SentenceVectors:
    """A pretrained encoder's summaries of labelled texts, and of the labels' own names."""

    rows: np.ndarray  # the texts that have one, in ascending order
    vectors: np.ndarray  # float32 [rows, dim]
    named_outputs: np.ndarray  # the outputs whose names are words
    name_vectors: np.ndarray  # float32 [named outputs, dim]

    def of(self, rows: np.ndarray) -> np.ndarray:
        return self.vectors[np.searchsorted(self.rows, rows)]


@dataclass(frozen=True)
class TrainingData:
    task: Task
    texts: Texts
    rows: np.ndarray  # the texts to learn from
    targets: np.ndarray  # float32 [all texts, outputs], from `Task.training_targets` or from a teacher
    weights: np.ndarray  # float32 [all texts]
    valid_rows: np.ndarray  # the texts to check each epoch on; a member that learns from every row has none
    valid_targets: np.ndarray  # for those, as the dataset stores them
    pretrained: Arrays = field(default_factory=dict)  # weights to start from
    taught: bool = False  # whether the targets are a teacher's
    sentences: SentenceVectors | None = None  # for a kind with `sentence_rows`
    rate_factors: dict[str, float] = field(default_factory=dict)  # multiply the learning rate, by weight


@dataclass(frozen=True)
class TrainingJob:
    """The circumstances of one member's training."""

    title: str  # for progress messages
    seed: int
    resume_file: Path  # written after each epoch, and read if an earlier try left it
    deadline: float | None = None  # as `time.time()` counts
    rows_to_score: int = 0  # these follow the training, and must be scored before the deadline too
    keep_last_epoch: bool = False  # and not the one that validates best
    after_epoch: EpochHook | None = None  # a search prunes its trials with this


class Pass(Record):
    """One pass over the training rows, which a deadline may end early."""

    epoch: int
    loss: float  # the mean for a row
    rows: int
    seconds: float


class Epoch(Pass):
    """A pass with its validation."""

    valid_loss: float
    ap: float  # `Task.ranking_score` on the validation rows


@dataclass(frozen=True)
class Fitted:
    arrays: Arrays
    rows_per_second: float
    completed: float = 1.0  # the share of the planned training that was done before the deadline
    valid_logits: np.ndarray | None = None  # if training has computed them already
    history: tuple[Epoch, ...] = ()
    best_epoch: int | None = None
