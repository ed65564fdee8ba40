"""What is predicted. Whatever differs between classes, several labels and numbers is asked of a `Task`.

These arrays are passed around under the same names everywhere:

- `targets`, as they are stored: int16 [rows] class numbers, int8 [rows, labels], or float32 [rows, columns].
  Only `parse` and `blank` deal with rows that have no label. Give the other methods labelled rows.
- `logits` [rows, outputs]: what a model or a blend puts out.
- `estimates`, float64 [rows, outputs]: probabilities, or numbers in the user's units.
- `predicted`: what a rule makes of estimates, shaped as targets.
- `confidence` [rows]: the probability that the prediction is right. A rule may abstain where it is low.
- `groups`, int [rows] or None: equal for rows that are not independent, such as repeats of a text.
"""

from abc import abstractmethod
from typing import Any, ClassVar, Literal

import numpy as np
import pyarrow as pa

from qiqc.core.errors import QiqcError
from qiqc.core.records import Record
from qiqc.core.settings import MetricName, ThresholdSettings
from qiqc.tasks.blend import Blend, LogitsByModel
from qiqc.tasks.metrics import METRICS, Metric
from qiqc.tasks.rule import Rule
from qiqc.tasks.scores import Scores
from qiqc.tasks.scoring.counts import LabelScores
from qiqc.tasks.scoring.curves import Curve, Ranking
from qiqc.tasks.scoring.measurement import Measurement

type Cells = dict[str, pa.ChunkedArray]  # the label columns of a table by name, as strings
type OutputColumns = dict[str, Any]  # each is a list, a NumPy array or an Arrow array

NO_LABEL = -1
DECIMALS = 8  # of the estimates in a written table
LISTED_LABELS = 12  # in one line of output


def abridged(items: list[str]) -> str:
    """The first few of `items` in one line."""
    shown = items if len(items) <= LISTED_LABELS else [*items[:LISTED_LABELS], "..."]
    return ", ".join(shown)


class BadTarget(QiqcError):
    """Some rows have a target that cannot be used. Whoever read the table adds its file and lines."""

    def __init__(self, rows: np.ndarray, message: str) -> None:
        super().__init__(message)
        self.rows = rows  # their positions in the table, from 0


