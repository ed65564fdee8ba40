"""What `evaluate` finds. docs/evaluate.md describes these as JSON."""

from pathlib import Path
from typing import Literal

from qiqc.core.records import Record
from qiqc.tasks.scores import Scores


class UnknownLabels(Record):
    """The rows with a label that the model lacks, and the scores of all labelled rows if those count as mistakes."""

    rows: int
    labels: dict[str, int]  # the rows with each, the commonest first
    accuracy: float
    interval: tuple[float, float]  # 95%, of the accuracy
    # These are None unless the model abstains.
    turned_away: int | None = None  # of `rows`
    answered: float | None = None  # the share of all labelled rows
    precision: float | None = None  # the accuracy on those


class Evaluation(Record):
    """One model on one table."""

    table: Path
    rows: int
    unlabelled: int  # These rows are not scored.
    rule: str
    scores: Scores | None  # on the labels that the model has; None if no row has one of them
    unknown: UnknownLabels | None


class ModelEvaluation(Evaluation):
    model: Path


class Comparison(Record):
    """A model against the first, on the rows with a label that any of the models has."""

    model: Path
    baseline: Path
    metric: str
    rows: int
    value: float
    baseline_value: float
    difference: float  # `value - baseline_value`
    interval: tuple[float, float]  # 95%, paired
    verdict: Literal["better", "worse", "unclear"]
    same_labels: bool  # If not, a label that a model lacks counts against it.


class EvaluateResult(Record):
    models: list[ModelEvaluation]
    comparisons: list[Comparison]
    out: Path | None
    notices: list[str]
