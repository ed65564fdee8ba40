"""The task of several labels: a row has any number of them, or none."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import pyarrow as pa

from qiqc.core.errors import QiqcError
from qiqc.core.settings import MetricName, ThresholdSettings
from qiqc.tasks.blend import Blend, LogitsByModel
from qiqc.tasks.fitting.label_blend import fit_label_blend
from qiqc.tasks.fitting.thresholds import label_thresholds, threshold_margin
from qiqc.tasks.links import sigmoid
from qiqc.tasks.metrics import ACCURACY, AP, AUC, LOG_LOSS, MACRO_F1, MICRO_F1, Metric
from qiqc.tasks.reading.classes import read_label_lists
from qiqc.tasks.reading.columns import columns_for, read_indicators
from qiqc.tasks.reading.lists import CellFormat
from qiqc.tasks.reading.spelling import Spellings
from qiqc.tasks.rule import Rule
from qiqc.tasks.scores import Scores
from qiqc.tasks.scoring import counts, errors, ranks
from qiqc.tasks.scoring.counts import LabelScores
from qiqc.tasks.scoring.measurement import Measurement, mean_of_rows
from qiqc.tasks.steering import steer_blend
from qiqc.tasks.summary import summarise
from qiqc.tasks.task import Cells, OutputColumns, Task, abridged

EVEN_THRESHOLD = 0.5


class SeveralLabels(Task):
    name: str = "multilabel"
    cell_format: CellFormat | None = None  # None means that each label has a 0/1 column.

    loss: ClassVar = "sigmoid"
    ranking_name: ClassVar[str] = "mean AP"
    evidence_name: ClassVar[str] = "log-odds"
    metrics: ClassVar = (MACRO_F1, MICRO_F1, ACCURACY, AUC, AP, LOG_LOSS)
    reported: ClassVar = (MACRO_F1, MICRO_F1, ACCURACY, AP)

    @property
    def subject(self) -> str:
        return "several labels to a row"

    def parse(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        if self.cell_format is None:
            return read_indicators(columns_for(self.labels, cells))
        return read_label_lists(self.labels, self.cell_format, cells)

    def blank(self, rows: int) -> np.ndarray:
        return np.zeros((rows, self.outputs), np.int8)

    def find_label(self, spelling: str) -> int | None:
        return Spellings(self.labels).find(spelling, synonyms=False)

    def counts(self, targets: np.ndarray) -> list[int]:
        return targets.sum(axis=0).tolist()

    def describe(self, counts: list[int]) -> str:
        return f"{self.outputs:,} labels, any number to a row: {abridged(self.counted_labels(counts))}"

    def strata(self, targets: np.ndarray) -> np.ndarray:
        """Each row's rarest label, since that is the one that a fold could run short of."""
        rarest_first = np.argsort(targets.sum(axis=0), kind="stable")
        rarest = rarest_first[targets[:, rarest_first].argmax(axis=1)]
        return np.where(targets.any(axis=1), rarest, self.outputs)

    def training_targets(self, targets: np.ndarray) -> np.ndarray:
        return targets.astype(np.float32)

    def prior_logits(self, training_targets: np.ndarray) -> np.ndarray:
        """Each label's log-odds. A network that started at even odds would spend its first steps on these."""
        positives = training_targets.sum(axis=0, dtype=np.float64)
        negatives = len(training_targets) - positives
        return np.log((positives + 1) / (negatives + 1)).astype(np.float32)

    def link(self, logits: np.ndarray) -> np.ndarray:
        return sigmoid(logits)

    def calibrate(self, logits_by_model: LogitsByModel, targets: np.ndarray, metric: Metric | None = None) -> Blend:
        return fit_label_blend(logits_by_model, targets)

    def fit_blend(self, logits_by_model: LogitsByModel, targets: np.ndarray, metric: MetricName | None = None) -> Blend:
        return steer_blend(self, logits_by_model, targets, metric)

    def calibrated_loss(self, logits: np.ndarray, targets: np.ndarray) -> float:
        by_model = {"model": logits}
        estimates = self.link(self.calibrate(by_model, targets).logits(by_model))
        return self.measure(LOG_LOSS, targets, estimates, targets).value

    def ranking_score(self, targets: np.ndarray, estimates: np.ndarray) -> float:
        return self.measure(AP, targets, estimates, targets).value

    def default_metric(self, targets: np.ndarray) -> Metric:
        return MACRO_F1

    def fit_rule(
        self, targets: np.ndarray, estimates: np.ndarray, settings: ThresholdSettings, groups: np.ndarray | None = None
    ) -> Rule:
        self.check(settings)
        metric = self.metric_for_rule(settings, targets)
        rule = Rule(thresholds=label_thresholds(targets, estimates, metric), objective=metric.name)
        if not targets.any(axis=1).all():
            return rule

        def value(candidate: Rule) -> float:
            return self.measure(metric, targets, estimates, self.decide(candidate, estimates)).value

        # Every row has a label, so a prediction of none is always wrong. A guess may still cost more.
        return max(rule.replace(at_least_one=True), rule, key=value)

    def decide(self, rule: Rule, estimates: np.ndarray) -> np.ndarray:
        thresholds = np.array(rule.thresholds or EVEN_THRESHOLD)
        predicted = estimates >= thresholds
        if rule.at_least_one:
            bare = np.flatnonzero(~predicted.any(axis=1))
            predicted[bare, (estimates[bare] / thresholds).argmax(axis=1)] = True
        return predicted.astype(np.int8)

    def confidence(self, predicted: np.ndarray, estimates: np.ndarray) -> np.ndarray:
        """The probability that every label is right, taking them as independent."""
        return np.where(predicted == 1, estimates, 1 - estimates).prod(axis=1)

    def margin(self, rule: Rule, estimates: np.ndarray) -> np.ndarray:
        """That of the label nearest to its threshold."""
        return threshold_margin(estimates, np.array(rule.thresholds or EVEN_THRESHOLD)).min(axis=1)

    def rule_title(self, rule: Rule) -> str:
        thresholds = rule.thresholds or [EVEN_THRESHOLD]
        title = f"{min(thresholds):.4f} for every label"
        if min(thresholds) < max(thresholds):
            title = f"a threshold for each label, from {min(thresholds):.4f} to {max(thresholds):.4f}"
        if rule.objective:
            title += f", for {rule.objective}"
        return f"{title}, with at least one label to a row" if rule.at_least_one else title

    def measure(self, metric: Metric, targets: np.ndarray, estimates: np.ndarray, predicted: np.ndarray) -> Measurement:
        if metric == MACRO_F1:
            return counts.macro_f1_of_indicators(targets, predicted)
        if metric == MICRO_F1:
            return counts.micro_f1(targets, predicted)
        if metric == ACCURACY:
            return mean_of_rows((targets == predicted).all(axis=1))
        if metric == AP:
            return ranks.mean_over_labels(ranks.average_precision, self._columns(targets, estimates), len(targets))
        if metric == AUC:
            return ranks.mean_over_labels(ranks.auc, self._columns(targets, estimates), len(targets))
        if metric == LOG_LOSS:
            return errors.log_loss(np.where(targets == 1, estimates, 1 - estimates))
        raise QiqcError(f"{metric.title} does not apply to {self.subject}.")

    def _columns(self, targets: np.ndarray, estimates: np.ndarray) -> Iterator[ranks.LabelColumn]:
        return ((targets[:, label] == 1, estimates[:, label]) for label in range(self.outputs))

    def chance(self, metric: Metric, targets: np.ndarray) -> float:
        if metric == ACCURACY:
            # The best guess is always the commonest set of labels.
            _, rows = np.unique(np.packbits(targets, axis=1), axis=0, return_counts=True)
            return float(rows.max() / len(targets))
        shares = np.sort(targets.mean(axis=0))[::-1]
        present = shares[shares > 0] if shares.any() else shares
        guessed = np.arange(1, self.outputs + 1)
        levels = {
            MACRO_F1: np.mean(2 * present / (1 + present)),  # by giving every row every label
            MICRO_F1: np.max(2 * shares.cumsum() / (guessed + shares.sum())),  # by giving it the commonest few
            AP: present.mean(),
            AUC: 0.5,
            LOG_LOSS: (errors.entropy(shares) + errors.entropy(1 - shares)) / self.outputs,
        }
        return float(levels[metric])

    def label_scores(self, targets: np.ndarray, predicted: np.ndarray) -> list[LabelScores]:
        return counts.LabelCounts.of_indicators(targets, predicted).scores(self.labels)

    def score(
        self,
        targets: np.ndarray,
        estimates: np.ndarray,
        rule: Rule,
        settings: ThresholdSettings,
        groups: np.ndarray | None = None,
    ) -> Scores:
        return summarise(self, targets, estimates, rule, settings, groups)

    def spell(self, predicted: np.ndarray) -> list[list[str]]:
        return self._label_lists(predicted).to_pylist()

    def _label_lists(self, predicted: np.ndarray) -> pa.ListArray:
        _, labels = np.nonzero(predicted)
        offsets = np.append(0, predicted.sum(axis=1).cumsum()).astype(np.int32)
        return pa.ListArray.from_arrays(offsets, pa.array(self.labels).take(labels))

    def python_values(self, predicted: np.ndarray) -> np.ndarray:
        return predicted.astype(np.int64)

    def prediction_columns(self, predicted: np.ndarray, estimates: np.ndarray) -> OutputColumns:
        # An Arrow array keeps its type even where every list in a block is empty.
        return {"prediction": self._label_lists(predicted)} | self.estimate_columns(estimates)

    def leading_output(self, predicted_row: np.ndarray, estimates_row: np.ndarray) -> int:
        """The likeliest of the predicted labels or, if there is none, of all."""
        return int((estimates_row + predicted_row).argmax())

    def evidence(self, logits: np.ndarray, output: int) -> np.ndarray:
        return logits[:, output]