class Task(Record):
    """The base of `TwoClasses`, `ManyClasses`, `SeveralLabels` and `Numbers`. Its fields are all that is stored."""

    name: str  # "binary", "multiclass", "multilabel" or "regression"
    labels: list[str]  # the classes, the labels, or the names of the target columns

    loss: ClassVar[Literal["softmax", "sigmoid", "squared"]]
    ranking_name: ClassVar[str]  # the title of `ranking_score`
    evidence_name: ClassVar[str]  # the title of `evidence`
    metrics: ClassVar[tuple[Metric, ...]]  # those that `--metric` may name
    reported: ClassVar[tuple[Metric, ...]]  # those that `score` always gives
    has_probabilities: ClassVar[bool] = True  # whether the estimates are probabilities
    takes_min_precision: ClassVar[bool] = False
    takes_min_recall: ClassVar[bool] = False

    @property
    def outputs(self) -> int:
        return len(self.labels)

    # Reading targets.

    @abstractmethod
    def parse(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        """The targets in a table's label columns, and bool [rows] for the rows that have one. Raises `BadTarget`."""

    @abstractmethod
    def blank(self, rows: int) -> np.ndarray:
        """Targets for that many rows without a label."""

    @abstractmethod
    def find_label(self, spelling: str) -> int | None:
        """The position in `labels` of the one that `spelling` means, if there is one."""

    @property
    def digits(self) -> list[str] | None:
        """For classes that mean yes and no, the "0" or "1" that Kaggle expects for each."""
        return None

    @abstractmethod
    def counts(self, targets: np.ndarray) -> list[int]:
        """How many rows have each label."""

    def counted_labels(self, counts: list[int]) -> list[str]:
        """Each label with its number of rows, as in "spam (2)"."""
        return [f"{label} ({rows:,})" for label, rows in zip(self.labels, counts, strict=True)]

    @abstractmethod
    def describe(self, counts: list[int]) -> str:
        """One line that says what is predicted, given the `counts` of the training table."""

    @abstractmethod
    def strata(self, targets: np.ndarray) -> np.ndarray:
        """A number from 0 for each row. Folds are given an equal share of the rows with each number."""

    # Training.

    @abstractmethod
    def training_targets(self, targets: np.ndarray) -> np.ndarray:
        """What the loss compares logits with, float32 [rows, outputs]."""

    def mix_weights(self, natural_targets: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """A float32 weight for each row of `targets`, which `--extra-train` has added to `natural_targets`."""
        return np.ones(len(targets), np.float32)

    def prior_logits(self, training_targets: np.ndarray) -> np.ndarray:
        """The bias [outputs] that a network's output layer starts from."""
        return np.zeros(self.outputs, np.float32)

    @abstractmethod
    def link(self, logits: np.ndarray) -> np.ndarray:
        """The estimates that logits stand for."""

    def soft_targets(self, logits: np.ndarray, temperature: float) -> np.ndarray:
        """A teacher's logits as training targets. A `temperature` above 1 softens its probabilities."""
        return self.link(logits / temperature).astype(np.float32)

    def uncertainty(self, logits: np.ndarray) -> np.ndarray:
        """How unsure a model is of each row. It is above 0, so that it can serve as a sampling weight."""
        probabilities = self.link(logits)
        variance = (probabilities * (1 - probabilities)).sum(axis=1)
        return np.sqrt(variance + 1e-6)

    @abstractmethod
    def calibrated_loss(self, logits: np.ndarray, targets: np.ndarray) -> float:
        """The loss once calibrated, so that neither overconfidence nor another mix of labels counts."""

    @abstractmethod
    def ranking_score(self, targets: np.ndarray, estimates: np.ndarray) -> float:
        """A score that needs no rule, by which epochs and models are compared. Higher is better."""

    # The blend and the rule.

    @abstractmethod
    def calibrate(self, logits_by_model: LogitsByModel, targets: np.ndarray, metric: Metric | None = None) -> Blend:
        """The blend under which the targets are likeliest. A `metric` with a loss of its own uses that."""

    @abstractmethod
    def fit_blend(self, logits_by_model: LogitsByModel, targets: np.ndarray, metric: MetricName | None = None) -> Blend:
        """The blend of `calibrate`, unless another mix of the models is clearly better by `metric`."""

    def check(self, settings: ThresholdSettings) -> None:
        """Refuse a metric, or a target for precision or recall, that this task cannot have."""
        if settings.objective and METRICS[settings.objective] not in self.metrics:
            choices = ", ".join(metric.name for metric in self.metrics)
            raise QiqcError(
                f"--metric {settings.objective} does not apply to {self.subject}. "
                f"Choose one of {choices}, or say with --task what is to be predicted."
            )
        if settings.min_precision and not self.takes_min_precision:
            raise QiqcError(f"--min-precision needs classes, and the task is {self.subject}. Drop the option.")
        if settings.min_recall and not self.takes_min_recall:
            raise QiqcError(f"--min-recall needs two classes, and the task is {self.subject}. Drop the option.")

    @property
    @abstractmethod
    def subject(self) -> str:
        """What is predicted, in a few words for a message."""

    def metric_for(self, settings: ThresholdSettings, targets: np.ndarray) -> Metric:
        """The metric that `settings` name, or else the one that suits these targets."""
        return METRICS[settings.objective] if settings.objective else self.default_metric(targets)

    def metric_for_rule(self, settings: ThresholdSettings, targets: np.ndarray) -> Metric:
        """What thresholds are tuned for. Predictions need them even where the metric does not."""
        metric = self.metric_for(settings, targets)
        return metric if metric.needs_threshold else self.default_metric(targets)

    @abstractmethod
    def default_metric(self, targets: np.ndarray) -> Metric:
        """The metric that leads when the user names none."""

    @abstractmethod
    def fit_rule(
        self, targets: np.ndarray, estimates: np.ndarray, settings: ThresholdSettings, groups: np.ndarray | None = None
    ) -> Rule:
        """The rule that serves `settings` best on rows like these."""

    @abstractmethod
    def decide(self, rule: Rule, estimates: np.ndarray) -> np.ndarray:
        """What `rule` predicts for each row. Where it abstains, this is still its best guess."""

    @abstractmethod
    def confidence(self, predicted: np.ndarray, estimates: np.ndarray) -> np.ndarray | None:
        """The probability that each row's prediction is right, if the estimates are probabilities."""

    def answered(self, rule: Rule, estimates: np.ndarray) -> np.ndarray:
        """bool [rows]: false where `rule` abstains."""
        return np.ones(len(estimates), bool)

    @abstractmethod
    def margin(self, rule: Rule, estimates: np.ndarray) -> np.ndarray:
        """How far each row is from another prediction: 0 on the rule's boundary, and 1 for certainty."""

    @abstractmethod
    def rule_title(self, rule: Rule) -> str:
        """The rule in a few words."""

    def describe_rule(self, rule: Rule, scores: Scores | None = None) -> str:
        """The rule in a few words, which also say if the metric of `scores` has no use for it."""
        if scores and scores.answered is not None:
            outcome = f"answers {scores.answered:.1%} of the rows with accuracy {scores.precision:.4f}"
            return f"{self.rule_title(rule)}; {outcome}"
        if scores is None or scores.needs_threshold:
            return self.rule_title(rule)
        return f"{METRICS[scores.metric].title} needs no threshold; predictions use {self.rule_title(rule)}"

    # Scoring.

    @abstractmethod
    def measure(self, metric: Metric, targets: np.ndarray, estimates: np.ndarray, predicted: np.ndarray) -> Measurement:
        """One metric on these rows. Its `.value` is the score."""

    @abstractmethod
    def chance(self, metric: Metric, targets: np.ndarray) -> float:
        """The best value of `metric` that can be expected without reading the texts."""

    def label_scores(self, targets: np.ndarray, predicted: np.ndarray) -> list[LabelScores]:
        """The precision, recall and F1 of each class or label."""
        return []

    def coverage_curve(self, rule: Rule, targets: np.ndarray, estimates: np.ndarray) -> Curve | None:
        """At each cut on `confidence`, the share of rows answered (`coverage`) and their accuracy (`precision`)."""
        predicted = self.decide(rule, estimates)
        confidence = self.confidence(predicted, estimates)
        if confidence is None:
            return None
        right = (predicted == targets).reshape(len(targets), -1).all(axis=1)
        return Ranking(confidence).curve(right)

    @abstractmethod
    def score(
        self,
        targets: np.ndarray,
        estimates: np.ndarray,
        rule: Rule,
        settings: ThresholdSettings,
        groups: np.ndarray | None = None,
    ) -> Scores:
        """Every score of these rows under `rule`, led by the metric of `settings`."""

    # Output.

    @abstractmethod
    def spell(self, predicted: np.ndarray) -> list[Any]:
        """A string for each row in the user's spelling, or a list of them for several labels or target columns."""

    @abstractmethod
    def python_values(self, predicted: np.ndarray) -> np.ndarray:
        """Predictions as scikit-learn shapes them: classes, an indicator matrix, or numbers."""

    def python_answers(self, rule: Rule, estimates: np.ndarray) -> np.ndarray:
        """The `python_values` that `rule` predicts. If it abstains, they are objects, with None for no answer."""
        values = self.python_values(self.decide(rule, estimates))
        if rule.abstains:
            values = values.astype(object)
            values[~self.answered(rule, estimates)] = None
        return values

    def estimate_columns(self, estimates: np.ndarray) -> OutputColumns:
        """The estimates as the columns of a table."""
        rounded = np.asfortranarray(estimates.round(DECIMALS))  # This keeps each column in one piece.
        return {f"probability_{label}": rounded[:, output] for output, label in enumerate(self.labels)}

    def prediction_columns(self, predicted: np.ndarray, estimates: np.ndarray) -> OutputColumns:
        """The predictions and their estimates as the columns of a table."""
        return {"prediction": self.spell(predicted)} | self.estimate_columns(estimates)

    def answer_columns(self, rule: Rule, estimates: np.ndarray, top: int | None = None) -> OutputColumns:
        """The columns that `predict` writes.

        Args:
            rule: What makes the predictions. Where it abstains, `prediction` is null.
            estimates: [rows, outputs].
            top: How many of the likeliest labels to list, in place of every label's probability.
        """
        predicted = self.decide(rule, estimates)
        columns = self.prediction_columns(predicted, estimates)
        confidence = self.confidence(predicted, estimates)
        if confidence is None:
            if top:
                raise QiqcError(f"--top lists the likeliest labels, and this model predicts {self.subject}. Drop it.")
            return columns
        if rule.abstains:
            # An Arrow array keeps its type even where every row of a block is null.
            unanswered = ~self.answered(rule, estimates)
            columns["prediction"] = pa.array(self.labels).take(pa.array(predicted, mask=unanswered))
        columns["confidence"] = confidence.round(DECIMALS)
        if top:
            return {name: columns[name] for name in ("prediction", "confidence")} | self._top_columns(estimates, top)
        return columns

    def _top_columns(self, estimates: np.ndarray, top: int) -> OutputColumns:
        likeliest = np.argsort(-estimates, axis=1, kind="stable")[:, :top]
        labels = pa.array(self.labels)
        rows = np.arange(len(estimates))
        columns: OutputColumns = {}
        for rank, outputs in enumerate(likeliest.T, start=1):
            columns[f"top_{rank}"] = labels.take(outputs)
            columns[f"top_{rank}_probability"] = estimates[rows, outputs].round(DECIMALS)
        return columns

    def explained_output(self, label: str | None, predicted_row: np.ndarray, estimates_row: np.ndarray) -> int:
        """The output that `explain` accounts for: that of `label`, or else the one that matters most in this row."""
        if label is None:
            return self.leading_output(predicted_row, estimates_row)
        output = self.find_label(label)
        if output is None:
            raise QiqcError(f"{label!r} is not one of the model's labels: {', '.join(self.labels[:30])}.")
        return output

    @abstractmethod
    def leading_output(self, predicted_row: np.ndarray, estimates_row: np.ndarray) -> int:
        """The output that matters most in one row."""

    @abstractmethod
    def evidence(self, logits: np.ndarray, output: int) -> np.ndarray:
        """One `output` of each row, on a scale that does not flatten out near certainty."""
